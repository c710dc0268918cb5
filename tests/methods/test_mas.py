import torch
from torch.testing import assert_close

from tests.methods.bench import data_of, learner, trainer_of
from tests.methods.by_hand import assert_penalised, pixels, vector


def test_importance_is_the_mean_size_of_single_images_slopes():
    """‖f‖² has the slope 2 f_k in the bias of output k, and 2 f_k φ_j in its weights."""
    method = learner("mas", "class", importance_samples=100)
    data = data_of(method, 0)
    features = method.working.features(pixels(data.images)).detach()
    logits = method.working.head(features).detach() * torch.tensor([1, 1, 0, 0, 0, 0])
    expected = vector([2 * logits.abs().T @ features / 12, 2 * logits.abs().mean(0)])
    method.end_task(data)
    assert_close(method.anchor.importance[-606:], expected)
    method.end_task(data)
    assert_close(method.anchor.importance[-606:], 2 * expected)


def test_the_penalty_holds_the_last_tasks_weights():
    trainer = trainer_of("mas", "class", strength=3)
    assert_penalised(trainer, 1, lambda method, moved: 3 * (method.anchor.importance * moved**2).sum())

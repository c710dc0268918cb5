import torch

from tests.methods.bench import advance, batch_of, trainer_of
from tests.methods.by_hand import assert_step, ce, mse, pixels, twin, vector


def test_ebll_adds_the_drift_of_each_old_code_to_lwfs_loss():
    method = advance(trainer_of("ebll", "task", alpha=0, code_weight=50), task=2, steps=2)
    before, new = twin(method), batch_of(method, 2)
    x = pixels(new.examples.images)
    now, then = before.working.features(x), before.teacher.features(x)
    codes = [[(features @ e.weight.T + e.bias).sigmoid() for features in (now, then)] for e in before.encoders]
    expected = {
        "new images": ce(before.working(x)[:, 4:], new.labels - 4),
        "old answers": torch.zeros(()),
        "old codes": 50 * (mse(*codes[0]) + mse(*codes[1])),
    }
    assert expected["old codes"] > 1e-5
    assert_step(method, before, method.observe(new), expected)


def test_an_encoder_learns_when_its_task_ends_and_never_again():
    trainer = trainer_of("ebll", "task")
    first, trained, later = (vector(advance(trainer, task, 2).encoders[0].parameters()) for task in range(3))
    assert not torch.equal(first, trained) and torch.equal(trained, later)

import pytest
import torch

from ccl.methods.parts.units import FREE
from tests.methods.bench import data_of, finish, learner, logits_when_learned_and_last, trainer_of


def test_pruning_frees_the_smallest_of_the_tasks_own_weights():
    method = learner("packnet", pruned=0.5)
    method.clock.task = 1
    owner, weight = (by_layer["stages.1.1.weight"].detach().view(-1) for by_layer in (method.owners(), method.layers))
    owner[:] = 0
    owner[:4], weight[:5] = 1, torch.tensor([0.3, -0.1, -0.4, 0.2, 0.01])
    method.begin_phase("prune", data_of(method, 1))
    assert owner[:5].tolist() == [1, FREE, 1, FREE, 0]
    assert weight[:5].tolist() == pytest.approx([0.3, 0, -0.4, 0, 0.01])


def test_each_task_keeps_a_quarter_of_what_was_free_and_the_rest_stays_zero():
    trainer = trainer_of("packnet")
    finish(trainer)
    for name, owner in trainer.method.owners().items():
        assert [int((owner == task).sum()) for task in (0, 1, 2, FREE)] == [2500, 1875, 1406, 4219]
        assert not trainer.method.layers[name][owner == FREE].any()


@pytest.mark.parametrize("backbone", ["mlp", "cnn"])
def test_old_tasks_keep_their_logits_to_the_bit_whatever_the_optimiser(backbone):
    learned, last = logits_when_learned_and_last(
        trainer_of("packnet", backbone=backbone, momentum=0.9, weight_decay=0.1)
    )
    assert torch.equal(learned, last)

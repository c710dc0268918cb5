import numpy as np
import pytest
import torch

from tests.methods.bench import advance, batch_of, learner, logits_when_learned_and_last, trainer_of
from tests.methods.by_hand import assert_moved, ce, gradient, pixels, twin, vector


def test_a_path_sums_its_modules_and_trains_those_that_are_not_frozen():
    method = advance(trainer_of("pathnet"), task=1)
    method.paths[0], method.population[0] = [[0, 0, 0], [1, 1, 1]], [[0, 2, 2], [3, 1, 3]]
    before, new = twin(method), batch_of(method, 1)
    (first, second), x = before.grid, pixels(new.examples.images)
    hidden = first[0](x).relu() + first[2](x).relu()
    loss = ce(before.heads[1](second[1](hidden).relu() + second[3](hidden).relu())[:, 2:4], new.labels - 2)
    method.observe(new)
    pairs = list(zip(method.working, before.working, strict=True))
    moved = [place for place, pair in enumerate(pairs) if not torch.equal(*(vector(m.parameters()) for m in pair))]
    assert moved == [2, 13]
    for after, module in (pairs[2], pairs[13]):
        assert_moved(after, module, -0.05 * gradient(loss, module.parameters()))


def test_the_loser_becomes_the_winner_with_about_one_small_mutation():
    method, winner, jumps = learner("pathnet"), [[4, 5, 6], [3, 4, 5]], []
    for seed in range(300):
        method.population, method.rivals, method.totals = [[[0] * 3] * 2, winner], [0, 1], [0.9, 0.2]
        method.select(np.random.default_rng(seed))
        assert (method.population[1], method.rivals) == (winner, [1, 0])
        jumps.append(np.subtract(method.population[0], winner))
    assert np.unique(jumps).tolist() == [-2, -1, 0, 1, 2]
    assert np.count_nonzero(jumps) / 300 == pytest.approx(0.8, abs=0.12)  # one jump in five is by 0


@pytest.mark.parametrize("backbone", ["mlp", "cnn"])
def test_old_tasks_keep_their_logits_to_the_bit_whatever_the_optimiser(backbone):
    trainer = trainer_of("pathnet", backbone=backbone, modules=4, trial_steps=1, momentum=0.9, weight_decay=0.1)
    assert torch.equal(*logits_when_learned_and_last(trainer))

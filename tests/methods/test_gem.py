import numpy as np
import pytest
import torch
from torch.testing import assert_close

from ccl.methods.gem import corrections
from tests.methods.bench import advance, batch_of, trainer_of
from tests.methods.by_hand import assert_moved, ce, gradient, pixels, twin


def test_a_step_against_one_old_task_is_bent_to_a_right_angle():
    """g = (1, −1) against (0, 1) needs v = 1, less a thousandth for the ridge. The task along (1, 0) has no quarrel."""
    old, g = torch.tensor([[0.0, 1], [1, 0]]), torch.tensor([1.0, -1])
    assert_close(corrections(old, g, margin=0), torch.tensor([1 / 1.001, 0]))
    assert_close(corrections(old, g, margin=0.5), torch.tensor([1 / 1.001, 0.5]))
    assert_close(corrections(old, g, margin=2), torch.tensor([2.0, 2]))


@pytest.mark.parametrize("seed", range(10))
def test_a_corrected_step_hurts_no_old_task_and_is_the_nearest_that_does_not(seed):
    *old, g = torch.from_numpy(np.random.default_rng(seed).normal(size=(6, 12)))
    old = torch.stack(old)
    v = corrections(old, g, margin=0)
    slack = old @ (g + v @ old) + 1e-3 * v
    assert v.min() >= 0 and slack.min() > -1e-9 and abs(v @ slack) < 1e-9  # the Karush-Kuhn-Tucker conditions


def test_gem_takes_one_gradient_from_each_old_tasks_images():
    method = advance(trainer_of("gem", buffer_size=9), task=2)
    before, new = twin(method), batch_of(method, 2)
    stored = before.buffer.contents

    def flat_gradient(images, labels):
        return gradient(ce(before.working(pixels(images)), labels), before.working.parameters())

    old = torch.stack(
        [flat_gradient(stored.images[stored.tasks == k], stored.labels[stored.tasks == k]) for k in (0, 1)]
    )
    g = flat_gradient(new.examples.images, new.labels)
    assert stored.tasks.bincount().tolist() == [3, 3] and (old @ g).min() < 0
    method.observe(new)
    assert_moved(method.working, before.working, -0.05 * (g + corrections(old, g, 0.5) @ old))

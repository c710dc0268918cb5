"""Buffers, optimisers and averaged copies."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare
from torch import nn
from torch.testing import assert_close

from ccl.methods.parts.averaging import rate_and_decay, update_average
from ccl.methods.parts.batch import Examples
from ccl.methods.parts.buffers import BalancedBuffer, Reservoir
from ccl.methods.parts.optimisers import Optimizer
from ccl.methods.parts.rng import Rng
from ccl.methods.setup import Clock
from tests.methods.bench import learner
from tests.methods.by_hand import twin

CPU = torch.device("cpu")


def numbered(numbers, labels=None, task=0):
    """One-pixel images that show their number."""
    numbers = torch.tensor(list(numbers))
    labels = numbers if labels is None else torch.tensor(labels)
    return Examples(numbers.to(torch.uint8).view(-1, 1, 1, 1), labels, torch.full_like(numbers, task))


def numbers_in(examples):
    return examples.images.flatten().tolist()


def test_a_reservoir_keeps_every_example_with_the_same_chance():
    dice, stream, kept = Rng(CPU), numbered(range(20)), []
    for _ in range(2000):
        buffer = Reservoir(3, stream)
        buffer.offer(stream[:10], dice)  # far more than it holds, so slots collide
        buffer.offer(stream[10:], dice)
        kept += numbers_in(buffer.contents)
    assert chisquare(np.bincount(kept, minlength=20)).pvalue > 0.01


@given(st.integers(0, 12), st.lists(st.integers(1, 9), min_size=1, max_size=6), st.integers(1, 15))
def test_a_reservoir_holds_and_samples_whole_distinct_examples(capacity, sizes, wanted):
    dice, buffer, offered = Rng(CPU), Reservoir(capacity, numbered([0])), 0
    for size in sizes:
        buffer.offer(numbered(range(offered + 1, offered + size + 1)), dice)
        offered += size
    held, sample = numbers_in(buffer.contents), numbers_in(buffer.sample(wanted, dice))
    assert held == buffer.contents.labels.tolist()
    assert len(set(held) - {0}) == min(capacity, offered)
    assert len(set(sample) & set(held)) == len(sample) == min(wanted, len(held))


def test_a_balanced_buffer_keeps_the_best_of_each_class_and_truncates_old_ones():
    buffer = BalancedBuffer(8, numbered([0]))
    buffer.rebuild(numbered([10, 11, 12, 13, 14, 20, 21, 22, 23, 24], [0] * 5 + [1] * 5))
    assert sorted(numbers_in(buffer.contents)) == [10, 11, 12, 13, 20, 21, 22, 23]
    buffer.rebuild(numbered([32, 31, 30, 42, 41, 40], [2] * 3 + [3] * 3, task=1))
    assert sorted(numbers_in(buffer.contents)) == [10, 11, 20, 21, 31, 32, 41, 42]


def test_a_balanced_buffer_tells_domains_apart_and_hands_on_spare_room():
    buffer = BalancedBuffer(5, numbered([0]))
    buffer.rebuild(numbered([10, 11, 12, 20], [0, 0, 0, 1]))
    buffer.rebuild(numbered([30, 31, 32], [0, 0, 0], task=1))
    assert sorted(numbers_in(buffer.contents)) == [10, 11, 20, 30, 31]


def descend_both(ours, theirs, step):
    """Five steps on one problem; `ours` and `theirs` each make an optimiser for a weight."""
    mine, reference = (torch.linspace(-1, 2, 7).requires_grad_() for _ in range(2))
    optimiser, torch_optimiser = ours([mine]), theirs([reference])
    for _ in range(5):
        step(optimiser, optimiser.gradients(mine.sin().sum()))
        torch_optimiser.zero_grad()
        reference.sin().sum().backward()
        torch_optimiser.step()
    return mine, reference


@given(st.floats(0.001, 1), st.sampled_from([0, 0.9]), st.sampled_from([0, 0.1]), st.sampled_from([None, 0.3]))
def test_descent_matches_torch(lr, momentum, decay, scale):
    assert_close(
        *descend_both(
            lambda weights: Optimizer(weights, lr, momentum, decay),
            lambda weights: torch.optim.SGD(weights, lr * (scale or 1), momentum, weight_decay=decay),
            lambda optimiser, gradients: optimiser.step(gradients, scale and torch.tensor(scale)),
        )
    )


@pytest.mark.parametrize("rule", ["adam", "adamw"])
def test_adam_matches_torch_on_channels_last_weights_and_leaves_frozen_ones(rule):
    ours = nn.Sequential(nn.Conv2d(3, 4, 3), nn.Tanh(), nn.Conv2d(4, 2, 2)).to(memory_format=torch.channels_last)
    ours[0].bias.requires_grad_(False)
    theirs, images = twin(ours), torch.rand(5, 3, 6, 6)
    optimiser = Optimizer(ours.parameters(), 0.01, weight_decay=0.1, rule=rule)
    reference = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW}[rule](
        theirs.parameters(), 0.01, weight_decay=0.1
    )
    for step in range(6):
        for network in (ours, theirs):
            network[2].bias.requires_grad_(step < 3)
        optimiser.minimise(ours(images).square().sum())
        reference.zero_grad()
        theirs(images).square().sum().backward()
        reference.step()
    assert_close(ours.state_dict(), theirs.state_dict())


@given(st.floats(0.01, 100), st.floats(0.001, 1), st.integers(1, 20_000))
def test_a_horizon_sets_the_time_constant(horizon, rate, task_steps):
    r, d = rate_and_decay(horizon, rate, None, task_steps)
    assert rate <= r <= 1 and -1e-12 <= d < 1
    assert 1 / (r * (1 - d)) == pytest.approx(max(horizon * task_steps, 1))


def test_the_horizon_follows_the_length_of_a_task():
    assert learner("ccl", horizon=0.5, rate=0.2, epochs=100).pace == pytest.approx((0.2, 1 - 1 / 30))  # 300 steps
    assert learner("ccl", horizon=None, rate=0.2, decay=0.999).pace == (0.2, 0.999)


def test_an_average_moves_with_its_rate_and_is_otherwise_untouched():
    average, leader, dice, moves = nn.Linear(1, 1), nn.Linear(1, 1), Rng(CPU), []
    nn.init.ones_(leader.weight)
    for _ in range(2000):
        nn.init.zeros_(average.weight)
        update_average(average, leader, 0.2, 0.75, Clock(total_steps=99), dice)
        moves.append(average.weight.item())
    assert set(moves) == {0, 0.25}
    assert moves.count(0.25) / 2000 == pytest.approx(0.2, abs=0.03)

from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import ccl
from ccl.methods.parts.batch import Examples
from ccl.methods.setup import Phase
from ccl.training.schedule import TaskPlan, batches, rate_share
from tests.methods.bench import advance, finish, learner, trainer_of
from tests.methods.by_hand import differences

SETUP = learner("sgd").setup


@given(st.integers(2, 200), st.integers(2, 40))
def test_every_epoch_sees_every_image_once_and_never_one_alone(images, batch_size):
    setup, numbers = replace(SETUP, batch_size=batch_size), torch.arange(images)
    plan = TaskPlan(range(1), ((Phase("train", 2), 2 * len(setup.batch_sizes(images))),), setup.batch_sizes(images))
    seen = [batch.labels for batch in batches(Examples(numbers, numbers, numbers), plan, setup, 0)]
    assert [epoch.sort().values.tolist() for epoch in torch.cat(seen).split(images)] == [numbers.tolist()] * 2
    assert all(2 <= len(batch) <= max(batch_size, 3) for batch in seen)
    assert sum(plan.samples().values()) == plan.steps


def test_short_batches_are_counted_at_their_own_cost(tiny):
    assert ccl.train(tiny("sgd", train_per_class=17)).metrics["compute_score"] == pytest.approx(1)
    whole, ragged = (finish(trainer_of("sgd", batch_size=size))[0]["flops"] for size in (4, 5))
    assert whole == ragged


def test_the_schedules():
    shares = {name: [rate_share(name, done) for done in (0, 0.5, 0.75)] for name in ("constant", "cosine", "steps")}
    assert shares["constant"] == [1, 1, 1]
    assert shares["cosine"] + shares["steps"] == pytest.approx([1, 0.5, (1 - 0.5**0.5) / 2, 1, 0.1, 0.01])


@pytest.mark.parametrize("name", ["er", "si", "pnn"])
@pytest.mark.parametrize("recipe", [{"momentum": 0.9, "schedule": "cosine"}, {"optimiser": "adamw", "lr": 0.001}])
def test_a_recipe_resumes_exactly(name, recipe):
    unbroken, broken, resumed = (trainer_of(name, weight_decay=0.01, **recipe) for _ in range(3))
    advance(broken, task=1, steps=2)
    resumed.load_state_dict(broken.state_dict())
    assert finish(resumed)[-1] == finish(unbroken)[-1]
    assert not differences(resumed.method.state_dict(), unbroken.method.state_dict())

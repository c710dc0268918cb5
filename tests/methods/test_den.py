import pytest
import torch
from torch.testing import assert_close

import ccl
from ccl.methods.parts.units import FREE
from tests.methods.bench import advance, batch_of, data_of, finish, learner, trainer_of
from tests.methods.by_hand import ce, pixels, twin


def at_second_task(**settings):
    method = learner("den", **settings)
    method.clock.task = 1
    method.begin_phase("select", data_of(method, 1))
    return method


def test_a_step_descends_and_then_shrinks_the_weights_of_the_units_that_exist():
    method = advance(trainer_of("den", sparsity=0.2), task=0)
    before, new = twin(method), batch_of(method, 0)
    first, second = before.working.stages
    exists = torch.arange(100) < 50
    hidden = second(first(pixels(new.examples.images)).relu() * exists).relu() * exists
    [slope] = torch.autograd.grad(ce(before.working.head(hidden)[:, :2], new.labels), second[1].weight)
    stepped = second[1].weight - 0.05 * slope
    shrunk = stepped.sign() * (stepped.abs() - 0.01).clamp(min=0)
    method.observe(new)
    assert_close(method.incoming[1], torch.where(exists[:, None] & exists, shrunk, second[1].weight))
    assert not method.incoming[1][:50, :50].all()


def test_only_the_units_that_lead_to_the_new_head_are_retrained():
    method = at_second_task()
    with torch.no_grad():
        method.working.head.weight[2, 7] = 1
        method.incoming[1][7] = 0
        method.incoming[1][7, [3, 60]] = 1  # unit 60 does not exist yet
    assert method.linked().nonzero()[:, 0].tolist() == [3, 107]


@pytest.mark.parametrize(("loss_threshold", "group_sparsity", "added"), [(100, 0, 0), (0, 0, 5), (0, 100, 0)])
def test_a_high_loss_adds_units_and_the_group_lasso_takes_them_away(loss_threshold, group_sparsity, added):
    trainer = trainer_of("den", loss_threshold=loss_threshold, group_sparsity=group_sparsity, drift_threshold=100)
    sizes = [result["parameters"] for result in finish(trainer)]
    assert [int((layer == 1).sum()) for layer in trainer.method.born.view(2, 100)] == [added, added]
    units = 50 + added
    assert sizes[1] == 101 * units + (units + 1) * units + 4 * (units + 1)


def test_a_unit_that_drifted_is_split_into_its_old_self_and_a_copy():
    method = at_second_task(drift_threshold=0.1)
    old, weight = method.incoming[0].detach().clone(), method.incoming[0].detach()
    weight[4, 0] += 0.2
    weight[5, 0] += 0.05
    drifted = weight.clone()
    method.begin_phase("split", data_of(method, 1))
    assert method.born[49:52].tolist() == [0, 1, FREE]
    assert torch.equal(weight[[4, 5, 50]], torch.stack([old[4], drifted[5], drifted[4]]))


def test_a_task_does_not_see_the_units_that_came_later():
    trainer = trainer_of("den", loss_threshold=0, group_sparsity=0)
    finish(trainer)
    method, batch = trainer.method, batch_of(trainer.method, 0)
    before = [method.predict(batch, "working", task) for task in (0, 1)]
    method.working.stages[0][1].bias.data[method.born[:100] == 1] += 1
    assert [torch.equal(method.predict(batch, "working", task), before[task]) for task in (0, 1)] == [True, False]


def test_den_says_why_it_cannot_use_resnet():
    with pytest.raises(ccl.UserError, match="shortcut"):
        ccl.RunConfig(method="den", scenario="task", backbone="resnet18")

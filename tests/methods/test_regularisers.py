import pytest
import torch
from torch import nn
from torch.testing import assert_close

from ccl.methods.params import Params
from ccl.methods.parts.anchor import Anchor
from tests.methods.bench import advance, batch_of, data_of, learner, trainer_of
from tests.methods.by_hand import (
    assert_losses,
    assert_moved,
    assert_step,
    ce,
    differences,
    gradient,
    pixels,
    twin,
    vector,
)


def fisher(network, data, outputs, true_label_only=False):
    network, total = twin(network).eval(), 0
    for image, label in zip(pixels(data.images), data.labels, strict=True):
        p = network(image[None])[0, outputs].softmax(0)
        for place, output in enumerate(outputs):
            if output == label or not true_label_only:
                total += p[place].item() * gradient(p[place].log(), network.parameters()) ** 2
    return total / len(data)


def wander(method, task):
    method.clock.task = task
    for _ in range(3):
        method.observe(batch_of(method, task))


def live_weights(network):
    return torch.cat([weight.flatten() for weight in network.parameters()])


@pytest.mark.parametrize(
    ("scenario", "backbone", "active"), [("class", "mlp", [[0, 1], [0, 1, 2, 3]]), ("task", "cnn", [[0, 1], [2, 3]])]
)
def test_ewc_pulls_as_the_sum_of_one_quadratic_for_each_task(scenario, backbone, active):
    method, anchors = learner("ewc", scenario, backbone=backbone, strength=3, lr=0.01, fisher_samples=12), []
    method.anchor.cap = float("inf")
    for task, outputs in enumerate(active):
        wander(method, task)
        anchors.append((fisher(method.working, data_of(method, task), outputs), vector(method.working.parameters())))
        method.end_task(data_of(method, task))
    wander(method, 2)

    def per_task_sum(network):
        return 3 / 2 * sum((f * (live_weights(network) - anchor) ** 2).sum() for f, anchor in anchors)

    before, new = twin(method), batch_of(method, 2)
    weights = list(before.working.parameters())
    pull = gradient(per_task_sum(before.working), weights)
    assert (gradient(before.anchor(before.working), weights) - pull).norm() < 1e-3 * pull.norm()

    first = 4 if scenario == "task" else 0
    loss = ce(before.working(pixels(new.examples.images))[:, first:], new.labels - first)
    method.observe(new)
    assert_moved(method.working, before.working, -0.01 * (gradient(loss, weights) + pull))


def test_estimating_the_fisher_leaves_the_network_as_it_was():
    method = advance(trainer_of("ewc", backbone="cnn"), task=0)
    before = twin(method)
    method.end_task(data_of(method, 0))
    assert not differences(method.working.state_dict(), before.working.state_dict())
    assert method.working.training


def test_online_ewc_decays_old_importance_and_keeps_the_last_anchor():
    method, importance = learner("oewc", strength=20, gamma=0.3, fisher_samples=12), 0
    for task, outputs in enumerate([[0, 1], [0, 1, 2, 3]]):
        wander(method, task)
        importance = 0.3 * importance + fisher(method.working, data_of(method, task), outputs, true_label_only=True)
        method.end_task(data_of(method, task))
    anchor = vector(method.working.parameters())
    wander(method, 2)
    before, new = twin(method), batch_of(method, 2)
    expected = {
        "new images": ce(before.working(pixels(new.examples.images)), new.labels),
        "penalty": 20 * (importance * (live_weights(before.working) - anchor) ** 2).sum(),
    }
    assert_step(method, before, method.observe(new), expected)


def test_si_follows_its_path_integral_over_three_tasks():
    method = learner("si", strength=4, damping=0.02)
    importance, anchor = torch.zeros(1), vector(method.working.parameters())
    for task in range(3):
        method.clock.task, credit, new = task, 0, batch_of(method, task)
        for _ in range(3):
            before = twin(method)
            expected = {"new images": ce(before.working(pixels(new.examples.images)), new.labels)}
            if task:
                expected["penalty"] = 4 * (importance.relu() * (live_weights(before.working) - anchor) ** 2).sum()
            assert_step(method, before, method.observe(new), expected)
            moved = vector(method.working.parameters()) - vector(before.working.parameters())
            credit -= gradient(expected["new images"], before.working.parameters()) * moved
        weights = vector(method.working.parameters())
        importance, anchor = importance + credit / ((weights - anchor) ** 2 + 0.02), weights
        method.end_task(data_of(method, task))
        assert_close(method.anchor.importance, importance, rtol=1e-3, atol=1e-6)


def test_a_stiff_weight_is_pulled_back_exactly_and_a_negative_importance_does_not_push():
    layer = nn.Linear(3, 1, bias=False)
    anchor = Anchor(layer, strength=2, params=Params(lr=0.1))
    anchor.importance.copy_(torch.tensor([0.5, 1e9, -1]))
    layer.weight.data += 1
    assert_close(0.1 * gradient(anchor(layer), layer.parameters()), torch.tensor([0.2, 1, 0]))


@pytest.mark.parametrize(
    ("scenario", "trained", "heads"),
    [("class", (0, 6), [(0, 4)]), ("task", (4, 6), [(0, 2), (2, 4)]), ("domain", (0, 2), [(0, 2)])],
)
def test_lwf_distils_the_old_outputs_without_the_squared_temperature(scenario, trained, heads):
    trainer = trainer_of("lwf", scenario, backbone="cnn", alpha=3, temperature=4, weight_decay=0.1)
    teacher = twin(advance(trainer, task=2, steps=0).working).eval()
    method = advance(trainer, task=2)
    before, new = twin(method), batch_of(method, 2)
    z, old = (network(pixels(new.examples.images)) for network in (before.working, teacher))
    kd = sum(-((old[:, a:b] / 4).softmax(1) * (z[:, a:b] / 4).log_softmax(1)).sum(1).mean() for a, b in heads)
    expected = {"new images": ce(z[:, slice(*trained)], new.labels - trained[0]), "old answers": 3 * kd}
    assert_losses(method.observe(new), expected)
    slope = gradient(sum(expected.values()), before.working.parameters()) + 0.1 * vector(before.working.parameters())
    assert_moved(method.working, before.working, -0.05 * slope)


def test_lwf_leaves_unseen_outputs_out_of_its_cross_entropy():
    method = learner("lwf")
    before, new = twin(method), batch_of(method, 0)
    loss = ce(before.working(pixels(new.examples.images))[:, :2], new.labels)
    assert_step(method, before, method.observe(new), {"new images": loss})


def test_lwf_first_fits_the_new_outputs_alone():
    method = advance(trainer_of("lwf", backbone="cnn"), task=1, steps=0)
    before = twin(method)
    method.begin_task(data_of(method, 1))
    assert differences(method.working.state_dict(), before.working.state_dict()) == ["head.weight", "head.bias"]
    changed = (method.working.head.weight != before.working.head.weight).any(1)
    assert changed.tolist() == [False, False, True, True, False, False]

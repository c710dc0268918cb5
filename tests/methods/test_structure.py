import pytest
import torch

from ccl.training.evaluation import evaluating
from tests.methods.bench import advance, batch_of, learner, trainer_of
from tests.methods.by_hand import assert_losses, assert_moved, assert_step, ce, differences, gradient, pixels, twin


@pytest.mark.parametrize("backbone", ["mlp", "cnn"])
@pytest.mark.parametrize("name", ["pnn", "separate"])
def test_old_tasks_keep_their_logits_to_the_bit(name, backbone):
    trainer = trainer_of(name, backbone=backbone)
    method = trainer.method

    def logits(task):
        with evaluating(method):
            return method.predict(batch_of(method, task), "working", task)

    untrained = [logits(task) for task in range(3)]
    when_learned = [logits(event["task"]) for event in trainer.run() if event and event["event"] == "task"]
    assert [torch.equal(logits(task), when_learned[task]) for task in range(3)] == [True] * 3
    assert not any(map(torch.equal, untrained, when_learned))


def test_a_pnn_column_reads_the_earlier_one_through_its_adapters():
    method = advance(trainer_of("pnn"), task=1)
    before, new = twin(method), batch_of(method, 1)
    old, own = before.working[:2]
    x = pixels(new.examples.images)
    old1 = old.stages[0](x).relu()
    old2 = old.stages[1](old1).relu()
    side1, side2 = (a.squeeze(a.gain * h).relu() for a, h in zip(own.adapters, (old1, old2), strict=True))
    hidden = (own.stages[1](own.stages[0](x).relu()) + own.laterals[0](side1)).relu()
    loss = ce((own.head(hidden) + own.lateral_head(side2))[:, 2:4], new.labels - 2)
    assert_losses(method.observe(new), {"new images": loss})
    assert_moved(method.working[1], own, -0.05 * gradient(loss, own.parameters()))


def test_pnn_gains_start_small_and_only_begun_columns_count():
    method = trainer_of("pnn").method
    gains = torch.cat([weight for name, weight in method.named_parameters() if name.endswith("gain")])
    assert 0 < gains.min() < 0.01 and 0.09 < gains.max() < 0.1
    assert method.parameters_in_use() == 2 * (100 * 100 + 100) + 100 * 6 + 6


def test_xdg_gates_both_hidden_layers_without_rescaling():
    method = advance(trainer_of("xdg", gated=0.7), task=1)
    before, new = twin(method), batch_of(method, 1)
    (first, second), (first_gate, second_gate) = before.working.stages, before.gates[1].view(2, 100)
    hidden = second(first(pixels(new.examples.images)).relu() * first_gate).relu() * second_gate
    loss = ce(before.working.head(hidden)[:, 2:4], new.labels - 2)
    assert_step(method, before, method.observe(new), {"new images": loss})
    moved = (method.working.stages[0][1].weight != first[1].weight).any(1)
    assert not moved[first_gate == 0].any()


@pytest.mark.parametrize(
    ("backbone", "gated", "kept"), [("mlp", 0.7, [30, 30]), ("mlp", 0.999, [1, 1]), ("cnn", 0.75, [16, 32, 16])]
)
def test_xdg_gives_each_task_its_own_gates(backbone, gated, kept):
    method = learner("xdg", backbone=backbone, gated=gated)
    assert [[layer.sum() for layer in gates.split(method.widths)] for gates in method.gates] == [kept] * 3
    assert len(method.gates.unique(dim=0)) == 3


def test_xdg_switches_off_whole_channels():
    method = learner("xdg", backbone="cnn")
    batch = batch_of(method, 1)
    features = method.working.features(batch.inputs).view(5, 4, 64) * method.gates[1, -64:]
    assert torch.equal(method.predict(batch, "working", 1), method.working.head(features.flatten(1)))


def test_a_separate_network_learns_its_own_outputs_alone():
    method = advance(trainer_of("separate"), task=1)
    before, new = twin(method), batch_of(method, 1)
    loss = ce(before.working[1](pixels(new.examples.images)), new.labels - 2)
    assert_losses(method.observe(new), {"new images": loss})
    assert_moved(method.working[1], before.working[1], -0.05 * gradient(loss, before.working[1].parameters()))
    assert {name.split(".")[1] for name in differences(method.state_dict(), before.state_dict())} == {"1"}


@pytest.mark.parametrize(("budget", "width"), [(1, 46), (0.001, 1), (50, 100)])
def test_separate_networks_share_the_size_of_one(budget, width):
    """At width w a network has w² + 104 w + 2 weights, and a third of the backbone's 20,806 is 6,935."""
    method = learner("separate", budget=budget)
    method.clock.task = 1
    assert method.parameters_in_use() == 2 * (width**2 + 104 * width + 2)

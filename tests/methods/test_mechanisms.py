import pytest
import torch
from pydantic import TypeAdapter

from ccl.analysis.history import History
from ccl.events import Mechanism
from ccl.methods.parts import reports
from tests.methods.bench import advance, batch_of, trainer_of
from tests.methods.by_hand import ce, gradient, pixels, twin

KINDS = {
    "ownership": ["xdg", "separate", "pnn", "packnet", "hat", "pathnet", "den"],
    "importance": ["ewc", "oewc", "si", "mas", "imm-mode"],
    "angles": ["agem", "gem"],
    "dreams": ["dgr", "bir", "generative-classifier"],
}


def history_of(trainer):
    trainer.watched = True
    return History.of(filter(None, trainer.run()), 3)


@pytest.mark.parametrize(("kind", "name"), [(kind, name) for kind, names in KINDS.items() for name in names])
def test_a_method_reports_its_familys_mechanism_in_a_form_that_can_be_imported(kind, name):
    events = history_of(trainer_of(name)).mechanisms
    assert TypeAdapter(list[Mechanism]).validate_python(events) == events
    assert {event["report"]["kind"] for event in events} == {kind} and events[-1]["task"] == 2


def test_a_part_is_owned_by_the_first_task_that_uses_it():
    first, second = torch.tensor([[1, 0, 0, 0], [1, 0, 1, 0]]).bool(), torch.tensor([[0, 1, 1, 0], [0, 0, 0, 0]]).bool()
    report = reports.ownership("units", [first, second])
    assert (report["layers"], report["owned"]) == ([["1000", "1010"], ["0110", "0000"]], [3 / 8, 1 / 8])


def test_a_large_layer_is_sorted_by_owner_and_keeps_its_shares():
    owner = torch.arange(1000) % 4
    [[first, second]] = reports.ownership("weights", [owner <= torch.arange(2)[:, None]])["layers"]
    assert (first, second) == ("1" * 25 + "0" * 75, "1" * 50 + "0" * 50)


def test_each_reported_weight_keeps_its_own_distance():
    report = reports.importance(torch.tensor([3.0, 0, 1, 2]), torch.tensor([-0.1, 9, 0.5, 0.25]))
    assert (report["importance"], report["distance"]) == ([1, 2, 3], [0.5, 0.25, 0.1])


def test_the_last_report_of_a_task_comes_before_the_anchor_is_moved():
    assert max(history_of(trainer_of("si")).mechanisms[-1]["report"]["distance"]) > 0


def test_the_reported_angle_is_that_between_the_two_gradients():
    method = advance(trainer_of("agem"), task=1, steps=1)
    before, new = twin(method), batch_of(method, 1)
    g, g_b = (
        gradient(ce(before.working(pixels(data.images)), data.labels), before.working.parameters())
        for data in (new.examples, before.buffer.contents)
    )
    method.observe(new)
    method.clock.task_steps, method.clock.total_steps = 2, 5
    report = method.mechanism()
    assert report["steps"] == [4, 5]
    assert report["degrees"][1] == (g @ g_b / g.norm() / g_b.norm()).acos().rad2deg().ceil()

import pytest

import ccl
from app.charts import comparison, mechanisms
from ccl.methods import METHODS
from ccl.teaching import specs
from tests.app.test_pages import html


@pytest.mark.parametrize(
    ("method", "words"),
    [
        ("packnet", "% free"),
        ("si", "Each dot is one weight"),
        ("gem", "of the steps shown"),
        ("bir", "A generated &lt;b"),
    ],
)
def test_train_shows_a_familys_mechanism_and_keeps_names_as_text(visit, tiny, awkward_data, method, words):
    runs = [
        ccl.train(tiny(name, dataset=str(awkward_data), tasks=2, scenario="task", backbone="mlp"))
        for name in (method, "sgd")
    ]
    shown = html(visit("train", run=",".join(run.id for run in runs), view="mechanism"))
    assert words in shown and "No mechanism is reported by SGD." in shown and "<b>bold" not in shown


def test_a_method_without_a_mechanism_is_not_offered_the_view(visit, tiny):
    assert "Each line is the accuracy" in html(visit("train", run=ccl.train(tiny("er")).id, view="mechanism"))


def test_a_part_has_its_first_users_colour_and_is_pale_where_it_is_borrowed():
    first, second = ([mechanisms.SHADES[shade] for shade in row] for row in mechanisms.shades(["110", "011"]))
    assert first == ["#EE3377", "#EE3377", mechanisms.UNUSED]
    assert second == [mechanisms.UNUSED, "rgba(238,51,119,0.33)", "#4477AA"]


def test_of_two_labels_in_one_place_the_more_accurate_stays():
    points = [
        comparison.Point(METHODS[name], *at) for name, at in {"er": (2, 60), "der": (2, 61), "ccl": (9, 20)}.items()
    ]
    assert [text for trace in comparison.against(points, "")["data"] for text in trace["text"]] == ["", "DER", "CCL"]


@pytest.mark.parametrize("view", ["memory", "compute"])
def test_the_comparison_sets_accuracy_against_each_cost(visit, view):
    assert "The best is at the top left" in html(visit("course", lesson="comparison", guess="0", view=view))


def test_the_tables_leave_out_a_method_that_has_no_recording(visit, monkeypatch):
    monkeypatch.setattr(specs, "TABLE", {case: spec for case, spec in specs.TABLE.items() if case[0] != "hat"})
    for step in ({"lesson": "scenarios", "step": "2"}, {"lesson": "comparison"}):
        shown = html(visit("course", guess="0", **step))
        assert "<th>PackNet</th>" in shown and "<th>HAT</th>" not in shown

import pytest

import ccl
from app.charts import comparison, mechanisms
from ccl.methods import METHODS
from tests.app.test_pages import html


@pytest.mark.parametrize(
    ("method", "words"),
    [
        ("packnet", "% free"),
        ("si", "Each dot is one weight"),
        ("gem", "steps shown"),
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
    assert 'data-view="heatmap"' in html(visit("train", run=ccl.train(tiny("er")).id, view="mechanism"))


def test_a_part_has_its_first_users_colour_and_is_pale_where_it_is_borrowed():
    first, second = ([mechanisms.SHADES[shade] for shade in row] for row in mechanisms.shades(["110", "011"]))
    assert first == ["#EE3377", "#EE3377", mechanisms.UNUSED]
    assert second == [mechanisms.UNUSED, "rgba(238,51,119,0.33)", "#4477AA"]


def test_points_in_one_place_all_get_a_label_of_their_own():
    points = [
        comparison.Point(METHODS[name], *at) for name, at in {"er": (2, 60), "der": (2, 61), "ccl": (9, 20)}.items()
    ]
    labels = {label["text"]: label for label in comparison.against(points, "")["layout"]["annotations"]}
    left, right = sorted((labels["ER"], labels["DER"]), key=lambda label: label["ax"])
    point_apart = (left["xanchor"], right["xanchor"]) == ("right", "left")
    assert len(labels) == 3 and (point_apart or abs(left["ay"] - right["ay"]) > 2.5)


@pytest.mark.parametrize("view", ["memory", "compute"])
def test_the_comparison_sets_accuracy_against_each_cost(visit, view):
    assert "The best is at the top left" in html(visit("course", lesson="comparison", guess="0", view=view))

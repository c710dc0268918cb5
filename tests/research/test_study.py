from statistics import fmean

import pytest

import ccl
from ccl.analysis.statistics import Paired
from ccl.research import study
from ccl.research.compare import pool
from ccl.research.sweep import train_all


def test_the_verdict_pairs_ccl_with_its_control_by_seed(small, here):
    runs = {name: train_all(configs, here) for name, configs in study.plan(small, seeds=3).items()}
    full, control = ([run.metrics["average_accuracy"] for run in runs[name]] for name in ("ccl", "rgb-control"))
    runs["rgb-control"].reverse()
    found = study.conclude(runs).as_json()
    assert (found["arms"]["ccl"], found["arms"]["rgb-control"], len(found["arms"])) == (full, control, 6)
    assert found["difference"] == pytest.approx(fmean(full) - fmean(control))
    assert found["arms"]["no-sharing"] == found["arms"]["no-shape-learner"] != control
    best = max(fmean(found["arms"][name]) for name in ("er", "no-shape-learner", "no-sharing"))
    assert found["against"][found["best_without_shape"]]["difference"] == pytest.approx(fmean(full) - best)


@pytest.mark.parametrize(
    ("over_control", "over_er", "verdict", "words"),
    [
        ((9, 8, 10), (5, 4, 6), "helps", "CCL differs from the best arm without shape, ER, by +5.0"),
        ((9, 8, 10), (3, -2, 2), "inconclusive", "more seeds would probably show it"),
        ((9, 8, 10), (-5, -4, -6), "inconclusive", "opposite ways"),
        ((1, -2, 3), (5, 4, 6), "inconclusive", "CCL differs from its RGB control by +0.7"),
        ((-9, -8, -10), (-5, -4, -6), "hurts", "Shape hurts"),
    ],
)
def test_a_verdict_must_hold_against_the_control_and_the_best_arm_without_shape(over_control, over_er, verdict, words):
    control = study.Contrast("rgb-control", [0, 1, 2], Paired(over_control))
    found = study.Study({}, [0, 1, 2], {}, control, study.Contrast("er", [0, 1, 2], Paired(over_er)))
    assert found.verdict == verdict
    assert words in found.sentence()


def test_each_arm_differs_from_full_ccl_in_one_switch(small):
    full, *ablations, er = (configs[0].flat() for configs in study.plan(small, seeds=2).values())
    assert [[key for key in full if arm[key] != full[key]] for arm in ablations] == [
        ["shape_filter"],
        ["mutual_sharing"],
        ["shape_learner"],
        ["semantic_memory"],
    ]
    assert (er["method"], er["buffer_size"]) == ("er", full["buffer_size"])


@pytest.mark.parametrize(("settings", "seeds"), [({}, 1), ({"shape_learner": False}, 3), ({"method": "er"}, 3)])
def test_a_study_that_could_not_answer_is_refused(settings, seeds):
    with pytest.raises(ccl.UserError, match="study"):
        study.plan(settings, seeds)


def test_runs_pool_only_over_seeds_and_other_differences_are_named(tiny):
    configs = [tiny(seed=0), tiny(seed=1), tiny(seed=2, batch_size=8), tiny("sgd")]
    runs = [*map(ccl.train, configs), ccl.train(configs[0], again=True)]
    assert [(group.label, group.seeds) for group in pool(runs)] == [
        ("ER (batch_size=16)", [0, 1]),
        ("ER (batch_size=8)", [2]),
        ("SGD (batch_size=16)", [0]),
    ]

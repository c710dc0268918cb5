import json
import shutil
from statistics import fmean

import pytest

import ccl
from ccl.analysis.statistics import Paired
from ccl.export import paper
from ccl.research import study
from ccl.research.compare import pool
from ccl.research.plans import Plan
from ccl.research.sweep import collect, train_all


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


def altered(run, name, seed, **changes):
    """A copy of a finished run, as if it had been trained with another seed and these inputs."""
    path = shutil.copytree(run.path, run.path.with_name(name))
    stored = json.loads((path / "run.json").read_text())
    (path / "run.json").write_text(json.dumps(stored | changes | {"config": stored["config"] | {"seed": seed}}))
    return ccl.open_run(name)


@pytest.mark.parametrize(
    ("changes", "warning"),
    [
        ({"revision": 77}, "different versions of the code"),
        ({"fingerprint": "0" * 16}, "their images or labels"),
        ({"weights": {"sha256": "ab" * 32}}, "their pretrained weights"),
    ],
)
def test_runs_of_other_code_images_or_weights_are_neither_pooled_nor_reused(tiny, changes, warning):
    first = ccl.train(tiny(seed=0))
    same, other = altered(first, "imported-a", 1), altered(first, "imported-b", 2, **changes)
    groups = pool([first, same, other])
    assert [group.seeds for group in groups] == [[0, 1], [2]] and groups[0].label != groups[1].label
    assert warning in " ".join(paper.table(groups).warnings)
    found = collect(Plan([tiny(seed=seed) for seed in range(3)]))
    assert (found.runs, found.missing) == ([first, same], 1)


def test_a_leak_in_the_users_split_is_a_caveat_of_the_study(small, here):
    arms = study.by_arm(train_all(study.by_seed(study.plan(small, 2)), here))
    arms["ccl"][0] = altered(arms["ccl"][0], "imported-a", 0, leaks=["3 test images are copies."])
    assert "3 test images are copies." in study.conclude(arms).caveats()

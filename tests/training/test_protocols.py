import pytest

import ccl
from ccl.inspection.snapshot import final_snapshot
from ccl.settings.experiment import Experiment


def scenario(config):
    return Experiment(config).scenario


@pytest.mark.parametrize(
    ("typed", "sizes"), [("4,2,2,2", [4, 2, 2, 2]), ("B4-Inc3", [4, 3, 3]), ("b0 inc5", [5, 5]), ("6+4", [6, 4])]
)
def test_tasks_of_given_sizes(tiny, typed, sizes):
    assert [len(task.classes) for task in scenario(tiny(tasks=typed)).tasks] == sizes


def test_the_order_follows_its_own_seed(tiny):
    def order(**seeds):
        return [task.classes for task in scenario(tiny(**seeds)).tasks]

    assert order(seed=0, order_seed=1) == order(seed=5, order_seed=1) != order(seed=0, order_seed=2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tasks": "4,2,2"}, "8 classes in all, but"),
        ({"tasks": "B50-Inc10"}, "has 10 classes"),
        ({"method": "ewc", "scenario": "blurry"}, "EWC cannot do Si-Blurry"),
        ({"blurry_share": 0.3}, "blurry alone"),
        ({"order_seed": 1, "class_order": "natural"}, "Leave one out"),
        ({"eval_every": 1000}, "gives 0 evaluations"),
        ({"steps_per_task": 5, "flops_per_task": 1e9}, "only one of them"),
        ({"flops_per_task": 10}, "buys no step"),
    ],
)
def test_a_protocol_that_cannot_be_is_named(tiny, settings, message):
    with pytest.raises(ccl.UserError, match=message):
        ccl.train(tiny(**settings))


def test_evaluations_come_on_time_change_nothing_and_feed_the_metrics(tiny):
    plain, watched = (ccl.train(tiny(test_per_class=20, **more)) for more in ({}, {"eval_every": 1}))
    evaluations, metrics = watched.history().evaluations, watched.metrics
    assert [event["step"] for event in evaluations] == list(range(1, watched.manifest.steps + 1))
    assert watched.accuracy == plain.accuracy and plain.metrics["minimum_accuracy"] is None
    lowest = [min(event["accuracy"][task] for event in evaluations if event["task"] > task) for task in (0, 1)]
    assert metrics["minimum_accuracy"] == pytest.approx(sum(lowest) / 2)
    assert metrics["worst_case_accuracy"] == pytest.approx((sum(lowest) + watched.accuracy[2][2]) / 3)


def test_the_reliability_bins_hold_the_final_answers(tiny):
    run = ccl.train(tiny(test_per_class=20))
    final = final_snapshot(run)
    images, sure, right = map(sum, zip(*run.history().final["networks"]["working"]["reliability"], strict=True))
    assert (images, right) == (200, pytest.approx(2 * run.metrics["pooled_accuracy"]))
    assert sure == pytest.approx(final.probabilities(final.scenario.test.images, 0, "working").max(1).sum(), rel=1e-4)


def test_a_budget_of_steps_is_the_same_for_every_method(tiny):
    assert [ccl.train(tiny(name, steps_per_task=3)).manifest.steps for name in ("er", "joint")] == [9, 9]


def test_a_budget_of_arithmetic_buys_a_dearer_method_fewer_steps(tiny):
    sgd, derpp = (ccl.train(tiny(name, flops_per_task=1e8, test_per_class=5)) for name in ("sgd", "derpp"))
    assert sgd.manifest.steps > 2 * derpp.manifest.steps
    assert all(0.75 * 3e8 < run.metrics["flops"] <= 3e8 for run in (sgd, derpp))

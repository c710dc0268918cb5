import pytest
from hypothesis import given
from hypothesis import strategies as st

from ccl.analysis import calibration
from ccl.analysis import metrics as m
from ccl.analysis.history import History

TWO = [[90, None], [40, 95]]
LATE_PEAK = [[60, None, None], [80, 70, None], [50, 75, 90]]


def test_two_tasks_worked_by_hand():
    assert (m.forgetting(TWO), m.stability(TWO), m.plasticity(TWO)) == (50, 40, 92.5)
    assert (m.average_accuracy(TWO), m.backward_transfer(TWO), m.best_backward_transfer(TWO)) == (67.5, -50, -50)


def test_a_task_that_peaks_late_separates_the_two_backward_transfers():
    assert m.backward_transfer(LATE_PEAK) == (-10 + 5) / 2
    assert m.best_backward_transfer(LATE_PEAK) == (-30 + 0) / 2


def test_signed_forgetting_credits_a_task_that_ends_on_its_best():
    assert (m.forgetting(LATE_PEAK), m.signed_forgetting(LATE_PEAK)) == ((30 + 0) / 2, (30 - 5) / 2)
    assert m.signed_forgetting([[90]]) is m.signed_forgetting([[None, None], [80, 90]]) is None


def test_the_stability_gap_counts_a_task_only_once_it_is_learned():
    during = [[5], [55], [20, 1], [70, 65], [45, 78, 2], [30, 80, 85]]
    assert m.minimum_accuracy(LATE_PEAK, during) == (20 + 75) / 2  # task 2 is lowest at the very end
    assert m.worst_case_accuracy(LATE_PEAK, during) == pytest.approx((20 + 75 + 90) / 3)
    assert m.minimum_accuracy(LATE_PEAK, []) is m.worst_case_accuracy(LATE_PEAK, []) is None


def test_accuracy_along_the_way_worked_by_hand():
    assert m.average_incremental_accuracy([90, 60, 45]) == 65
    assert m.average_incremental_accuracy([None, None, 45]) is None
    assert (m.anytime_accuracy([50, 90, 40, 60]), m.anytime_accuracy([])) == (60, None)


def test_calibration_worked_by_hand():
    bins = calibration.reliability([1, 0.96, 0.98, 0.5], [True, False, True, True])
    assert calibration.calibration_error(bins) == pytest.approx(100 * (3 / 4 * (0.98 - 2 / 3) + 1 / 4 * (1 - 0.5)))
    confidence, accuracy = calibration.diagram([bins, bins], fewest=3)
    assert (*confidence, *accuracy) == pytest.approx((98, 200 / 3))


def test_transfer_and_omega_worked_by_hand():
    assert m.forward_transfer([30, 20], [10, 10]) == 15
    assert m.omega_base(LATE_PEAK, 100) == 0.65
    assert m.omega_new(LATE_PEAK) == 80
    assert m.omega_all([60, 75, 65], 50) == 1.4
    assert m.omega_base(LATE_PEAK, None) is None


def test_efficiency_scores_worked_by_hand():
    assert m.compute_score([10, 10], [40, 80], epsilon=2) == (0.5 + 0.25) / 2
    assert m.compute_score([10], [10], epsilon=5) == 1
    assert m.model_size_score([100, 200, 400]) == pytest.approx((1 + 0.5 + 0.25) / 3)
    assert m.storage_score([100, 300], 1000) == 0.8


def test_what_is_undefined_is_none():
    pooled, unfinished = [[None, None], [80, 90]], [[90, None], [None, None]]
    for metric in (m.stability, m.forgetting, m.backward_transfer, m.best_backward_transfer, m.omega_new):
        assert metric([[90]]) is None
    assert (m.average_accuracy(pooled), m.plasticity(pooled), m.forgetting(pooled)) == (85, None, None)
    assert m.average_accuracy(unfinished) is None


@given(
    st.integers(2, 6).flatmap(
        lambda n: st.lists(st.lists(st.floats(0, 100), min_size=n, max_size=n), min_size=n, max_size=n)
    )
)
def test_forgetting_is_never_negative_nor_less_than_the_plain_loss(matrix):
    assert m.forgetting(matrix) >= max(0, -m.backward_transfer(matrix)) - 1e-9


def test_a_resumed_run_replaces_the_events_after_its_checkpoint():
    def event(kind, step, **fields):
        return {"event": kind, "step": step, "task": 0, "seconds": step, "environment": {}, **fields}

    lost = [event("start", 0), event("loss", 1, losses=1), event("loss", 5, losses="lost"), event("task", 6)]
    history = History.of([*lost, event("start", 2), event("loss", 3, losses=3)], 1)
    assert [loss["losses"] for loss in history.losses] == [1, 3]
    assert (history.step, history.final) == (3, None)

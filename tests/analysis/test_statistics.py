import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ccl.analysis.statistics import Paired, Spread, holm

accuracies = st.lists(st.floats(0, 100), min_size=5, max_size=5)


def test_the_interval_is_students():
    treated, control = [71.0, 74.5, 69.0, 73.0], [70.0, 71.0, 69.5, 70.0]
    expected = stats.ttest_rel(treated, control).confidence_interval()
    assert Paired.of(treated, control).interval == pytest.approx(tuple(expected))
    assert Paired.of(treated, control).p_value == pytest.approx(stats.ttest_rel(treated, control).pvalue)


def test_holm_worked_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])
    assert holm([0.7, 0.6]) == [1, 1]


@pytest.mark.parametrize("seeds", [2, 5, 10])
def test_equal_arms_raise_a_false_alarm_one_time_in_twenty(seeds):
    rng = np.random.default_rng(seeds)
    arms = rng.normal(70, 3, (3000, 1, seeds)) + rng.normal(0, 1, (3000, 2, seeds))  # a seed's luck is shared
    alarms = np.mean([Paired.of(*pair.tolist()).verdict != "inconclusive" for pair in arms])
    assert 0.038 < alarms < 0.062


def test_the_seeds_still_needed_give_a_verdict_four_times_in_five():
    paired = Paired((1.0, -1.0, 2.0, 0.0, 1.5))
    count, spread = 5 + paired.more_seeds, np.std(paired.differences, ddof=1)
    studies = np.random.default_rng(0).normal(paired.difference, spread, (1500, count))
    assert 0.77 < np.mean([Paired(tuple(study)).verdict == "helps" for study in studies.tolist()]) < 0.86


@given(accuracies, accuracies)
def test_swapping_the_arms_swaps_the_verdict(first, second):
    opposite = {"helps": "hurts", "hurts": "helps", "inconclusive": "inconclusive"}
    assert Paired.of(second, first).verdict == opposite[Paired.of(first, second).verdict]


def test_one_seed_has_no_spread():
    assert [Spread.of(values).show() for values in ([], [70.0], [70.0, None, 72.0])] == ["n/a", "70.0", "71.0 ± 1.4"]

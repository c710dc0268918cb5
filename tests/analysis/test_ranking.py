from ccl.analysis.ranking import marks, paired


def by_seed(*scores):
    return {(seed, None): score for seed, score in enumerate(scores)}


def test_a_steady_small_lead_is_clear_and_a_large_unsteady_one_is_not():
    best, steady, unsteady = by_seed(60, 70, 80), by_seed(59, 69.1, 78.9), by_seed(62, 50, 79)
    assert marks([steady, best, unsteady]) == [None, "best", "close"]


def test_more_rivals_ask_for_more_evidence():
    best, rival = by_seed(70, 70, 70), by_seed(68, 67, 66)  # t = 5.2, so p = 0.035
    assert marks([best, rival]) == ["best", None]
    assert marks([best, rival, by_seed(70, 71, 60)]) == ["best", "close", "close"]


def test_the_orders_of_one_seed_count_as_one_pair():
    first = {(seed, order): 10 * seed + order for seed in range(2) for order in range(3)}
    assert paired(first, dict.fromkeys(first, 0)).differences == (1, 11)


def test_single_runs_get_no_test_and_ties_share_the_bold():
    assert marks([by_seed(70), by_seed(69), by_seed(70)]) == ["best", None, "best"]


def test_a_result_that_no_test_reached_is_not_called_close():
    best, unsteady, other_seeds = by_seed(67, 66, 68), by_seed(70, 60, 67), {(7, None): 20, (8, None): 21}
    assert marks([best, unsteady, by_seed(20), other_seeds]) == ["best", "close", None, None]

"""Which of several results is the best, and which others are not clearly worse."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from ccl.analysis.statistics import CONFIDENCE, Paired, holm
from ccl.analysis.tables import Mark

Repeat = tuple[int, int | None]  # a run's seed, and that of its class order where it is shuffled
Scores = Mapping[Repeat, float]


def paired(first: Scores, second: Scores) -> Paired | None:
    """Over the seeds that both have or, with only one, over its class orders. None where that is a single pair.

    Runs that share a seed are not independent, so each seed's orders are averaged first.
    """
    both = sorted(first.keys() & second.keys())
    by_seed = len({seed for seed, _ in both}) > 1
    units: dict[int | None, list[Repeat]] = {}
    for seed, order in both:
        units.setdefault(seed if by_seed else order, []).append((seed, order))
    means = [[fmean(scores[repeat] for repeat in unit) for unit in units.values()] for scores in (first, second)]
    return Paired.of(*means) if len(units) > 1 else None


def marks(contest: Sequence[Scores]) -> list[Mark | None]:
    """Higher is better. A result is close only if it was tested against the best, and is not clearly worse."""
    means = [round(fmean(scores.values()), 9) for scores in contest]
    best = contest[means.index(max(means))]
    behind = [place for place, mean in enumerate(means) if mean < max(means)]
    tests = {place: test for place in behind if (test := paired(best, contest[place]))}
    adjusted = dict(zip(tests, holm([test.p_value for test in tests.values()]), strict=True))
    worse = {place for place, test in tests.items() if adjusted[place] < 1 - CONFIDENCE and test.difference > 0}
    close = tests.keys() - worse
    return ["best" if place not in behind else "close" if place in close else None for place in range(len(contest))]

"""Means over seeds, and the paired comparison of two arms."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Literal

import numpy as np
from scipy import stats

from ccl.analysis.metrics import Value

Verdict = Literal["helps", "hurts", "inconclusive"]

CONFIDENCE, POWER = 0.95, 0.8
MOST_SEEDS = 1000  # an estimate beyond this says only that the difference is too small to find


@dataclass(frozen=True)
class Spread:
    mean: Value
    std: Value  # of the sample, so one value has none
    n: int

    @staticmethod
    def of(values: Iterable[Value]) -> "Spread":
        known = [value for value in values if value is not None]
        return Spread(fmean(known) if known else None, stdev(known) if len(known) > 1 else None, len(known))

    def show(self, pattern: str = "{:.1f}") -> str:
        return " ± ".join(pattern.format(value) for value in (self.mean, self.std) if value is not None) or "n/a"


@dataclass(frozen=True)
class Paired:
    """Student's paired t interval, from two or more differences."""

    differences: tuple[float, ...]

    @staticmethod
    def of(treated: Sequence[float], control: Sequence[float]) -> "Paired":
        # Rounded, or two equal accuracies that were summed in another order would count as a difference.
        return Paired(tuple(round(first - second, 9) for first, second in zip(treated, control, strict=True)))

    @property
    def difference(self) -> float:
        return fmean(self.differences)

    @property
    def interval(self) -> tuple[float, float]:
        count = len(self.differences)
        margin = float(stats.t.ppf((1 + CONFIDENCE) / 2, count - 1)) * stdev(self.differences) / math.sqrt(count)
        return self.difference - margin, self.difference + margin

    @property
    def p_value(self) -> float:
        """Two-sided. Differences that are all the same leave no doubt, unless they are 0."""
        count, spread = len(self.differences), stdev(self.differences)
        if not spread:
            return 0.0 if self.difference else 1.0
        return float(2 * stats.t.sf(abs(self.difference) / spread * math.sqrt(count), count - 1))

    @property
    def verdict(self) -> Verdict:
        low, high = self.interval
        return "helps" if low > 0 else "hurts" if high < 0 else "inconclusive"

    @property
    def more_seeds(self) -> int | None:
        """How many more pairs give a verdict four times in five, if the difference and its spread are as seen.

        0 once there is a verdict, and None if `MOST_SEEDS` would not do.
        """
        if self.verdict != "inconclusive":
            return 0
        if not self.difference:
            return None
        counts = np.arange(len(self.differences) + 1, MOST_SEEDS + 1)
        shifts = abs(self.difference) / stdev(self.differences) * np.sqrt(counts)
        power = stats.nct.sf(stats.t.ppf((1 + CONFIDENCE) / 2, counts - 1), counts - 1, shifts)
        enough = counts[power >= POWER]
        return int(enough[0]) - len(self.differences) if len(enough) else None


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjustment of a family of tests, in the order given."""
    adjusted, highest = [0.0] * len(p_values), 0.0
    for rank, place in enumerate(np.argsort(p_values)):
        adjusted[place] = highest = max(highest, min((len(p_values) - rank) * p_values[place], 1))
    return adjusted

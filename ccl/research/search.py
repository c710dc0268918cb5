"""A small search over a few positive numbers. It knows nothing of training."""

import itertools
from collections.abc import Callable, Iterator

from ccl.methods.params import Axes
from ccl.randomness import stream
from ccl.settings.tuned import Trial, best_of

Values = dict[str, int | float]

SAME = 0.06  # values that differ by a smaller share are not worth a trial
MOST_JUMPS = 2000


def search(
    start: Values, axes: Axes, trials: int, score: Callable[[Values], float | None], fits: Callable[[Values], bool]
) -> list[Trial]:
    """`trials` trials, however many axes there are. Values that do not fit their range cost none."""
    tried = [Trial(params=start, accuracy=score(start))]

    def attempt(values: Values) -> bool:
        is_known = any(all(abs(values[name] / old.params[name] - 1) < SAME for name in values) for old in tried)
        if len(tried) >= trials or is_known or not fits(values):
            return False
        tried.append(Trial(params=values, accuracy=score(values)))
        return True

    # Walk each axis both ways for as long as that helps; then go round again with smaller steps.
    patience = 2 if len(axes) == 1 else 1  # a method with one axis spends its budget looking further
    for power, axis in itertools.product((1, 0.5, 0.25), axes):
        centre = best_of(tried)
        for step in (axes[axis] ** power, axes[axis] ** -power):
            values, record, misses = centre.params, centre, 0
            while misses < patience and attempt(values := _moved(values, {axis: step})):
                record = best_of([record, tried[-1]])
                misses += record is not tried[-1]
    for factors in _jumps(axes):
        if len(tried) >= trials:
            break
        attempt(_moved(best_of(tried).params, factors))
    return tried


def _jumps(axes: Axes) -> Iterator[Axes]:
    """For the trials that the walk leaves over: all axes at once, ever further."""
    rng = stream(0, "search")
    for jump in range(MOST_JUMPS if axes else 0):
        yield {axis: factor ** (rng.uniform(-1, 1) * min(1 + jump / 20, 8)) for axis, factor in axes.items()}


def _moved(values: Values, factors: Axes) -> Values:
    def times(value: float, factor: float) -> int | float:
        return max(round(value * factor), 1) if isinstance(value, int) else float(f"{value * factor:.2g}")

    return values | {name: times(values[name], factor) for axis, factor in factors.items() for name in axis}

"""Metrics of an accuracy matrix R, where R[i][j] is the accuracy on task j after training task i.

A metric is None where it is undefined, or where a value that it needs has not been measured.
"""

from collections.abc import Callable, Iterable, Sequence
from statistics import fmean

from ccl.analysis.history import Matrix

Value = float | None


def mean(values: Iterable[Value]) -> Value:
    listed = list(values)
    known = [value for value in listed if value is not None]
    return fmean(known) if known and len(known) == len(listed) else None


def mean_of_known(values: Iterable[Value]) -> float:
    """Leaves out the tasks whose test images are gone. Only a run that goes on from another can have such."""
    return fmean(value for value in values if value is not None)


def _extreme(pick: Callable[[list[float]], float], values: Iterable[Value]) -> Value:
    listed = list(values)
    return None if None in listed else pick([value for value in listed if value is not None])


def _minus(left: Value, right: Value) -> Value:
    return None if left is None or right is None else left - right


def _over(value: Value, ideal: Value) -> Value:
    return value / ideal if value is not None and ideal else None


def average_accuracy(r: Matrix) -> Value:
    return mean(r[-1])


def plasticity(r: Matrix) -> Value:
    return mean(r[j][j] for j in range(len(r)))


def stability(r: Matrix) -> Value:
    return mean(r[-1][:-1])


def backward_transfer(r: Matrix) -> Value:
    return mean(_minus(r[-1][j], r[j][j]) for j in range(len(r) - 1))


def forgetting(r: Matrix) -> Value:
    return mean(_minus(_extreme(max, (row[j] for row in r[j:])), r[-1][j]) for j in range(len(r) - 1))


def signed_forgetting(r: Matrix) -> Value:
    """Chaudhry et al.'s (2018): the best leaves out the last row, so a task that ends on its best counts below 0."""
    return mean(_minus(_extreme(max, (row[j] for row in r[j:-1])), r[-1][j]) for j in range(len(r) - 1))


def minimum_accuracy(r: Matrix, during: Sequence[Sequence[Value]]) -> Value:
    """De Lange et al.'s (2023) min-ACC. Each row of `during` has the tasks so far, and was measured within the last."""
    return mean(_lowest_since_learned(r, during))


def worst_case_accuracy(r: Matrix, during: Sequence[Sequence[Value]]) -> Value:
    """Their WC-ACC: the earlier tasks at their lowest, and the last task as it ends."""
    return mean([*_lowest_since_learned(r, during), r[-1][-1]]) if during else None


def _lowest_since_learned(r: Matrix, during: Sequence[Sequence[Value]]) -> list[Value]:
    if not during:
        return []
    return [
        _extreme(min, [*(row[j] for row in during if len(row) > j + 1), *(row[j] for row in r[j + 1 :])])
        for j in range(len(r) - 1)
    ]


def average_incremental_accuracy(pooled: Sequence[Value]) -> Value:
    """Rebuffi et al.'s (2017). `pooled` is the accuracy on all test images so far after each task, the first too."""
    return mean(pooled)


def anytime_accuracy(pooled: Sequence[Value]) -> Value:
    """Koh et al.'s (2022) area under the curve, from accuracies that were measured at equal distances."""
    return mean(pooled)


def best_backward_transfer(r: Matrix) -> Value:
    return _minus(0, forgetting(r))


def forward_transfer(ahead: Sequence[Value], untrained: Sequence[Value]) -> Value:
    """Both arguments run over the tasks from the second: accuracy just before each, and before any training."""
    return mean(map(_minus, ahead, untrained))


def omega_base(r: Matrix, ideal: Value) -> Value:
    return _over(mean(row[0] for row in r[1:]), ideal)


def omega_new(r: Matrix) -> Value:
    return mean(r[i][i] for i in range(1, len(r)))


def omega_all(pooled: Sequence[Value], ideal: Value) -> Value:
    return _over(mean(pooled[1:]), ideal)


def compute_score(single_pass: Sequence[int], spent: Sequence[int], epsilon: Value) -> Value:
    """A task on which nothing was spent is as cheap as can be, and counts as 1."""
    if epsilon is None:
        return None
    return min(1, fmean(epsilon * once / total if total else 1 for once, total in zip(single_pass, spent, strict=True)))


def model_size_score(parameters: Sequence[int]) -> float:
    return min(1, fmean(parameters[0] / count if count else 1 for count in parameters))


def storage_score(stored_bytes: Sequence[int], stream_bytes: int) -> float:
    return 1 - min(1, fmean(stored_bytes) / stream_bytes)


def not_scored(tasks: Sequence[int]) -> str:
    """What a reader must be told of figures that lack these tasks, counted from 1."""
    return f"These tasks are not scored, because their test images are gone or changed: {', '.join(map(str, tasks))}."

"""Metrics of an accuracy matrix R, where R[i][j] is the accuracy on task j after training task i.

A metric is None where it is undefined, or where a value that it needs has not been measured.
"""

from collections.abc import Iterable, Sequence
from statistics import fmean

from ccl.analysis.history import Matrix

Value = float | None


def mean(values: Iterable[Value]) -> Value:
    listed = list(values)
    known = [value for value in listed if value is not None]
    return fmean(known) if known and len(known) == len(listed) else None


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
    def best(task: int) -> Value:
        column = [row[task] for row in r[task:]]
        return None if None in column else max(value for value in column if value is not None)

    return mean(_minus(best(j), r[-1][j]) for j in range(len(r) - 1))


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


def compute_score(single_pass: Sequence[int], spent: Sequence[int], epsilon: float) -> float:
    return min(1, fmean(epsilon * once / total for once, total in zip(single_pass, spent, strict=True)))


def model_size_score(parameters: Sequence[int]) -> float:
    return min(1, fmean(parameters[0] / count for count in parameters))


def storage_score(stored_bytes: Sequence[int], stream_bytes: int) -> float:
    return 1 - min(1, fmean(stored_bytes) / stream_bytes)

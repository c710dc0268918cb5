"""Our metrics beside other libraries', on random cases. It fails where they differ.

pip install avalanche-lib continuum statsmodels torchmetrics
python benchmarks/outside_metrics.py
"""

import sys
from collections.abc import Callable

import numpy as np
import torch
from avalanche.evaluation.functional import forgetting
from continuum.metrics import Logger
from statsmodels.stats.multitest import multipletests
from torchmetrics.functional.classification import multiclass_calibration_error

from ccl.analysis import calibration, metrics
from ccl.analysis.statistics import holm

CASES, TOLERANCE = 200, 1e-3  # TorchMetrics works in float32
Pair = tuple[float, float]


def calibration_error(rng: np.random.Generator) -> Pair:
    answers = torch.from_numpy(rng.normal(0, rng.uniform(0.5, 3), (500, 10))).softmax(1)
    labels = torch.where(torch.from_numpy(rng.random(500) < rng.random()), answers.argmax(1), 0)
    ours = calibration.calibration_error(calibration.reliability(answers.amax(1), answers.argmax(1) == labels))
    return ours, 100 * float(multiclass_calibration_error(answers, labels, 10, calibration.BINS))


def incremental_accuracy(rng: np.random.Generator) -> Pair:
    logger, pooled, sizes = Logger(list_subsets=["test"]), [], rng.integers(5, 50, rng.integers(2, 8))
    for task in range(len(sizes)):
        if task:
            logger.end_task()
        tasks = np.arange(task + 1).repeat(sizes[: task + 1])
        answers = np.where(rng.random(len(tasks)) < rng.random(), tasks, -1)
        logger.add([answers, tasks, tasks], subset="test")
        pooled.append(100 * float(np.mean(answers == tasks)))
    return metrics.average_incremental_accuracy(pooled) or 0, 100 * logger.average_incremental_accuracy


def signed_forgetting(rng: np.random.Generator) -> Pair:
    """Avalanche counts from the end of each task, so here that is its best until the last, which may be better."""
    tasks = rng.integers(2, 8)
    r = rng.uniform(0, 100, (tasks, tasks))
    r[:-1] = np.minimum(r[:-1], r.diagonal())
    return metrics.signed_forgetting(r.tolist()) or 0, forgetting(r)[-1, :-1].mean()


def holms_correction(rng: np.random.Generator) -> Pair:
    p_values = rng.random(rng.integers(1, 12)) ** 3
    return max(zip(holm(p_values.tolist()), multipletests(p_values, method="holm")[1], strict=True), key=_gap)


def _gap(pair: Pair) -> float:
    return abs(pair[0] - pair[1])


def main() -> None:
    checks: dict[str, Callable[[np.random.Generator], Pair]] = {
        "calibration_error, TorchMetrics": calibration_error,
        "average_incremental_accuracy, Continuum": incremental_accuracy,
        "signed_forgetting, Avalanche": signed_forgetting,
        "Holm's correction, statsmodels": holms_correction,
    }
    gaps = {name: max(_gap(check(np.random.default_rng(s))) for s in range(CASES)) for name, check in checks.items()}
    for name, gap in gaps.items():
        print(f"{name}: at most {gap:.1e} apart in {CASES} cases")
    sys.exit(int(max(gaps.values()) > TOLERANCE))


if __name__ == "__main__":
    main()

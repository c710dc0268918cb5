"""Whether a network is right as often as it is sure (Guo et al., 2017)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

BINS = 15
# For each bin of confidence: its images, the sum of their confidences, and how many were answered rightly.
# Sums, so that the bins of several runs can be added.
Reliability = list[list[float]]


def reliability(confidences: ArrayLike, correct: ArrayLike) -> Reliability:
    """`confidences` are the probabilities of the answers given. The bins are equally wide, from 0 to 1."""
    sure = np.asarray(confidences, float)
    bins = np.digitize(sure, np.linspace(0, 1, BINS + 1)[1:-1], right=True)
    sums = [np.bincount(bins, weights, BINS) for weights in (np.ones_like(sure), sure, np.asarray(correct, float))]
    return np.transpose(sums).tolist()


def calibration_error(bins: Reliability) -> float:
    """The expected calibration error, in points."""
    return 100 * sum(abs(sure - right) for _, sure, right in bins) / sum(images for images, _, _ in bins)


def diagram(runs: Sequence[Reliability], fewest: int = 10) -> tuple[list[float], list[float]]:
    """Mean confidence and accuracy in per cent, for the bins that hold at least `fewest` images of all the runs."""
    images, sure, right = np.sum(runs, axis=0).T
    kept = images >= min(fewest, images.max())
    return (100 * sure[kept] / images[kept]).tolist(), (100 * right[kept] / images[kept]).tolist()

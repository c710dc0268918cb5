"""The pixel format that every corruption works in, and the filters that several of them share."""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

# (N, H, W, C), nominally in [0, 1]. Corruptions receive float32 RGB and need not clip what they return.
Floats = NDArray[np.floating[Any]]

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
BILINEAR_LOOKUP = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP  # the matrix maps output to input


def to_unit(images: NDArray[np.uint8]) -> Floats:
    return images.astype(np.float32, order="C") / 255


def to_bytes(images: Floats) -> NDArray[np.uint8]:
    """Clip and truncate. The margin keeps rounding error from darkening an untouched pixel by a level."""
    return (images * 255 + 1e-3).clip(0, 255).astype(np.uint8)


def to_grey(images: Floats) -> Floats:
    return images[..., 0:1] * LUMA[0] + images[..., 1:2] * LUMA[1] + images[..., 2:3] * LUMA[2]


def smooth(images: Floats, sigma: float, reach: float = 4, border: int = cv2.BORDER_REPLICATE) -> Floats:
    """Gaussian blur, with the kernel cut off `reach` standard deviations from its centre."""
    taps = cv2.getGaussianKernel(2 * int(reach * sigma + 0.5) + 1, sigma)
    blurred = [cv2.sepFilter2D(image, -1, taps, taps, borderType=border) for image in images]
    return np.array(blurred, images.dtype).reshape(images.shape)


def streak(images: Floats, degrees: NDArray[np.float64], radius: int, sigma: float) -> Floats:
    """One-sided motion blur, each image along its own angle."""
    length = 2 * radius
    steps = np.arange(length + 1)
    weights = np.exp(-(steps**2) / (2 * sigma**2)).astype(np.float32)
    weights /= weights.sum()
    tops = length + np.rint(np.outer(steps, np.sin(np.radians(degrees)))).astype(int)
    lefts = length + np.rint(np.outer(steps, np.cos(np.radians(degrees)))).astype(int)

    padded = np.pad(images, [(0, 0), (length, length), (length, length), (0, 0)], mode="edge")
    shifted = np.lib.stride_tricks.sliding_window_view(padded, (1, *images.shape[1:]))
    total = np.zeros_like(images)
    for weight, top, left in zip(weights, tops, lefts, strict=True):
        total += weight * shifted[np.arange(len(images)), top, left, 0, 0]
    return total


def mean_zoom(images: Floats, factors: Sequence[float]) -> Floats:
    """The mean of bilinear centre zooms by each of the factors."""
    _, height, width, _ = images.shape
    matrices = [_zoom_matrix(height, width, factor) for factor in factors]
    totals = np.zeros_like(images)
    for image, total in zip(images, totals, strict=True):
        zoomed = np.empty_like(image)
        for matrix in matrices:
            cv2.warpAffine(image, matrix, (width, height), zoomed, BILINEAR_LOOKUP, cv2.BORDER_REPLICATE)
            total += zoomed
    return totals / len(factors)


def _zoom_matrix(height: int, width: int, factor: float) -> NDArray[np.float64]:
    """Crop to whole pixels, stretch corner to corner, trim. The rounding matters at 32×32."""

    def step_and_origin(size: int) -> tuple[float, float]:
        cropped = math.ceil(size / factor)
        stretched = round(cropped * factor)
        step = (cropped - 1) / max(stretched - 1, 1)
        return step, (size - cropped) // 2 + (stretched - size) // 2 * step

    (step_x, left), (step_y, top) = step_and_origin(width), step_and_origin(height)
    return np.array([[step_x, 0, left], [0, step_y, top]])

"""Blur from the lens, from frosted glass and from a moving camera."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ccl.vision.corruptions.pixels import Floats, mean_zoom, smooth, streak, to_bytes, to_unit


def gaussian(images: Floats, _: Generator, sigma: float) -> Floats:
    return smooth(images, sigma)


def defocus(images: Floats, _: Generator, radius: float, sigma: float) -> Floats:
    reach = int(radius) + 1  # room for the 3×3 smoothing
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    disk = x**2 + y**2 <= radius**2
    kernel = cv2.GaussianBlur(disk / disk.sum(), (3, 3), sigma, borderType=cv2.BORDER_CONSTANT)
    return np.array([cv2.filter2D(image, -1, kernel) for image in images])


def glass(images: Floats, rng: Generator, sigma: float, reach: int, passes: int) -> Floats:
    pixels = to_bytes(smooth(images, sigma)).reshape(-1, 3)
    for _ in range(passes):
        offsets = rng.integers(-reach, reach, (2, *images.shape[:3]))
        pixels = pixels.take(scan_sources(offsets, reach), axis=0)
    return smooth(to_unit(pixels.reshape(images.shape)), sigma)


def scan_sources(offsets: NDArray[np.int64], border: int) -> NDArray[np.int64]:
    """The flat index that each pixel ends up with, when a backward scan copies neighbours in place.

    `offsets` is (2, N, H, W): rows down and columns right. A pixel that copies from an already
    scanned one inherits that one's source. Jumping along such chains replaces the per-pixel loop.
    """
    down, right = offsets
    _, height, width = down.shape
    scanned = np.zeros((height, width), bool)
    scanned[border + 1 : height - border + 1, border + 1 : width - border + 1] = True
    position = np.arange(down.size)
    source = position + ((down * width + right) * scanned).ravel()
    link = np.maximum(source, position)
    while not np.array_equal(further := link[link], link):
        link = further
    return source[link]


def motion(images: Floats, rng: Generator, radius: int, sigma: float) -> Floats:
    return streak(images, rng.uniform(-45, 45, len(images)), radius, sigma)


def zoom(images: Floats, _: Generator, last_factor: float) -> Floats:
    factors = [percent / 100 for percent in range(100, round(100 * last_factor) + 1)]
    return (images + len(factors) * mean_zoom(images, factors)) / (1 + len(factors))

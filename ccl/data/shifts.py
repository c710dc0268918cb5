"""The transformations that make Permuted and Rotated benchmarks out of one dataset."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import cv2
import numpy as np

from ccl.data.dataset import Images, Indices
from ccl.randomness import stream


def draw(
    shift: Literal["permuted", "rotated"], count: int, size: tuple[int, ...], seed: int
) -> list[tuple[str, Callable[[Images], Images]]]:
    """A name and a transformation for each of `count` tasks."""
    rng = stream(seed, shift)
    if shift == "permuted":
        orders = [rng.permutation(size[0] * size[1]) for _ in range(count)]
        return [(f"permutation {number}", partial(permute, order=order)) for number, order in enumerate(orders, 1)]
    return [(f"turned {angle:.0f}°", partial(rotate, degrees=angle)) for angle in rng.uniform(0, 180, count)]


def permute(images: Images, order: Indices) -> Images:
    pixels = images.reshape(len(images), len(order), images.shape[3])
    return pixels.take(order, axis=1).reshape(images.shape)


def rotate(images: Images, degrees: float) -> Images:
    height, width = images.shape[1:3]
    matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), degrees, 1)
    turned = [cv2.warpAffine(image, matrix, (width, height)) for image in images]
    return np.array(turned, np.uint8).reshape(images.shape)

"""Removing one cue from images: shape, texture or colour (after Burgert et al., 2025)."""

import math

import cv2
import numpy as np

from ccl.randomness import stream
from ccl.vision.shape import LUMA, Images

CUES = ("shape", "texture", "colour")
GRID = 6  # patches along a side
RADIUS, AT_SIDE, SIGMA_COLOUR, SIGMA_SPACE = 6, 224, 170, 75  # the authors' bilateral filter


def without(cue: str, images: Images, seed: int = 0) -> Images:
    """uint8 (N, H, W, C) images, less one of CUES."""
    if cue == "colour":
        return (
            images
            if images.shape[3] == 1
            else np.rint(images @ LUMA.astype(np.float32)).astype(np.uint8)[..., None].repeat(3, 3)
        )
    rng, result = stream(seed, "patch shuffle"), np.empty_like(images)
    for row, image in enumerate(images):
        result[row] = _shuffled(image, rng) if cue == "shape" else _smoothed(image)
    return result


def _shuffled(image: Images, rng: np.random.Generator) -> Images:
    """Whole patches change places. Resampling would alter the texture, so a rim of a few pixels may stay."""
    height, width, channels = image.shape
    tall, wide = max(height // GRID, 1), max(width // GRID, 1)
    rows, columns, top, left = height // tall, width // wide, height % tall // 2, width % wide // 2
    result = image.copy()
    inner = result[top : top + rows * tall, left : left + columns * wide]
    patches = inner.reshape(rows, tall, columns, wide, channels).swapaxes(1, 2).reshape(-1, tall, wide, channels)
    inner[:] = rng.permutation(patches).reshape(rows, columns, tall, wide, channels).swapaxes(1, 2).reshape(inner.shape)
    return result


def _smoothed(image: Images) -> Images:
    """A bilateral filter alone takes strong stripes for edges and keeps them, so the finest detail is blurred first."""
    # In proportion, a small image's radius would be below a pixel, so it shrinks only with the root of the side.
    scale = max(image.shape[:2]) / AT_SIDE
    radius = math.ceil(RADIUS * max(scale, math.sqrt(scale)))
    softened = cv2.GaussianBlur(image, (0, 0), radius / 3)
    # OpenCV adds up the channels' differences, so a grey image needs a third of the tolerance.
    smooth = cv2.bilateralFilter(softened, 2 * radius + 1, SIGMA_COLOUR * image.shape[2] / 3, SIGMA_SPACE)
    return np.asarray(smooth, np.uint8).reshape(image.shape)

"""Changes of colour, geometry and resolution."""

import cv2
import numpy as np
from numpy.random import Generator

from ccl.vision.corruptions.pixels import Floats, smooth, to_bytes, to_unit

SATURATION, VALUE = 1, 2  # channels of HSV


def brightness(images: Floats, _: Generator, offset: float) -> Floats:
    return _adjust_hsv(images, VALUE, 1, offset)


def saturate(images: Floats, _: Generator, gain: float, offset: float) -> Floats:
    return _adjust_hsv(images, SATURATION, gain, offset)


def _adjust_hsv(images: Floats, channel: int, gain: float, offset: float) -> Floats:
    hsv = cv2.cvtColor(images.reshape(1, -1, 3), cv2.COLOR_RGB2HSV)
    hsv[..., channel] = np.clip(hsv[..., channel] * gain + offset, 0, 1)
    return np.asarray(cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB), np.float32).reshape(images.shape)


def contrast(images: Floats, _: Generator, gain: float) -> Floats:
    mean = images.mean(axis=(1, 2), keepdims=True, dtype=np.float64)  # float32 drifts on a photo
    return mean + gain * (images - mean)


def elastic(images: Floats, rng: Generator, alpha: float, sigma: float, shift: float) -> Floats:
    """A random affine warp, then a smooth random displacement. The constants are in image sides."""
    count, height, width, _ = images.shape
    side = min(height, width)
    anchors = np.array([width, height]) / 2 + side / 3 * np.array([[1, 1], [1, -1], [-1, -1]])
    targets = anchors + side * rng.uniform(-shift, shift, (count, 3, 2))
    affines = np.linalg.solve(np.c_[anchors, np.ones(3)], targets).transpose(0, 2, 1)

    noise = rng.uniform(-1, 1, (count, height, width, 2)).astype(np.float32)
    displacements = alpha * side * smooth(noise, sigma * side, reach=3, border=cv2.BORDER_REFLECT)
    grid = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)

    warped = np.empty_like(images)
    for i, (x, y) in enumerate(np.moveaxis(grid + displacements, -1, 1)):
        tilted = cv2.warpAffine(images[i], affines[i], (width, height), borderMode=cv2.BORDER_REFLECT_101)
        warped[i] = cv2.remap(tilted, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    return warped


def jpeg(images: Floats, _: Generator, quality: int) -> Floats:
    bgr = to_bytes(images)[..., ::-1]
    files = (cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1] for image in bgr)
    return to_unit(np.array([cv2.imdecode(file, cv2.IMREAD_COLOR) for file in files])[..., ::-1])


def pixelate(images: Floats, _: Generator, scale: float) -> Floats:
    """Every pixel takes the mean of the coarse cell that holds its centre."""
    for axis in (1, 2):
        size = images.shape[axis]
        cell = (2 * np.arange(size) + 1) * max(1, int(scale * size)) // (2 * size)
        starts, members = np.unique(cell, return_index=True, return_counts=True)[1:]
        lines = np.moveaxis(images, axis, 0)
        means = np.add.reduceat(lines, starts) / members.astype(np.float32).reshape(-1, 1, 1, 1)
        images = np.moveaxis(means[cell], 0, axis)
    return np.rint(images * 255) / 255  # resizing an 8-bit image rounds

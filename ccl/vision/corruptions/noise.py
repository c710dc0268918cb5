"""Sensor and transmission noise, drawn independently for every channel of every pixel."""

import numpy as np
from numpy.random import Generator

from ccl.vision.corruptions.pixels import Batch


def gaussian(images: Batch, rng: Generator, sigma: float) -> Batch:
    return images + sigma * rng.standard_normal(images.shape, np.float32)


def shot(images: Batch, rng: Generator, photons: float) -> Batch:
    return rng.poisson(images * photons).astype(np.float32) / photons


def impulse(images: Batch, rng: Generator, fraction: float) -> Batch:
    draw = rng.random(images.shape, np.float32)
    return np.where(draw < fraction / 2, 0, np.where(draw >= 1 - fraction / 2, 1, images))


def speckle(images: Batch, rng: Generator, sigma: float) -> Batch:
    return images + images * sigma * rng.standard_normal(images.shape, np.float32)

"""Sensor and transmission noise, drawn independently for every channel of every pixel."""

import numpy as np
from numpy.random import Generator

from ccl.vision.corruptions.pixels import Floats


def gaussian(images: Floats, rng: Generator, sigma: float) -> Floats:
    return images + sigma * rng.standard_normal(images.shape, np.float32)


def shot(images: Floats, rng: Generator, photons: float) -> Floats:
    return rng.poisson(images * photons).astype(np.float32) / photons


def impulse(images: Floats, rng: Generator, fraction: float) -> Floats:
    draw = rng.random(images.shape, np.float32)
    return np.where(draw < fraction / 2, 0, np.where(draw >= 1 - fraction / 2, 1, images))


def speckle(images: Floats, rng: Generator, sigma: float) -> Floats:
    return images + images * sigma * rng.standard_normal(images.shape, np.float32)

"""Procedural textures for fog and frost."""

import math
from functools import cache

import numpy as np
from numpy.random import Generator

from ccl.randomness import stream
from ccl.vision.corruptions.pixels import Floats, smooth

PANE_SIDE = 512
FRONDS = 1400
ICE_COLOUR = np.array([0.84, 0.93, 1.0])


def plasma(rng: Generator, count: int, height: int, width: int, decay: float) -> Floats:
    """(N, H, W, 1) crops of wrap-around diamond-square maps, each map scaled to [0, 1]."""
    levels = max(1, math.ceil(math.log2(min(height, width))))
    corners = np.zeros((count, math.ceil(height / 2**levels), math.ceil(width / 2**levels)))
    for level in range(levels):
        jitter = rng.uniform(-1, 1, (3, *corners.shape)) / decay ** (2 * level)
        row_pairs = corners + np.roll(corners, -1, axis=2)
        column_pairs = corners + np.roll(corners, -1, axis=1)
        centres = (row_pairs + np.roll(row_pairs, -1, axis=1)) / 4 + jitter[0]
        finer = corners.repeat(2, axis=1).repeat(2, axis=2)
        finer[:, 1::2, 1::2] = centres
        finer[:, ::2, 1::2] = (row_pairs + centres + np.roll(centres, 1, axis=1)) / 4 + jitter[1]
        finer[:, 1::2, ::2] = (column_pairs + centres + np.roll(centres, 1, axis=2)) / 4 + jitter[2]
        corners = finer
    maps = (corners - corners.min(axis=(1, 2), keepdims=True)) / np.ptp(corners, axis=(1, 2), keepdims=True)
    return maps[:, :height, :width, None].astype(np.float32)


@cache
def frosted_pane() -> Floats:
    """One fixed, tileable (H, W, 3) texture: feathery crystals over a grainy, uneven haze."""
    rng = stream(0, "frosted pane")
    haze = plasma(rng, 1, PANE_SIDE, PANE_SIDE, decay=1.25)
    crystals = 1 - np.exp(-smooth(_frond_density(rng), 0.6))
    grain = rng.normal(0, 0.03, haze.shape)
    pane = ((0.25 + 0.45 * haze + 0.45 * crystals + grain)[0] * ICE_COLOUR).clip(0, 1).astype(np.float32)
    pane.setflags(write=False)  # shared between threads
    return pane


def _frond_density(rng: Generator) -> Floats:
    """Straight stems with tapering barbs at 60°, as ice grows. Points are complex numbers x + iy."""
    along = np.linspace(0, 1, 40)
    joints = np.linspace(0.1, 0.9, 6)[:, None]
    barbs = (joints + 0.4 * (1 - joints) * along[::6] * np.exp(1j * np.pi / 3)).ravel()
    frond = np.concatenate([along, barbs, barbs.conj()])

    roots = rng.uniform(0, PANE_SIDE, (FRONDS, 2)) @ np.array([1, 1j])
    stems = rng.uniform(10, 40, FRONDS) * np.exp(2j * np.pi * rng.random(FRONDS))
    points = (roots[:, None] + stems[:, None] * frond).ravel()
    cells = points.imag // 1 % PANE_SIDE * PANE_SIDE + points.real // 1 % PANE_SIDE
    hits = np.bincount(cells.astype(int), minlength=PANE_SIDE**2)
    return hits.astype(np.float32).reshape(1, PANE_SIDE, PANE_SIDE, 1)

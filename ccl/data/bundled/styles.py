"""Turning grey garments into tinted and styled colour images."""

import colorsys
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ccl.data.dataset import Images, Indices
from ccl.vision.shape import LUMA

Levels = NDArray[np.float32]  # (N, H, W, 1 or 3), from 0 to 1
TINT_BRIGHTNESS = 0.6


def _tint_colour(hue: float) -> NDArray[np.float64]:
    """The most vivid colour of this hue at a fixed brightness, so that no tint shows in the shape view."""
    pure = np.array(colorsys.hsv_to_rgb(hue, 1, 1))
    chroma = pure - pure @ LUMA
    return TINT_BRIGHTNESS + chroma * min((1 - TINT_BRIGHTNESS) / chroma.max(), -TINT_BRIGHTNESS / chroma.min())


# Stepping by three tenths gives the two classes of a task clearly different hues.
TINTS = np.array([_tint_colour(3 * label % 10 / 10) for label in range(10)], np.float32)


def tint(images: Images, tints: Indices) -> Images:
    tinted = np.empty((*images.shape[:3], 3), np.uint8)
    for number, colour in enumerate(TINTS):
        shades = (np.arange(256, dtype=np.float32)[:, None] * colour + 0.5).astype(np.uint8)
        tinted[tints == number] = shades.take(images[tints == number, ..., 0], axis=0)
    return tinted


def _blend(background: ArrayLike, foreground: ArrayLike, share: Levels) -> Levels:
    back, front = np.asarray(background, np.float32), np.asarray(foreground, np.float32)
    return back + (front - back) * share


def _silhouette(grey: Levels) -> Levels:
    return np.clip(grey * 6, 0, 1)


def _neon(grey: Levels) -> Levels:
    down, across = np.gradient(grey, axis=(1, 2))
    return _blend((0.08, 0, 0.2), (0.3, 1, 0.4), np.clip(np.hypot(down, across) * 2.5, 0, 1))


def _stripes(grey: Levels) -> Levels:
    rows, columns = np.indices((*grey.shape[1:3], 1))[:2]
    wallpaper = _blend((0.95, 0.85, 0.3), (0.55, 0.75, 0.3), ((rows + columns) // 3 % 2).astype(np.float32))
    return _blend(wallpaper, _blend((0.3, 0, 0.2), (0.9, 0.2, 0.7), grey), _silhouette(grey))


def _thermal(grey: Levels) -> Levels:
    return np.clip(np.concatenate([grey * 2.2, grey * 2 - 0.9, 0.75 - grey * 1.3], axis=-1), 0, 1)


STYLES: dict[str, Callable[[Levels], Levels]] = {
    "photo": lambda grey: grey.repeat(3, axis=-1),
    "ink": lambda grey: _blend((0.98, 0.95, 0.85), (0.05, 0.1, 0.4), grey),
    "neon": _neon,
    "poster": lambda grey: _blend((0, 0.5, 0.55), (1, 0.55, 0.1), np.ceil(np.maximum(grey - 0.08, 0) * 2) / 2),
    "stripes": _stripes,
    "thermal": _thermal,
}


def restyle(images: Images, domains: Indices) -> Images:
    styled = np.empty((*images.shape[:3], 3), np.uint8)
    for domain, style in enumerate(STYLES.values()):
        styled[domains == domain] = style(images[domains == domain] / np.float32(255)) * 255 + 0.5
    return styled

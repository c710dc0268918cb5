"""The example of the Teach page: six things, drawn as if by hand on its board."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from ccl.data.dataset import Images
from ccl.randomness import stream

# As in assets/web/stage.js, so that the example's learners know a visitor's own drawing too.
BOARD, CHALK = "#14202b", "#ffe9a8"
EXTENT, STROKE = 0.72, 0.06  # as shares of the picture's side
OVERSAMPLING, DABS = 3, 240  # a stroke is so many dabs of chalk

_turn = np.linspace(0, 2 * np.pi, 25)
_points = np.pi / 2 + 4 * np.pi / 5 * np.arange(6)
STROKES: dict[str, list[NDArray[np.complex128]]] = {
    "circle": [np.exp(1j * _turn)],
    "cross": [np.array([-1 - 1j, 1 + 1j]), np.array([1 - 1j, -1 + 1j])],
    "triangle": [np.array([-1j, 1 + 0.8j, -1 + 0.8j, -1j])],
    "square": [np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j, -1 - 1j])],
    "star": [np.exp(-1j * _points)],
    "wave": [_turn / np.pi - 1 - 0.45j * np.sin(2 * _turn)],
}


@cache
def draw(name: str, count: int, side: int) -> Images:
    """Each is a drawing of its own, with its own slant and wobble."""
    rng = stream(0, f"doodles of {name}")
    return np.stack([_drawing(STROKES[name], side, rng) for _ in range(count)])


def _drawing(strokes: list[NDArray[np.complex128]], side: int, rng: np.random.Generator) -> Images:
    turn, stretch = np.exp(1j * rng.normal(0, 0.1)), complex(*rng.normal(0, 0.07, 2))
    waves = rng.normal(0, 2, (3, 2)) @ [1, 1j]
    sways = rng.normal(0, 0.04, (3, 2)) @ [1, 1j]

    def by_hand(stroke: NDArray[np.complex128]) -> NDArray[np.complex128]:
        line = np.interp(np.linspace(0, len(stroke) - 1, DABS), np.arange(len(stroke)), stroke)
        line = line + np.sin(np.outer(line, waves).real + np.arange(3)) @ sways
        return turn * line + stretch * line.conj()

    lines = [np.stack([line.real, line.imag], 1) for line in map(by_hand, strokes)]
    low, high, size = np.concatenate(lines).min(0), np.concatenate(lines).max(0), OVERSAMPLING * side
    scale = size * EXTENT * rng.uniform(0.92, 1.05) / (high - low).max()
    board = Image.new("RGB", (size, size), BOARD)
    pen = ImageDraw.Draw(board)
    for point in (np.concatenate(lines) - (low + high) / 2) * scale + size / 2:
        pen.circle(point.tolist(), STROKE * size / 2, CHALK)
    return np.asarray(board.reduce(OVERSAMPLING))

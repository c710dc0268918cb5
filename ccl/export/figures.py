"""The figures that leave the app, as SVG text."""

import itertools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ccl.analysis.history import Matrix
from ccl.analysis.palette import method_colour, task_colour
from ccl.analysis.statistics import Paired
from ccl.export.svg import GRID, INK, LINE_HEIGHT, MARGIN, MUTED, WIDTH, Axis, Canvas, Plot, wrap

BLUES = np.array([(240, 246, 252), (107, 174, 214), (8, 48, 107)])  # at 0, 50 and 100%
HEATMAP_SIDE, HEATMAP_COLUMNS = 170, 3
MOST_NUMBERED_TASKS = 10  # beyond this, a cell is too small for its number


@dataclass(frozen=True)
class Point:
    label: str
    method: str
    x: float
    y: float
    x_std: float = 0
    y_std: float = 0
    line: str | None = None  # points that share one are joined


def heatmaps(matrices: Mapping[str, Matrix]) -> str:
    canvas = Canvas("Accuracy on each task", "Row: after training that task. Column: the task tested. Mean over seeds.")
    top, named = canvas.top + 8, list(matrices.items())
    for first in range(0, len(named), HEATMAP_COLUMNS):
        row = [
            (MARGIN + 20.0 + place * 204, *item) for place, item in enumerate(named[first : first + HEATMAP_COLUMNS])
        ]
        top = max(canvas.lines(left, top, wrap(label, HEATMAP_SIDE + 20)) for left, label, _ in row) - 6
        for left, _, matrix in row:
            _heatmap(canvas, left, top, matrix)
        top += HEATMAP_SIDE + 44
    left = WIDTH / 2 - 100
    for value in range(100):
        canvas.box(left + 2 * value, top - 10, 2.6, 10, _blue(value))
    canvas.text(left - 8, top - 1, "0%", "end", fill=MUTED)
    canvas.text(left + 208, top - 1, "100%", fill=MUTED)
    return canvas.finish(top + 6)


def _heatmap(canvas: Canvas, left: float, top: float, matrix: Matrix) -> None:
    side, numbered = HEATMAP_SIDE / len(matrix), len(matrix) <= MOST_NUMBERED_TASKS
    for row, values in enumerate(matrix):
        for column, value in enumerate(values):
            if value is None:
                continue
            x, y = left + column * side, top + row * side
            canvas.box(x, y, side - numbered, side - numbered, _blue(value))
            if numbered:
                size, ink = min(12, round(side / 2)), "white" if value > 62 else INK
                canvas.text(x + side / 2, y + side / 2 + size / 3, f"{value:.0f}", "middle", size, fill=ink)
    for task in range(0, len(matrix), math.ceil(len(matrix) / MOST_NUMBERED_TASKS)):
        middle = (task + 0.5) * side
        canvas.text(left - 5, top + middle + 3, str(task + 1), "end", 10, fill=MUTED)
        canvas.text(left + middle, top + HEATMAP_SIDE + 12, str(task + 1), "middle", 10, fill=MUTED)


def _blue(percent: float) -> str:
    return "#" + "".join(f"{round(np.interp(percent, (0, 50, 100), channel)):02X}" for channel in BLUES.T)


def scatter(title: str, x_title: str, y_title: str, points: Sequence[Point], x_ceiling: float = math.inf) -> str:
    """Percentages against something that is not negative."""
    canvas = Canvas(title, "Mean over seeds; a bar is one standard deviation to each side.")
    across = Axis.around(x_title, [p.x + side * p.x_std for p in points for side in (-1, 1)], 0, x_ceiling)
    up = Axis.around(y_title, [p.y + side * p.y_std for p in points for side in (-1, 1)], 0, 100)
    plot = Plot(canvas, across, up)
    for line in dict.fromkeys(point.line for point in points if point.line):
        for a, b in itertools.pairwise(sorted((p for p in points if p.line == line), key=lambda p: p.x)):
            canvas.line(plot.x(a.x), plot.y(a.y), plot.x(b.x), plot.y(b.y), method_colour(a.method), 1.5)

    drawn: Counter[str] = Counter()  # a method keeps its colour, so its variants differ in their markers
    legend = plot.bottom + 64
    for p in points:
        colour, x, y = method_colour(p.method), plot.x(p.x), plot.y(p.y)
        canvas.line(plot.x(p.x - p.x_std), y, plot.x(p.x + p.x_std), y, colour)
        canvas.line(x, plot.y(p.y - p.y_std), x, plot.y(p.y + p.y_std), colour)
        canvas.marker(x, y, colour, drawn[p.method])
        canvas.marker(plot.left + 6, legend - 4, colour, drawn[p.method])
        legend = canvas.lines(plot.left + 20, legend, wrap(p.label, plot.right - plot.left)) + 3
        drawn[p.method] += 1
    return canvas.finish(legend - 10)


def recency(shares: Mapping[str, Sequence[float]]) -> str:
    """`shares` holds, for each label, the probability that goes to each task's classes."""
    canvas = Canvas(
        "Recency",
        "Where the final network puts its probability, over all test images. "
        "With tasks of one size, an unbiased network gives each the same share.",
    )
    top, width = canvas.top + 8, WIDTH - 2 * MARGIN
    for label, row in shares.items():
        top, left = canvas.lines(MARGIN, top, wrap(label, width)) - 9, float(MARGIN)
        for task, share in enumerate(row):
            canvas.box(left, top, max(share * width - 1, 0), 22, task_colour(task))
            if share > 0.05:
                canvas.text(left + share * width / 2, top + 15, f"{share:.0%}", "middle", 11, "bold", fill="white")
            left += share * width
        top += 44
    tasks, columns = max(map(len, shares.values())), 8
    for task in range(tasks):
        x, y = MARGIN + task % columns * 76, top + task // columns * 18
        canvas.box(x, y - 10, 11, 11, task_colour(task))
        canvas.text(x + 16, y, f"Task {task + 1}")
    return canvas.finish(y + 6)


def paired_differences(seeds: Sequence[int], paired: Paired) -> str:
    low, high = paired.interval
    canvas = Canvas(
        f"CCL minus its RGB control: {paired.verdict}",
        f"Mean {paired.difference:+.1f} points; 95% interval {low:+.1f} to {high:+.1f}.",
    )
    row, colour = LINE_HEIGHT + 7, method_colour("ccl")
    across = Axis.around("Difference in average accuracy (points)", [0, low, high, *paired.differences])
    plot = Plot(canvas, across, None, row * (len(seeds) + 1.5), left=112)
    canvas.line(plot.x(0), plot.top, plot.x(0), plot.bottom, MUTED, 1.5)
    for place, (seed, difference) in enumerate(zip(seeds, paired.differences, strict=True)):
        y = plot.top + row * (place + 0.5)
        canvas.text(plot.left - 10, y + 4, f"Seed {seed}", "end", fill=MUTED)
        canvas.marker(plot.x(difference), y, colour)
    y = plot.bottom - row * 0.75
    canvas.line(MARGIN, y - row * 0.7, plot.right, y - row * 0.7, GRID)
    canvas.text(plot.left - 10, y + 4, "Mean, interval", "end", weight="bold")
    canvas.line(plot.x(low), y, plot.x(high), y, INK, 2.5)
    canvas.marker(plot.x(paired.difference), y, INK, kind=3)
    return canvas.finish(plot.bottom + 44)

"""Each kind of exported chart, painted on a matplotlib figure."""

import math
import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ccl.analysis.history import Matrix
from ccl.analysis.palette import task_colour
from ccl.analysis.statistics import Paired
from ccl.analysis.tables import printable
from ccl.export.drawing import GRID, INK, MUTED, WIDTH

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

LINE = 0.17  # inches for a line of text
LETTERS = 90  # that fit across a figure
HEATMAP_COLUMNS = 3
MOST_NUMBERED_TASKS = 10  # beyond this, a cell is too small for its number
MOST_VECTOR_TASKS = 25  # beyond this, a picture of the cells is far smaller than their outlines
MARKERS, DASHES = "os^Dv<>PX*", ("-", "--", ":", "-.")


@dataclass(frozen=True)
class PlotLine:
    """Points that are joined by a line. With `x_std` or `y_std`, each gets a bar to both sides."""

    label: str
    colour: str
    x: Sequence[float]
    y: Sequence[float]
    x_std: Sequence[float] | None = None
    y_std: Sequence[float] | None = None


def heatmaps(figure: "Figure", matrices: Mapping[str, Matrix]) -> None:
    # Placed in inches, because the time of an automatic layout grows faster than the number of panels.
    side, pitch, margin = 1.6, 2.1, 0.5
    titles = [wrapped(label, 28) for label in matrices]
    row_height = side + 0.55 + LINE * max(title.count("\n") + 1 for title in titles)
    rows = math.ceil(len(titles) / HEATMAP_COLUMNS)
    width, height = pitch * min(len(titles), HEATMAP_COLUMNS) + 0.2, rows * row_height + 0.55
    figure.set_size_inches(width, height)

    def panel(left: float, bottom: float, across: float, up: float) -> "Axes":
        return figure.add_axes((left / width, bottom / height, across / width, up / height))

    for place, (title, matrix) in enumerate(zip(titles, matrices.values(), strict=True)):
        row, column = divmod(place, HEATMAP_COLUMNS)
        axes = panel(margin + column * pitch, height - (row + 1) * row_height + 0.45, side, side)
        cells = _heatmap(axes, np.array(matrix, float))
        axes.set_title(title, y=1)
        axes.set(xlabel="Task tested", ylabel="After task" if column == 0 else "")
    figure.colorbar(cells, panel(margin, 0.42, side, 0.08), orientation="horizontal", label="Accuracy (%)")


def _heatmap(axes: "Axes", matrix: np.ndarray[Any, Any]) -> Any:
    count = len(matrix)
    edges, ticks = np.arange(count + 1) + 0.5, range(1, count + 1, math.ceil(count / 7))
    cells = axes.pcolormesh(edges, edges, matrix, cmap="Blues", vmin=0, vmax=100, rasterized=count > MOST_VECTOR_TASKS)
    axes.set(xticks=ticks, yticks=ticks, ylim=(edges[-1], edges[0]), frame_on=False)
    axes.tick_params(length=0)
    if count <= MOST_NUMBERED_TASKS:
        for row, column in np.argwhere(~np.isnan(matrix)):
            value = matrix[row, column]
            ink = "white" if value > 62 else INK
            axes.text(column + 1, row + 1, f"{value:.0f}", ha="center", va="center", size=min(8, 55 / count), color=ink)
    return cells


def lines(figure: "Figure", series: Sequence[PlotLine], x_title: str, y_title: str, marked: bool = True) -> "Axes":
    labels = [wrapped(one.label, LETTERS) for one in series]
    columns = max(min(LETTERS // (max(map(len, labels)) + 8), 4), 1)
    axes = new_axes(figure, 3.2 + LINE * math.ceil(sum(label.count("\n") + 1.1 for label in labels) / columns))
    drawn: Counter[str] = Counter()  # a method keeps its colour, so its variants differ in markers and dashes
    handles = []
    for one in series:
        marker = MARKERS[drawn[one.colour] % len(MARKERS)] if marked else ""
        dashes = DASHES[drawn[one.colour] % len(DASHES)] if len(one.x) > 1 else ""
        bars = axes.errorbar(one.x, one.y, one.y_std, one.x_std, marker + dashes, color=one.colour, ms=4.5, lw=1.2)
        handles.append(bars.lines[0])
        drawn[one.colour] += 1
    axes.set(xlabel=x_title, ylabel=y_title)
    axes.grid()
    figure.legend(handles, labels, loc="outside lower center", ncols=columns)
    return axes


def over_time(figure: "Figure", series: Sequence[PlotLine], y_title: str, switches: Sequence[int]) -> None:
    axes = lines(figure, series, "Training step", y_title, marked=False)
    axes.grid(axis="x", visible=False)
    axes.set_ylim(-2, 102)
    for step in switches:
        axes.axvline(step, color=MUTED, lw=0.6, ls=":")


def reliability(figure: "Figure", series: Sequence[PlotLine]) -> None:
    axes = lines(figure, series, "Confidence (%)", "Accuracy (%)")
    axes.axline((0, 0), slope=1, color=MUTED, lw=0.8, ls="--")
    axes.set(xlim=(0, 102), ylim=(0, 102))


def recency(figure: "Figure", shares: Mapping[str, Sequence[float]]) -> None:
    """`shares` holds, for each label, the probability that goes to each task's classes."""
    labels, tasks = [wrapped(label, 36) for label in shares], max(map(len, shares.values()))
    row_height = 0.13 + LINE * max(label.count("\n") + 1 for label in labels)
    axes = new_axes(figure, 0.7 + row_height * len(labels) + LINE * math.ceil(tasks / 7))
    percents = 100 * np.array([[*row, *[0] * (tasks - len(row))] for row in shares.values()])
    for task, (widths, ends) in enumerate(zip(percents.T, percents.cumsum(1).T, strict=True)):
        bars = axes.barh(range(len(labels)), widths, left=ends - widths, color=task_colour(task), edgecolor="white")
        bars.set_label(f"Task {task + 1}")
        axes.bar_label(bars, [f"{w:.0f}" if w > 5 else "" for w in widths], label_type="center", color="white")
    axes.set_yticks(range(len(labels)), labels, color=INK)
    axes.set(xlim=(0, 100), ylim=(len(labels) - 0.5, -0.5), xlabel="Share of the probability (%)")
    figure.legend(loc="outside lower center", ncols=7, handlelength=1, columnspacing=1.2)


def paired_differences(figure: "Figure", contrasts: Mapping[str, tuple[Sequence[int], Paired]], colour: str) -> None:
    """A panel for each contrast, under its title, on one axis."""
    figure.set_size_inches(WIDTH, 0.4 + sum(0.7 + 0.22 * len(seeds) for seeds, _ in contrasts.values()))
    figure.set_layout_engine("constrained")
    panels = figure.subplots(len(contrasts), sharex=True, squeeze=False)[:, 0]
    for axes, (title, (seeds, paired)) in zip(panels, contrasts.items(), strict=True):
        last = len(seeds)
        axes.axvline(0, color=MUTED)
        axes.axhline(last - 0.5, color=GRID)
        axes.plot(paired.differences, range(last), "o", color=colour)
        axes.errorbar(paired.difference, last, xerr=paired.interval[1] - paired.difference, fmt="D", color=INK, lw=2)
        axes.set_yticks(range(last + 1), [*(f"Seed {seed}" for seed in seeds), "Mean, 95% interval"], color=INK)
        axes.set(ylim=(last + 0.6, -0.6), title=title)
        axes.grid(axis="x")
    panels[-1].set_xlabel("Difference in accuracy (points)")


def new_axes(figure: "Figure", height: float) -> "Axes":
    figure.set_size_inches(WIDTH, height)
    figure.set_layout_engine("constrained")
    return figure.add_subplot()


def wrapped(label: str, letters: int) -> str:
    return textwrap.fill(printable(label), letters)

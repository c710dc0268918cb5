"""The Shape lab's pictures and charts, as figures for a paper."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ccl.analysis.palette import task_colour
from ccl.analysis.statistics import Spread
from ccl.data.cue_conflict import CREDIT
from ccl.data.dataset import Images, Indices
from ccl.data.scenario import Scenario
from ccl.export import plots
from ccl.export.drawing import GRID, INK, MUTED, WIDTH, Drawing
from ccl.export.plots import LINE, MARKERS, PlotLine, new_axes, wrapped
from ccl.inspection import reliance as suppression
from ccl.inspection.cues import ColourTest
from ccl.inspection.feature_map import FeatureMap
from ccl.inspection.layers import Diagnosis
from ccl.inspection.reliance import VIEWS, Reliance
from ccl.inspection.shape_bias import PEOPLE, ShapeBias, percent
from ccl.training.evaluation import spread_rows
from ccl.vision.suppression import CUES

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.figure import Figure

Picture = tuple[Images, str]  # with its caption
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288", "#999933")
VIEW_TITLES = dict(zip(VIEWS, ["As it is", *(f"Without {cue}" for cue in CUES)], strict=True))
GALLERY, MOST_NAMED = 8, 40


def pictures(title: str, note: str, rows: Mapping[str, Sequence[Picture]]) -> Drawing:
    """Rows of pictures, each under its heading. They are embedded with their own pixels."""

    def paint(figure: "Figure") -> None:
        columns = max(*map(len, rows.values()), 1)
        pitch = min(WIDTH / columns, 3.2)
        letters, top, places = max(int(pitch * 17), 8), 0.05, []
        for heading, row in rows.items():
            top += LINE * 1.2 * bool(heading)
            captions = ["\n".join(wrapped(line, letters) for line in text.splitlines()) for _, text in row]
            tall = 0.94 * pitch * min(max((image.shape[0] / image.shape[1] for image, _ in row), default=0), 2)
            places.append((top, tall, captions))
            top += tall + 0.1 + 0.13 * max((len(text.splitlines()) for text in captions), default=0)
        width = max(pitch * columns, 3.2)
        figure.set_size_inches(width, top)
        for (heading, row), (above, tall, captions) in zip(rows.items(), places, strict=True):
            figure.text(0.03 * pitch / width, 1 - (above - 0.05) / top, wrapped(heading, 200), weight="bold")
            for column, ((image, _), text) in enumerate(zip(row, captions, strict=True)):
                box = (column + 0.03) * pitch / width, 1 - (above + tall) / top, 0.94 * pitch / width, tall / top
                axes = figure.add_axes(box)
                axes.imshow(image, cmap="gray", vmin=0, vmax=255, interpolation="none")
                axes.annotate(text, (0, 0), (0, -2), "axes fraction", "offset points", va="top", size=7)
                axes.set_axis_off()

    return Drawing(title, note, paint)


def shape_bias(results: Sequence[ShapeBias]) -> Drawing:
    names = sorted({name for result in results if result is not PEOPLE for name in result.by_class} or PEOPLE.by_class)

    def paint(figure: "Figure") -> None:
        labels = [
            f"{_with_classes(result)}, {result.counts.conflicts:,} trials{', no better than luck' * result.is_guessing}"
            for result in results
        ]
        axes = new_axes(figure, 0.7 + (len(names) + 1) * max(0.2, 0.06 * len(results)) + _legend_height(labels))
        handles = []
        for place, (result, colour) in enumerate(zip(results, _colours(results), strict=True)):
            shift = 0.75 * ((place + 0.5) / len(results) - 0.5)
            rows = enumerate([result.counts, *map(result.by_class.get, names)])
            known = [(row + shift, one.shape_bias, *one.interval) for row, one in rows if one and one.interval]
            y, x, low, high = np.array(known, float).reshape(-1, 4).T
            axes.hlines(y, low, high, colour, lw=0.8)
            handles += axes.plot(x, y, MARKERS[place % len(MARKERS)], color=colour, ms=4, clip_on=False)
        for row in range(0, len(names) + 1, 2):
            axes.axhspan(row - 0.5, row + 0.5, color=GRID, alpha=0.9 if row == 0 else 0.35, lw=0, zorder=0)
        axes.set_yticks(range(len(names) + 1), ["All classes", *(wrapped(name, 30) for name in names)], color=INK)
        axes.set(xlim=(0, 100), ylim=(len(names) + 0.5, -0.5), xlabel="Shape bias (%): 0 is all texture, 100 all shape")
        axes.axvline(50, color=MUTED, lw=0.6, ls=":")
        _legend(figure, handles, labels)

    note = "Of the answers that follow either cue, the share that follow shape, by the shape's class. A line is a 95% "
    return Drawing("Shape against texture", f"{note}interval. Method and people's answers: {CREDIT}.", paint)


def outlines(results: Sequence[ShapeBias]) -> Drawing | None:
    if not any(result.edges[1] or result.silhouettes[1] for result in results if result is not PEOPLE):
        return None
    scores = {_with_classes(result): [percent(*result.edges), percent(*result.silhouettes)] for result in results}
    note = "Accuracy on pictures with shape alone, of the classes that each model knows."
    return _bars("Edges and silhouettes", note, scores, ["Edge drawings", "Silhouettes"], "Accuracy (%)")


def reliance(lines: Mapping[str, Sequence[Sequence[Reliance]]]) -> Drawing:
    """For each line's label, one network's results in each seed."""

    def paint(figure: "Figure") -> None:
        from matplotlib.ticker import MaxNLocator

        figure.set_size_inches(WIDTH, 2.5 + _legend_height(list(lines)))
        figure.set_layout_engine("constrained")
        panels = figure.subplots(1, len(VIEWS), sharey=True, sharex=True)
        for axes, (view, title) in zip(panels, VIEW_TITLES.items(), strict=True):
            handles = []
            for place, seeds in enumerate(lines.values()):
                found = [one for seed in seeds for one in seed]
                tasks = sorted({one.task for one in found})
                spreads = [Spread.of(one.accuracy[view] for one in found if one.task == task) for task in tasks]
                style = {"color": COLOURS[place % len(COLOURS)], "marker": MARKERS[place % len(MARKERS)]}
                means, stds = [one.mean for one in spreads], [one.std or 0 for one in spreads]
                handles.append(axes.errorbar([task + 1 for task in tasks], means, stds, ms=3.5, lw=1.1, **style)[0])
            axes.set(title=title, xlabel="After task", ylim=(0, 102))
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
            axes.grid(axis="y")
        panels[0].set_ylabel("Accuracy on the tasks so far (%)")
        _legend(figure, handles, list(lines))

    note = "A line that falls below its place in the first panel relies on the cue. One that rises was misled by it."
    spread = " Mean over seeds; a bar is one standard deviation." * any(len(seeds) > 1 for seeds in lines.values())
    return Drawing("Reliance on shape, texture and colour", note + spread, paint)


def suppressed(scenario: Scenario) -> Drawing:
    rows = {VIEW_TITLES[view]: [(one, "") for one in shown] for view, shown in suppression.examples(scenario).items()}
    note = "Shuffled patches remove shape, an edge-preserving blur removes texture, and grey removes colour."
    return pictures("Test images without each cue", note, rows)


def colour_test(found: ColourTest, titles: Mapping[str, str]) -> Drawing:
    shares = {title: [100 * share for share in found.shares(network)] for network, title in titles.items()}
    note = f"{len(found.colour_labels):,} test images, each in the colours of another class that has been learned."
    return _bars("Shape against colour", note, shares, ["Follows shape", "Follows colour"], "Share of answers (%)")


def recoloured(found: ColourTest, names: Sequence[str]) -> list[Picture]:
    images, labels = found.answers.images, found.answers.labels
    rows = spread_rows(len(images), GALLERY)
    return [(images[row], f"Shape: {names[labels[row]]}\nColour: {names[found.colour_labels[row]]}") for row in rows]


def gains(by_class: Mapping[str, float], second: str) -> Drawing:
    ranked = dict(sorted(by_class.items(), key=lambda item: -item[1]))

    def paint(figure: "Figure") -> None:
        axes = new_axes(figure, 0.7 + LINE * min(len(ranked), MOST_NAMED))
        axes.barh(range(len(ranked)), list(ranked.values()), color=[COLOURS[gain < 0] for gain in ranked.values()])
        named = [wrapped(name, 40) for name in ranked] if len(ranked) <= MOST_NAMED else []
        axes.set_yticks(range(len(named)), named, color=INK)
        axes.set(ylim=(len(ranked) - 0.5, -0.5), xlabel=f"{second} minus working model, in accuracy (points)")
        axes.axvline(0, color=MUTED)

    return Drawing(f"{second} against the working model", "For each class, in one run.", paint)


def feature_map(found: FeatureMap, after: int, names: Sequence[str]) -> Drawing:
    def paint(figure: "Figure") -> None:
        axes, handles, labels = new_axes(figure, 4.5), [], []
        for task in np.unique(found.tasks[found.tasks <= after]).tolist():
            for place, label in enumerate(np.unique(found.labels[found.tasks == task])):
                x, y = found.places[after][(found.tasks == task) & (found.labels == label)].T
                handles += axes.plot(x, y, MARKERS[place % len(MARKERS)], color=task_colour(task), ms=3, alpha=0.8)
                labels.append(f"{task + 1}: {names[label]}")
        axes.update_datalim(np.concatenate(list(found.places.values())))
        axes.set(xticks=[], yticks=[])
        if len(labels) <= MOST_NAMED:
            _legend(figure, handles, labels)

    return Drawing(f"Features after task {after + 1}", "The axes are the same after every task.", paint)


def layers(found: Diagnosis, then: int, now: int) -> Drawing:
    x = range(len(found.layers))
    series = [
        PlotLine(f"Probe after task {then + 1}", MUTED, x, [layer.probe_then for layer in found.layers]),
        PlotLine(f"Probe after task {now + 1}", COLOURS[0], x, [layer.probe_now for layer in found.layers]),
        PlotLine("Similarity (CKA) × 100", COLOURS[2], x, [100 * layer.similarity for layer in found.layers]),
        PlotLine("Its own answers", COLOURS[1], [len(x)], [found.own_accuracy]),
    ]

    def paint(figure: "Figure") -> None:
        axes = plots.lines(figure, series, "", f"Accuracy on task {then + 1} (%)")
        axes.set_xticks(range(len(x) + 1), [*(layer.name for layer in found.layers), "own head"], rotation=30)

    return Drawing("Forgetting, layer by layer", found.reading(), paint)


def confusion(counts: Indices, names: Sequence[str]) -> Drawing:
    def paint(figure: "Figure") -> None:
        axes, named = new_axes(figure, 5.5), [wrapped(name, 30) for name in names if len(names) <= MOST_NAMED]
        shares = 100 * counts / np.maximum(counts.sum(1, keepdims=True), 1)
        figure.colorbar(axes.imshow(shares, "Blues", vmin=0, vmax=100, interpolation="none"), label="Share (%)")
        axes.set_xticks(range(len(named)), named, rotation=90, color=INK)
        axes.set_yticks(range(len(named)), named, color=INK)
        axes.set(xlabel="Answer", ylabel="True class")

    return Drawing("Confusion", "Each row shows what the images of one class were taken for.", paint)


def _bars(
    title: str, note: str, values: Mapping[str, Sequence[float | None]], kinds: Sequence[str], axis: str
) -> Drawing:
    def paint(figure: "Figure") -> None:
        axes, thickness = new_axes(figure, 0.9 + 0.42 * len(values)), 0.8 / len(kinds)
        for place, (kind, column) in enumerate(zip(kinds, zip(*values.values(), strict=True), strict=True)):
            y = np.arange(len(values)) - 0.4 + (place + 0.5) * thickness
            bars = axes.barh(y, [value or 0 for value in column], thickness, color=COLOURS[place], label=kind)
            axes.bar_label(bars, ["n/a" if value is None else f"{value:.0f}" for value in column], padding=2)
        axes.set_yticks(range(len(values)), [wrapped(name, 32) for name in values], color=INK)
        axes.set(xlim=(0, 105), ylim=(len(values) - 0.5, -0.5), xlabel=axis)
        figure.legend(loc="outside lower center", ncols=len(kinds))

    return Drawing(title, note, paint)


def _with_classes(result: ShapeBias) -> str:
    """A choice among few classes is easier, and a figure leaves without the table that says so."""
    return f"{result.model}, {len(result.classes)} classes"


def _colours(results: Sequence[ShapeBias]) -> list[str]:
    return [INK if result is PEOPLE else COLOURS[place % len(COLOURS)] for place, result in enumerate(results)]


def _legend_columns(labels: Sequence[str]) -> int:
    return max(min(plots.LETTERS // (max(map(len, labels)) + 8), 4), 1)


def _legend_height(labels: Sequence[str]) -> float:
    return LINE * 1.1 * math.ceil(len(labels) / _legend_columns(labels))


def _legend(figure: "Figure", handles: Sequence["Artist"], labels: Sequence[str]) -> None:
    texts = [wrapped(label, plots.LETTERS) for label in labels]
    figure.legend(handles, texts, loc="outside lower center", ncols=_legend_columns(labels))

"""The figures that a report on pooled runs has, by the names of their files."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ccl.analysis.palette import method_colour
from ccl.analysis.summary import METRICS
from ccl.export import plots
from ccl.export.drawing import Drawing
from ccl.export.plots import PlotLine
from ccl.research import curves
from ccl.research.compare import Group, headline_of
from ccl.research.study import Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BARS = "Mean over seeds; a bar is one standard deviation to each side."


def figures(groups: Sequence[Group], study: Study | None = None) -> dict[str, Drawing]:
    """A figure that has nothing to show for these runs is left out."""
    lead = headline_of(groups)
    accuracy = f"{METRICS[lead].title} (%)"
    drawings = {
        "paired-differences": _paired_differences(study) if study else None,
        "heatmaps": _heatmaps(groups),
        "plasticity-stability": _lines(
            "Plasticity and stability",
            _points(groups, "stability", "plasticity"),
            "Stability: earlier tasks at the end (%)",
            "Plasticity: tasks when new (%)",
        ),
        "recency": _recency(groups),
        "accuracy-buffer": _lines("Accuracy against buffer size", _by_buffer(groups, lead), "Stored images", accuracy),
        "accuracy-compute": _lines(
            "Accuracy against compute",
            _points(groups, "flops", lead, unit=1e9),
            "Floating-point operations in training (billions)",
            accuracy,
        ),
        "stability-gap": _over_time(
            groups, "The stability gap", curves.DIP, curves.first_task, "Accuracy on task 1 (%)"
        ),
        "anytime": _over_time(
            groups, "Accuracy at any time", curves.ANYTIME, curves.all_so_far, "Accuracy on all tasks so far (%)"
        ),
        "reliability": _reliability(groups),
    }
    return {name: drawing for name, drawing in drawings.items() if drawing}


def _paired_differences(study: Study) -> Drawing:
    contrasts = {f"CCL minus {one.title.rstrip(',')}": (one.seeds, one.paired) for one in study.contrasts}
    return Drawing(
        f"CCL against the arms without shape: {study.verdict}",
        f"CCL differs {', and '.join(one.words() for one in study.contrasts)}.",
        lambda figure: plots.paired_differences(figure, contrasts, method_colour("ccl")),
    )


def _heatmaps(groups: Sequence[Group]) -> Drawing | None:
    if not groups:
        return None
    return Drawing(
        "Accuracy on each task",
        "Row: after training that task. Column: the task tested. Mean over seeds.",
        lambda figure: plots.heatmaps(figure, {group.label: group.accuracy for group in groups}),
    )


def _recency(groups: Sequence[Group]) -> Drawing | None:
    shares = {group.label: share for group in groups if (share := group.task_probabilities)}
    note = (
        "Where the final network puts its probability, over all test images. "
        "With tasks of one size, an unbiased network gives each the same share."
    )
    return Drawing("Recency", note, lambda figure: plots.recency(figure, shares)) if shares else None


def _over_time(groups: Sequence[Group], title: str, note: str, curve: curves.Of, y_title: str) -> Drawing | None:
    series, switches = _curves(groups, curve), curves.switches(groups)
    return Drawing(title, note, lambda figure: plots.over_time(figure, series, y_title, switches)) if series else None


def _reliability(groups: Sequence[Group]) -> Drawing | None:
    series = _curves(groups, curves.reliability)
    return Drawing("Reliability", curves.RELIABILITY, lambda fig: plots.reliability(fig, series)) if series else None


def _curves(groups: Sequence[Group], curve: curves.Of) -> list[PlotLine]:
    series = (PlotLine(group.label, _colour(group), *curve(group)) for group in groups)
    return [one for one in series if one.x]


def _lines(title: str, series: Sequence[PlotLine], x_title: str, y_title: str) -> Drawing | None:
    def paint(figure: "Figure") -> None:
        plots.lines(figure, series, x_title, y_title)

    return Drawing(title, BARS, paint) if series else None


def _points(groups: Sequence[Group], x: str, y: str, unit: float = 1) -> list[PlotLine]:
    return [
        PlotLine(
            group.label, _colour(group), [across.mean / unit], [up.mean], [(across.std or 0) / unit], [up.std or 0]
        )
        for group, across, up in ((group, group.spread(x), group.spread(y)) for group in groups)
        if across.mean is not None and up.mean is not None
    ]


def _by_buffer(groups: Sequence[Group], metric: str) -> list[PlotLine]:
    """A line joins the groups that differ only in their buffer."""
    if not any(group.config.buffer_size for group in groups):
        return []
    lines: dict[str, list[Group]] = {}
    for group in sorted(groups, key=lambda group: group.config.buffer_size):
        lines.setdefault(group.identity("buffer_size"), []).append(group)
    series = []
    for line in lines.values():
        sizes, spreads = [g.config.buffer_size for g in line], [g.spread(metric) for g in line]
        means, stds = [spread.mean or 0 for spread in spreads], [spread.std or 0 for spread in spreads]
        series.append(PlotLine(line[0].label_without("buffer_size"), _colour(line[0]), sizes, means, y_std=stds))
    return series


def _colour(group: Group) -> str:
    return method_colour(group.method)

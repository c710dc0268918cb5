"""The views that a step may name. Each draws all of the step's runs, and fits a projector."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from html import escape, unescape

import numpy as np

from app import method_table, sheet
from app.charts import comparison, lessons, training
from app.charts.plot import plot
from app.course import conflict, special, stored
from app.course.frame import Frame, StepView
from app.pictures import picture
from app.text import sentence
from app.watch import measurements, mechanism
from app.watch.moment import Moment, headline, side_by_side
from ccl.analysis.palette import task_colour
from ccl.analysis.summary import METRICS, PERCENT
from ccl.data.scenario import TITLES
from ccl.errors import UserError
from ccl.teaching import exhibits, readings

TWO_ROWS_HEIGHT = 150  # of a figure, where the runs stand in more than one row
COSTS = {"memory": "Memory", "flops": "Compute"}


def _figures(parts: Sequence[sheet.Part]) -> Iterator[sheet.Part]:
    for part in parts:
        if "figure" in part:
            yield part["figure"]
        for column in part.get("columns", ()):
            yield from _figures(column)


def _in_columns(
    draw: Callable[[Sequence[Moment]], None], height: int | None = None, needs: stored.Extra | None = None
) -> StepView:
    """A view with a column for each run, as on Train."""

    def fitted(frame: Frame) -> None:
        parts = sheet.record(lambda: draw(frame.moments))
        most = TWO_ROWS_HEIGHT if len(frame.moments) > 3 else height if len(frame.moments) > 1 else None
        if most:
            for figure in _figures(parts):
                figure["layout"]["height"] = min(figure["layout"]["height"], most)
        for part in parts:
            sheet.add(part)
        if frame.variant.block.caption:
            sheet.caption(frame.variant.block.caption)

    return StepView(fitted, needs=needs)


def _curves(moment: Moment, height: int = training.HEIGHT) -> None:
    plot(training.curves(moment.run.manifest, moment.history, height), f"curves-{moment.key}", measurements.CURVES)


def _all_curves(moments: Sequence[Moment]) -> None:
    sentence(measurements.CURVES)
    for moment in side_by_side(moments):
        _curves(moment, TWO_ROWS_HEIGHT if len(moments) > 3 else training.HEIGHT)


def _recency(moments: Sequence[Moment]) -> None:
    """Three runs leave little width for the share under each bar."""
    for part in sheet.record(lambda: measurements.recency(moments)):
        for figure in _figures([part]) if len(moments) > 2 else ():
            figure["layout"]["xaxis"]["tickfont"] = {"size": 12}
        sheet.add(part)


def _mechanisms(moments: Sequence[Moment]) -> None:
    """A run shows its curves until its first report. Words that all the columns would repeat are said once."""
    drawn = {m.key: sheet.record(partial(mechanism.draw, m)) for m in moments if m.history.mechanisms}
    if len(drawn) > 1:
        openings = [parts[0].get("html", "") for parts in drawn.values()]
        for words in (escape(mechanism.ANGLES), re.sub("<.*?>", "", openings[0])):
            if words and all(words in opening for opening in openings):
                sentence(unescape(words))
                for parts in drawn.values():
                    parts[0]["html"] = parts[0]["html"].replace(words, "")
                break
    for moment in side_by_side(moments):
        if moment.key not in drawn:
            _curves(moment)
        for part in drawn.get(moment.key, ()):
            if len(drawn) == 1 or 'class="caption"' not in part.get("html", ""):
                sheet.add(part)


def _buffers(moments: Sequence[Moment]) -> None:
    sentence("The accuracy on each task and, below it, the buffer after the last task that has ended.")
    for moment in side_by_side(moments):
        _curves(moment, training.SMALL)
        if moment.history.results and (exhibit := exhibits.after(moment.run, max(moment.history.results))):
            rows = []
            for task, count in enumerate(exhibit["counts"].tolist()):
                images = list(exhibit["images"][exhibit["tasks"] == task])
                strip = picture(np.hstack(images), f"Stored images of task {task + 1}") if images else ""
                rows.append(f'<div style="--task:{task_colour(task)}"><b>{count}</b>{strip}</div>')
            sheet.html(f'<div class="kept">{"".join(rows)}</div>')


def _bars(frame: Frame) -> None:
    """The last figure is what the question is about."""
    frame.say_origin()
    figures = frame.figures or ["average_accuracy"]
    for place, (column, figure) in enumerate(zip(sheet.columns(len(figures)), figures, strict=True), 1):
        rows = [(m.title, m.run.config.method, frame.value(m, figure, place == len(figures))) for m in frame.moments]
        percent = figure in METRICS and METRICS[figure].pattern == PERCENT
        title = readings.TITLES[figure].lower() + " (%)" * percent
        with column:
            plot(lessons.bars(rows, title, percent), f"bars-{place}", f"Each run's {title}.")


def _cost(frame: Frame, moment: Moment, figure: str) -> float | None:
    """As a multiple of the first run's."""
    value, unit = frame.value(moment, figure, hidden=True), frame.value(frame.moments[0], figure)
    return value / unit if value is not None and unit else None


def _table(frame: Frame) -> None:
    """Methods by scenario. A method's costs are those in the hardest scenario that it has."""
    cells = {(moment.run.config.method, moment.run.config.scenario): moment for moment in frame.moments}
    if len(cells) < len(frame.moments):
        raise UserError("A table has one run for each method and scenario. For other runs, take the view bars.")
    kinds = sorted({kind for _, kind in cells}, key=[*method_table.SCENARIOS, *TITLES].index)
    asked = None if frame.figures else frame.moments[0].run.config.scenario
    methods = {name: moment.run.config.method_type for (name, _), moment in cells.items()}

    def row(name: str) -> Iterator[str]:
        for kind in kinds:
            if (moment := cells.get((name, kind))) is None:
                yield "<td></td>" if kind in methods[name].scenarios else method_table.unserved(methods[name])
            elif (value := frame.value(moment, "average_accuracy", kind == asked)) is None:
                yield "<td>?</td>"
            else:
                yield method_table.shaded(value)
        hardest = [cells[name, kind] for kind in kinds if (name, kind) in cells][-1]
        for cost in (_cost(frame, hardest, figure) for figure in frame.figures):
            yield "<td>?</td>" if cost is None else f"<td>{cost:.1f}</td>"

    frame.say_origin()
    headers = [TITLES[kind].removesuffix("-IL" if frame.figures else "") for kind in kinds]
    headers += [COSTS.get(figure, readings.TITLES[figure]) for figure in frame.figures]
    rows = {method: list(row(method.name)) for method in method_table.by_family(methods.values())}
    method_table.in_blocks(headers, rows, blocks=2)


def _scatter(frame: Frame) -> None:
    [figure] = frame.figures or ["memory"]
    if any(frame.value(moment, figure) == 0 for moment in frame.moments):
        raise UserError(f"A run's {figure} is 0, which this view's logarithmic axis cannot show. Take the view bars.")
    twice = len({moment.run.config.method for moment in frame.moments}) < len(frame.moments)
    points = [
        comparison.Point(m.run.config.method_type, cost, frame.value(m, "average_accuracy") or 0, m.title * twice)
        for m in frame.moments
        if (cost := _cost(frame, m, figure))
    ]
    frame.say_origin()
    name, unit = COSTS.get(figure, readings.TITLES[figure]).lower(), training.short(frame.moments[0].title)
    title = f"{name}, as a multiple of {unit}'s"
    sheet.caption(words := "The best is at the top left.")
    plot(comparison.against(points, title), "scatter", words)


def _growth(frame: Frame) -> None:
    [figure] = frame.figures or ["parameters"]
    if figure not in ("parameters", "flops", "stored_bytes"):
        raise UserError("The view growth shows parameters, flops or stored_bytes.")
    words = "What each method needs, after the tasks so far."
    sentence(words)
    headline(frame.moments[-1])
    rows = [
        (m.title, m.run.config.method, dict(ended[max(ended)])[figure] if (ended := m.history.results) else None)
        for m in frame.moments
    ]
    plot(lessons.bars(rows, readings.TITLES[figure].lower(), percent=False), "growth", words)  # type: ignore[arg-type]


VIEWS = {
    "curves": _in_columns(_all_curves),
    "heatmap": _in_columns(measurements.heatmaps),
    "recency": _in_columns(_recency),
    "losses": _in_columns(measurements.losses),
    "mechanism": _in_columns(_mechanisms, height=235),
    "buffer": _in_columns(_buffers, needs=stored.BUFFER),
    "bars": StepView(_bars, timeline=False, figures=3),
    "table": StepView(_table, timeline=False, figures=2),
    "scatter": StepView(_scatter, timeline=False, figures=1),
    "growth": StepView(_growth, figures=1),
    "diagram": StepView(special.architecture, needs=stored.INSIDES),
    "published": StepView(special.published_bars, timeline=False, published=True),
    "shortcut": StepView(special.shortcut, timeline=False),
    "conflict": StepView(conflict.draw, timeline=False, needs_runs=False),
    "worked": StepView(special.worked_metrics, timeline=False, editor=special.edit_cells),
    "dip": StepView(special.dip, timeline=False),
    "compass": StepView(special.compasses, timeline=False),
}

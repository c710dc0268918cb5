"""The four main views on one screen. Each heading opens its full view."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from html import escape

from app import sheet
from app.charts import training
from app.charts.plot import plot
from app.live import feeds
from app.text import notice
from app.watch import images, measurements
from app.watch.moment import Moment, side_by_side
from ccl.errors import UserError
from ccl.vision.corruptions import CORRUPTIONS

PRIVATE = "This view shows the dataset's images, and those are not shared with you."
HEATMAP_HEIGHT, RECENCY_HEIGHT = 172, 108


def draw(moments: Sequence[Moment], corruption: str, severity: int) -> None:
    """One or two runs have the images beside them. More get the whole width, with the images below."""
    if len(moments) <= 2:
        charts, pictures = sheet.columns([max(len(moments), 1.5), 2.4])
        with charts:
            measured(moments)
        with pictures:
            feeds.apart(lambda: _asked(moments, corruption, severity, beside=False))
    else:
        measured(moments)
        feeds.apart(lambda: _asked(moments, corruption, severity, beside=True))


def measured(moments: Sequence[Moment]) -> None:
    """The half that comes from the runs' events, and shows no images."""
    for moment in side_by_side(moments, most=4):
        _heading("heatmap", "Heatmap", "accuracy (%)")
        measurements.heatmap(moment, height=HEATMAP_HEIGHT)
        if moment.run.config.scenario == "class":
            _heading("recency", "Recency", "confidence by task")
            measurements.shares(moment, RECENCY_HEIGHT)
        else:  # the tasks do not compete for the answer
            _heading("curves", "Curves", "accuracy over time")
            figure = training.curves(moment.run.manifest, moment.history, RECENCY_HEIGHT)
            plot(figure, f"curves-{moment.key}", measurements.CURVES)


def _asked(moments: Sequence[Moment], corruption: str, severity: int, beside: bool) -> None:
    damage = f"{CORRUPTIONS[corruption].title.lower()}, severity {severity}"
    panels = [("shape", images.shape_title([moment.run for moment in moments]), "what each network answers", "", 0)]
    panels += [("corruption", "Corruption", damage, corruption, severity)]
    columns: Sequence[AbstractContextManager[object]] = sheet.columns(2) if beside else [nullcontext()] * 2
    for column, (view, title, words, name, level) in zip(columns, panels, strict=True):
        with column:
            try:
                table, steps = images.ask(moments, images.answers, name, level, True)
            except UserError as error:  # the charts need no images, so they stay
                return notice(str(error))
            _heading(view, title, words, f"Weights: {steps}")
            sheet.html(table) if table else notice(images.NO_WEIGHTS)


def _heading(view: str, title: str, words: str, hint: str = "") -> None:
    sheet.html(
        f'<button type="button" class="panel" data-view="{view}" title="{escape(hint)}">'
        f"<b>{title}</b> <span>{escape(words)}</span></button>"
    )

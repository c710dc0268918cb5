"""Runs side by side, pooled over their seeds."""

from collections.abc import Iterator, Sequence

import streamlit as st

from app.charts import research, training
from app.charts.plot import plot
from app.charts.research import Series
from app.page_state import PageState
from app.text import counted, notice, sentence
from app.watch import measurements
from app.workbench import paper_table
from ccl.analysis.summary import METRICS
from ccl.research import curves
from ccl.research.compare import Group, headline_of
from ccl.settings import published

COLUMNS = 3
BARS = "A bar is one standard deviation over seeds."


def summary(groups: Sequence[Group], state: PageState) -> None:
    paper_table.show(groups, state)
    if _shows_published(groups, state):
        for words in dict.fromkeys(figure.sentence() for group in groups for figure in published.beside(group.config)):
            notice(words)


def heatmaps(groups: Sequence[Group], state: PageState) -> None:
    sentence(f"{measurements.HEATMAP} All share one scale, from 0 to 100, and are means over seeds.")
    for place, group in _in_columns(groups):
        figure = training.heatmap(group.accuracy, group.runs[0].manifest.task_names, height=270)
        plot(figure, f"heatmap-{place}", measurements.HEATMAP)


def recency(groups: Sequence[Group], state: PageState) -> None:
    sentence(measurements.RECENCY)
    for place, group in _in_columns(groups):
        if shares := group.task_probabilities:
            plot(training.recency(shares, len(shares), height=250), f"recency-{place}", measurements.RECENCY)
        elif group.config.scenario == "class":
            notice("The shares are taken over the test images of all tasks, and some of those are gone.")
        else:
            notice("Recency bias is a Class-IL measure.")


def trade_off(groups: Sequence[Group], state: PageState) -> None:
    words = f"Up is learning new tasks well, and right is keeping old ones. The best corner is top right. {BARS}"
    _scatter(_points(groups, "stability", "plasticity"), words, "stability (%)", "plasticity (%)")


def compute(groups: Sequence[Group], state: PageState) -> None:
    words = f"What each method's accuracy costs in arithmetic. The best corner is top left. {BARS}"
    lead = headline_of(groups)
    _scatter(_points(groups, "flops", lead), words, "floating-point operations in training", _axis(lead))


def buffer(groups: Sequence[Group], state: PageState) -> None:
    lines: dict[str, list[Group]] = {}
    for group in sorted(groups, key=lambda group: group.config.buffer_size):
        lines.setdefault(group.identity("buffer_size"), []).append(group)
    series, lead = [], headline_of(groups)
    for line in lines.values():
        spreads = [group.spread(lead) for group in line]
        sizes, means = [group.config.buffer_size for group in line], [spread.mean or 0 for spread in spreads]
        series.append(
            Series(line[0].label_without("buffer_size"), line[0].method, sizes, means, [s.std for s in spreads])
        )
    if _shows_published(groups, state):
        figures = {figure: group.method for group in groups for figure in published.beside(group.config)[:1]}
        for figure, method in figures.items():
            label = f"{figure.method}, published{', other protocol' * (not figure.comparable)}"
            series.append(Series(label, method, [figure.buffer], [figure.mean], [figure.std], published=True))
        st.caption("Hollow markers are published: " + "; ".join(dict.fromkeys(figure.source for figure in figures)))
    words = f"A line joins runs that differ only in their buffer. {BARS}"
    _scatter(series, words, "stored images", _axis(lead))


def during_training(groups: Sequence[Group], state: PageState) -> None:
    charts = {
        "dip": (curves.first_task, curves.DIP, "accuracy on task 1 (%)"),
        "anytime": (curves.all_so_far, curves.ANYTIME, "accuracy on all tasks so far (%)"),
    }
    for name, (curve, words, y_title) in charts.items():
        sentence(words)
        plot(research.over_time(_curves(groups, curve), y_title, curves.switches(groups)), name, words)


def calibration(groups: Sequence[Group], state: PageState) -> None:
    sentence(curves.RELIABILITY)
    plot(research.reliability(_curves(groups, curves.reliability)), "reliability", curves.RELIABILITY)


def views(groups: Sequence[Group]) -> dict[str, str]:
    """The titles of those that these runs have measurements for."""
    measured = {
        "during": any(group.histories[0].evaluations for group in groups),
        "calibration": any(group.reliability for group in groups),
    }
    return {name: title for name, (title, _) in VIEWS.items() if measured.get(name, True)}


def _curves(groups: Sequence[Group], curve: curves.Of) -> list[Series]:
    series = (Series(group.label, group.method, *curve(group)) for group in groups)
    return [one for one in series if one.x]


def _axis(metric: str) -> str:
    return f"{METRICS[metric].title.lower()} (%)"


def _shows_published(groups: Sequence[Group], state: PageState) -> bool:
    there_are_some = any(published.beside(group.config) for group in groups)
    return there_are_some and state.switch("Published figures", "published", True)


def _points(groups: Sequence[Group], x: str, y: str) -> list[Series]:
    return [
        Series(group.label, group.method, [across.mean], [up.mean], [up.std])
        for group, across, up in ((group, group.spread(x), group.spread(y)) for group in groups)
        if across.mean is not None and up.mean is not None
    ]


def _scatter(series: Sequence[Series], words: str, x_title: str, y_title: str) -> None:
    if not series:
        return notice("This is undefined for the chosen runs.")
    sentence(words)
    plot(research.lines(series, x_title, y_title, {"rangemode": "tozero"}), "scatter", words)


def _in_columns(groups: Sequence[Group]) -> Iterator[tuple[int, Group]]:
    lead = headline_of(groups)
    for first in range(0, len(groups), COLUMNS):
        for column, place in zip(st.columns(COLUMNS, gap="medium"), range(first, len(groups)), strict=False):
            with column:
                group = groups[place]
                score = group.spread(lead).show()
                score = "no figure over all tasks" if score == "n/a" else f"{score}%"
                sentence(f"{group.label}: {score}, {counted(len(group.runs), 'run')}", strong=True)
                yield place, group


VIEWS = {
    "table": ("Table", summary),
    "heatmaps": ("Heatmaps", heatmaps),
    "trade-off": ("Plasticity and stability", trade_off),
    "recency": ("Recency", recency),
    "buffer": ("Buffer", buffer),
    "compute": ("Compute", compute),
    "during": ("During training", during_training),
    "calibration": ("Calibration", calibration),
}

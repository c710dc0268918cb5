"""Runs side by side, pooled over their seeds."""

from collections.abc import Iterator, Sequence

import streamlit as st

from app.charts import research, training
from app.charts.plot import plot
from app.charts.research import Series
from app.memory import Memory
from app.text import counted, notice, sentence, table
from app.watch import measurements
from ccl.analysis.summary import METRICS
from ccl.export import report
from ccl.research.compare import Group
from ccl.settings import published

COLUMNS = 3
BARS = "A bar is one standard deviation over seeds."
ACCURACY = "average accuracy (%)"


def summary(groups: Sequence[Group], memory: Memory) -> None:
    found = report.summary(groups)
    sentence(f"{found.caption} Runs pool only if they differ in nothing but the seed; other differences are named.")
    table(list(found.headers), found.texts())
    st.caption(" ".join(f"**{METRICS[key].title}:** {METRICS[key].meaning}" for key in report.HEADLINE_METRICS))
    if _shows_published(groups, memory):
        for words in dict.fromkeys(figure.sentence() for group in groups for figure in published.beside(group.config)):
            notice(words)


def heatmaps(groups: Sequence[Group], memory: Memory) -> None:
    sentence(f"{measurements.HEATMAP} All share one scale, from 0 to 100, and are means over seeds.")
    for place, group in _in_columns(groups):
        figure = training.heatmap(group.accuracy, group.runs[0].manifest.task_names, height=270)
        plot(figure, f"heatmap-{place}", measurements.HEATMAP)


def recency(groups: Sequence[Group], memory: Memory) -> None:
    sentence(measurements.RECENCY)
    for place, group in _in_columns(groups):
        if shares := group.task_probabilities:
            plot(training.recency(shares, len(shares), height=250), f"recency-{place}", measurements.RECENCY)
        else:
            notice("Recency bias is a Class-IL measure.")


def trade_off(groups: Sequence[Group], memory: Memory) -> None:
    words = f"Up is learning new tasks well, and right is keeping old ones. The best corner is top right. {BARS}"
    _scatter(_points(groups, "stability", "plasticity"), words, "stability (%)", "plasticity (%)")


def compute(groups: Sequence[Group], memory: Memory) -> None:
    words = f"What each method's accuracy costs in arithmetic. The best corner is top left. {BARS}"
    _scatter(_points(groups, "flops", "average_accuracy"), words, "floating-point operations in training", ACCURACY)


def buffer(groups: Sequence[Group], memory: Memory) -> None:
    lines: dict[str, list[Group]] = {}
    for group in sorted(groups, key=lambda group: group.config.buffer_size):
        lines.setdefault(group.identity("buffer_size"), []).append(group)
    series = []
    for line in lines.values():
        spreads = [group.spread("average_accuracy") for group in line]
        sizes, means = [group.config.buffer_size for group in line], [spread.mean or 0 for spread in spreads]
        series.append(
            Series(line[0].label_without("buffer_size"), line[0].method, sizes, means, [s.std for s in spreads])
        )
    if _shows_published(groups, memory):
        figures = {figure: group.method for group in groups for figure in published.beside(group.config)[:1]}
        for figure, method in figures.items():
            label = f"{figure.method}, published{', other protocol' * (not figure.comparable)}"
            series.append(Series(label, method, [figure.buffer], [figure.mean], [figure.std], published=True))
        st.caption("Hollow markers are published: " + "; ".join(dict.fromkeys(figure.source for figure in figures)))
    words = f"A line joins runs that differ only in their buffer. {BARS}"
    _scatter(series, words, "stored images", ACCURACY)


def _shows_published(groups: Sequence[Group], memory: Memory) -> bool:
    there_are_some = any(published.beside(group.config) for group in groups)
    return there_are_some and memory.switch("Published figures", "published", True)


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
    for first in range(0, len(groups), COLUMNS):
        for column, place in zip(st.columns(COLUMNS, gap="medium"), range(first, len(groups)), strict=False):
            with column:
                group = groups[place]
                score = group.spread("average_accuracy").show()
                sentence(f"{group.label}: {score}%, {counted(len(group.runs), 'seed')}", strong=True)
                yield place, group


VIEWS = {
    "table": ("Table", summary),
    "heatmaps": ("Heatmaps", heatmaps),
    "trade-off": ("Plasticity and stability", trade_off),
    "recency": ("Recency", recency),
    "buffer": ("Buffer", buffer),
    "compute": ("Compute", compute),
}

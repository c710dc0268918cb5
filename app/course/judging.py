"""The steps on judging a continual learner fairly."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from app import compass, sheet
from app.charts import lessons, training
from app.charts.plot import plot
from app.course.families import titles
from app.course.screening import screen
from app.course.slide import Slide
from app.page_state import PageState
from app.text import sentence, table
from app.watch.moment import Moment, headline
from ccl.analysis import metrics
from ccl.analysis.history import Matrix
from ccl.analysis.summary import METRICS
from ccl.methods import METHODS
from ccl.store.run import Run
from ccl.teaching import specs
from ccl.teaching.specs import on_mlp

COSTS = {"flops": "Operations", "parameters": "Weights", "stored_bytes": "Stored bytes"}


def worked_metrics(slide: Slide) -> None:
    method = slide.pick("Start from", "method", titles("sgd", "er"))

    def draw(moments: Sequence[Moment]) -> None:
        if not moments[0].history.final:
            return headline(moments[0])
        sentence(f"Row i is the accuracy (%) on each task after task i ({moments[0].caption}). Type in any cell.")

    def editor(runs: Sequence[Run]) -> None:
        r = _edited(runs[0].accuracy, slide.state, method)
        slide.player.on_show = partial(sheet.record, partial(_heatmap, r, runs[0].manifest.task_names))
        if slide.revealed:
            table(["Metric", "Value", "Worked out"], _working(r), prose_columns=1)

    screen(slide, {METHODS[method].title: on_mlp(method)}, draw, timeline=False, beneath=editor)


def _edited(matrix: Matrix, state: PageState, method: str) -> list[list[int]]:
    edited, colours = list[list[int]](), []
    for row, cells in enumerate(matrix):
        edited.append([])
        with st.container(horizontal=True, gap="xxsmall", key=f"cells-{row}"):
            for task, cell in enumerate(cells[: row + 1]):
                key = f"{method}-{row + 1}-{task + 1}"
                value = state.one_of(key, range(101), round(cell or 0))
                label = f"Task {task + 1} after task {row + 1}"
                st.number_input(label, 0, 100, label_visibility="collapsed", **state.bind(key, value))
                edited[-1].append(value)
                field = f'[class*="st-key-{state.page}-{key}"] input'
                colours.append(f"{field} {{ background: rgb(43 143 208 / {0.8 * value}%); }}")
    st.html(f"<style>{''.join(colours)}</style>")
    return edited


def _square(rows: list[list[int]]) -> Matrix:
    return [[*row, *[None] * (len(rows) - len(row))] for row in rows]


def _heatmap(rows: list[list[int]], names: Sequence[str]) -> None:
    """What a room's phones get in place of the editor."""
    plot(training.heatmap(_square(rows), names), "edited", "The accuracy on each task after each task.")


def _working(rows: list[list[int]]) -> list[list[str]]:
    r = _square(rows)
    last, earlier = rows[-1], range(len(rows) - 1)
    terms: dict[str, tuple[str, Sequence[object]]] = {
        "average_accuracy": ("last row", last),
        "plasticity": ("diagonal", [row[-1] for row in rows]),
        "stability": ("last row but its end", last[:-1]),
        "forgetting": ("column's best − its last", [f"{max(row[j] for row in rows[j:])}−{last[j]}" for j in earlier]),
    }
    return [
        [
            METRICS[key].title,
            METRICS[key].show(getattr(metrics, key)(r)),
            f"{where}: mean of {', '.join(map(str, parts))}",
        ]
        for key, (where, parts) in terms.items()
    ]


def dip(slide: Slide) -> None:
    method = slide.pick("Method", "method", titles("er", "ccl"))

    def draw(moments: Sequence[Moment]) -> None:
        words = "The mean accuracy on the earlier tasks while a new one is learned. Dots are the ends of a task."
        sentence(words)
        headline(moments[0])
        plot(lessons.dip(moments[0].run.manifest, moments[0].history, method, slide.revealed), "dip", words)

    screen(slide, {METHODS[method].title: specs.spec(method)}, draw, timeline=False)


def costs(slide: Slide) -> None:
    cost = slide.pick("Cost", "cost", COSTS)

    def draw(moments: Sequence[Moment]) -> None:
        words = f"What each method scores in Class-IL, and what it spends ({moments[0].caption or 'training live'})."
        sentence(words)
        axes = {"average_accuracy": "average accuracy (%)", cost: COSTS[cost].lower()}
        for column, (key, axis) in zip(sheet.columns(2), axes.items(), strict=True):
            hidden = key == cost and not slide.revealed
            rows = [
                (m.title, m.run.config.method, None if hidden and m.title != "SGD" else m.run.metrics[key])
                for m in moments
            ]
            with column:
                plot(lessons.bars(rows, axis, percent=key != cost), f"bars-{key == cost}", words)

    shown = {title: on_mlp(name) for name, title in titles("sgd", "ewc", "er", "derpp", "dgr", "ccl").items()}
    screen(slide, shown, draw, timeline=False)


def desiderata(slide: Slide) -> None:
    with slide.stage:
        compass.show(slide.state, "ccl,ewc,dgr")

"""The views that were made for one step of the built-in course each."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
import streamlit as st

from app import compass, sheet
from app.charts import lessons, training
from app.charts.plot import plot
from app.course.frame import Frame
from app.page_state import PageState
from app.pictures import picture
from app.text import sentence, table
from app.watch import diagram, measurements
from app.watch.moment import side_by_side
from ccl.analysis import metrics
from ccl.analysis.history import Matrix
from ccl.analysis.summary import METRICS
from ccl.data import bundled
from ccl.errors import UserError
from ccl.settings import published
from ccl.store.run import Run
from ccl.vision.shape import sobel

Cells = tuple[tuple[str, int, int, int], ...]  # a run's label, a row, a task and the accuracy typed there

NETWORKS = {"working": "working model", "shape": "shape learner", "semantic": "semantic memory"}
WORKED = {
    "average_accuracy": "Mean of the last row",
    "plasticity": "Mean of the diagonal",
    "stability": "Mean of the last row but its end",
    "forgetting": "Mean of each column's best − its last",
}


def architecture(frame: Frame) -> None:
    for moment in side_by_side(frame.moments):
        if not diagram.suits(moment.run):
            raise UserError(f"The view diagram draws CCL, and the run '{moment.label}' has another method.")
        diagram.draw(moment)


def published_bars(frame: Frame) -> None:
    """The paper's figure for each run's method, dataset and buffer."""
    rows = [
        (m.title, m.run.config.method, one.mean) for m in frame.moments for one in published.beside(m.run.config)[:1]
    ]
    sentence(words := f"Published. {frame.variant.block.caption}")
    plot(lessons.bars(rows, "average accuracy (%)"), "published", words)


def shortcut(frame: Frame) -> None:
    if (strength := frame.moments[0].run.config.tint_strength) is not None:
        sheet.html(_tinted(strength))
    rows = [
        (f"{m.title}'s {NETWORKS.get(network, network)}" if len(networks) > 1 else m.title, m.run.config.method, value)
        for m in frame.moments
        for networks in [m.run.manifest.networks]
        for network in networks
        for value in [lessons.mean_accuracy(m.history, network) if frame.revealed else None]
    ]
    frame.say_origin()
    plot(lessons.bars(rows, "mean accuracy so far (%)"), "shortcut", "The accuracy of each network.")


@lru_cache
def _tinted(strength: float) -> str:
    """Four images each of three classes, as in training and as in testing."""
    data = bundled.fashion_colour(strength)
    train, test = (
        np.concatenate([split.images[split.labels == label][:4] for label in (0, 1, 7)])
        for split in (data.train, data.test)
    )
    rows = {"Training": train, "Testing": test, "Its edges": sobel(test)}
    cells = (f"<span>{name}</span>{picture(np.hstack(list(images)), name, 'large')}" for name, images in rows.items())
    return f'<div class="strips">{"".join(cells)}</div>'


def worked_metrics(frame: Frame) -> None:
    matrices: dict[str, Matrix] = {m.label: m.history.matrix(m.run.manifest.predictor) for m in frame.moments}
    for label, row, task, value in frame.edits or ():
        matrices[label][row][task] = value
    edited = {label for label, *_ in frame.edits or ()}
    for column, moment in zip(sheet.columns(len(frame.moments)), frame.moments, strict=True):
        with column:
            sentence(f"{moment.title} ({'edited' if moment.label in edited else frame.origin})", strong=True)
            figure = training.heatmap(matrices[moment.label], [""] * len(moment.run.manifest.tasks), height=220)
            plot(figure, f"worked-{moment.key}", measurements.HEATMAP)
    if frame.revealed and all(moment.history.final for moment in frame.moments):
        rows = [
            [METRICS[key].title, *(METRICS[key].show(getattr(metrics, key)(r)) for r in matrices.values()), how]
            for key, how in WORKED.items()
        ]
        table(["Metric", *matrices, "Worked out"], rows, prose_columns=1)


def edit_cells(runs: Mapping[str, Run], state: PageState) -> Cells:
    edits = []
    with st.popover("Edit the cells"):
        for place, (tab, (label, run)) in enumerate(zip(st.columns(len(runs)), runs.items(), strict=True)):
            with tab:
                sentence(label, strong=True)
            for row, cells in enumerate(run.accuracy):
                with tab, st.container(horizontal=True, gap="xxsmall", key=f"cells-{place}-{row}"):
                    for task, cell in enumerate(cells[: row + 1]):
                        key, measured = f"{label.lower()}-{row + 1}-{task + 1}", round(cell or 0)
                        name = f"Task {task + 1} after task {row + 1}"
                        value = state.choose(
                            st.selectbox, name, key, range(101), measured, label_visibility="collapsed"
                        )
                        edits += [(label, row, task, value)] * (value != measured)
    return tuple(edits)


def dip(frame: Frame) -> None:
    words = "The mean accuracy on the earlier tasks while a new one is learned. Dots are the ends of a task."
    sentence(words)
    for moment in side_by_side(frame.moments):
        figure = lessons.dip(moment.run.manifest, moment.history, moment.run.config.method, frame.revealed)
        plot(figure, f"dip-{moment.key}", words)


def compasses(frame: Frame) -> None:
    compass.draw([moment.run for moment in frame.moments])

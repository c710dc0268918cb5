"""The views that are drawn from a run's events alone."""

from collections.abc import Sequence

import streamlit as st

from app.charts import training
from app.charts.plot import plot
from app.page_state import PageState
from app.text import notice, sentence
from app.watch.moment import Moment, side_by_side
from ccl.data.scenario import TITLES
from ccl.events import Measure
from ccl.store.run import Run

MEASURES: dict[Measure, str] = {"accuracy": "Class-IL", "task_il": "Task-IL, masked"}
CURVES = "Each line is the accuracy on one task, on a fixed sample of test images. A falling line is forgetting."
HEATMAP = "Read down a column to see how one task's accuracy (%) is kept or lost."
RECENCY = "The share of the network's confidence that goes to each task. Tall bars on the right are recency bias."
LOSSES = "The weighted terms that training lowers, on single batches. They jump when a new task arrives."


def curves(moments: Sequence[Moment]) -> None:
    sentence(CURVES)
    for moment in side_by_side(moments):
        plot(training.curves(moment.run.manifest, moment.history), f"curves-{moment.key}", CURVES)


def losses(moments: Sequence[Moment]) -> None:
    sentence(LOSSES)
    for moment in side_by_side(moments):
        plot(training.losses(moment.run.manifest, moment.history), f"losses-{moment.key}", LOSSES)


def heatmap_switches(runs: Sequence[Run], state: PageState) -> tuple[str, Measure]:
    names = dict.fromkeys(name for run in runs for name in run.manifest.networks)
    titles = {
        name: " or ".join(
            dict.fromkeys(run.config.network_title(name) for run in runs if name in run.manifest.networks)
        )
        for name in names
    }
    measure: Measure = "accuracy"
    network = "predicting"
    with st.container(horizontal=True):
        if runs[0].config.scenario == "class" and not runs[0].manifest.task_gives_answer:
            measure = state.segments("Scoring", "measure", MEASURES)
        if len(titles) > 1:
            network = state.segments("Network", "network", {network: "Predicting"} | titles)
    return "" if network == "predicting" else network, measure


def heatmaps(moments: Sequence[Moment], network: str = "", measure: Measure = "accuracy") -> None:
    sentence(HEATMAP)
    for moment in side_by_side(moments, network, measure):
        heatmap(moment, network, measure, 262)  # lower, since the switches stand above it


def heatmap(moment: Moment, network: str = "", measure: Measure = "accuracy", height: int = 290) -> None:
    about = moment.run.manifest
    shown = network or about.predictor
    if shown not in about.networks:
        return notice(f"{moment.title} has no {moment.run.config.network_title(shown).lower()}.")
    matrix, live_row = moment.history.matrix(shown, measure), None
    if shown == about.predictor and not moment.settled and moment.history.probes:
        probe = moment.history.probes[-1]
        if probe["task"] not in moment.history.results:
            live_row = probe["task"]
            matrix[live_row][: live_row + 1] = probe[measure] or []
    plot(training.heatmap(matrix, about.task_names, live_row, height), f"heatmap-{moment.key}", HEATMAP)


def recency(moments: Sequence[Moment]) -> None:
    scenario = moments[0].run.config.scenario
    if scenario != "class":
        notice(f"In {TITLES[scenario]} the tasks do not compete for the answer, so recency bias is a Class-IL measure.")
        return
    sentence(RECENCY)
    for moment in side_by_side(moments):
        shares(moment)


def shares(moment: Moment, height: int = training.HEIGHT) -> None:
    if probabilities := moment.reading("task_probabilities"):
        figure = training.recency([share or 0 for share in probabilities], len(moment.run.manifest.tasks), height)
        plot(figure, f"recency-{moment.key}", RECENCY)
    elif None in (moment.reading("accuracy") or ()):
        notice("The shares are taken over the test images of all tasks, and those of an earlier task are gone.")

"""Choosing which of a run's saved states to look into, and with how many images."""

from dataclasses import dataclass

import streamlit as st

from app.page_state import PageState
from app.text import duration, notice
from app.workbench import choosing
from app.workspace import workspace
from ccl.analysis.metrics import not_scored
from ccl.errors import UserError
from ccl.hosting.limits import inference_seconds
from ccl.inspection.cues import TESTED_IMAGES
from ccl.inspection.snapshot import Snapshot, saved_tasks, snapshot
from ccl.networks.catalog import is_large
from ccl.store.restore import experiment_of
from ccl.store.run import Run

SHARES = {0.1: "Few", 0.3: "More", 1.0: "All"}


@dataclass(frozen=True)
class Scope:
    run: Run
    saved: tuple[int, ...]  # the tasks after which there is a state
    task: int
    share: float  # of the usual number of images

    @property
    def learner(self) -> Snapshot:
        return self.after(self.task)

    def after(self, task: int) -> Snapshot:
        if (learner := snapshot(self.run, task)) is None:
            raise UserError(f"The state of run {self.run.id} after task {task + 1} has been deleted.")
        return learner

    def images(self, usual: int = TESTED_IMAGES) -> int:
        return round(self.share * usual)

    def working(self, passes: float) -> str:
        """What a spinner says while `passes` images go through a network, if this user may ask for so many."""
        seconds = inference_seconds(experiment_of(self.run), round(passes))
        workspace().check_cost(seconds)
        return f"Questioning the networks. The first time, this can take up to {duration(seconds)}."


def questionable() -> list[Run]:
    return [run for run in choosing.finished() if saved_tasks(run)]


def kept_run(state: PageState, runs: list[Run]) -> Run | None:
    """At first the newest with a shape learner, or else the newest. It then stays, whichever finishes later."""
    if (name := state.get("run")) and (named := [run for run in runs if run.id == name]):
        return named[0]
    if name:
        notice(f"{name[:80]} is not among your finished runs.", "warning")
    if not runs:
        return None
    run = min(runs, key=lambda run: "shape" not in run.manifest.networks or run.config.is_rgb_control)
    state.set("run", run.id)
    return run


def pick(state: PageState, run: Run, runs: list[Run], counts_images: bool, one_task: bool) -> Scope:
    which, when, many = st.columns([4, 2, 2] if counts_images else [4, 2, 0.01], gap="medium")
    with which:
        titles = choosing.titles(runs)
        state.choose(st.selectbox, "Run", "run", list(titles), run.id, format_func=titles.get)
    saved = saved_tasks(run)
    numbers, share = [task + 1 for task in saved], 1.0
    number = numbers[-1]
    if one_task and saved[1:]:
        with when:
            number = state.choose(st.select_slider, "After task", "after", numbers, number)
    if counts_images and is_large(run.config.backbone):
        with many:
            about = "A large backbone takes its time over each image. More images give steadier figures."
            share = state.segments("Images", "images", SHARES, label_visibility="visible", help=about)
    scope = Scope(run, saved, number - 1, share)
    if counts_images and run.config.parent and (blank := scope.learner.not_scored):
        notice(not_scored(blank), "warning")
    return scope


def pick_network(state: PageState, run: Run) -> str:
    networks = run.manifest.networks
    if len(networks) == 1:
        return networks[0]
    return state.segments("Network", "network", {name: run.config.network_title(name) for name in networks})

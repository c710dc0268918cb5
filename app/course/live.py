"""Run it live: a step's runs, trained again on a later seed."""

from collections.abc import Callable
from dataclasses import replace
from statistics import fmean

import streamlit as st

from app import jobs
from app.course.stage import Stage
from app.page_state import PageState
from app.watch.moment import Moment
from app.workspace import refusable, workspace
from ccl.data import catalog
from ccl.errors import UserError
from ccl.store.run import ACTIVE, Run

SECONDS_PER_TASK = 2  # at least, where no run has to wait for another
SEEDS = range(1, 1000)  # added to the recordings' own


class LiveRun:
    """`stage` has the live runs that the link names, if this user has them, and otherwise the recordings."""

    def __init__(self, state: PageState, recorded: Stage, revealed: bool) -> None:
        self.state, self.user, self.revealed = state, workspace(), revealed
        self.specs = recorded.variant.runs
        self.offered = recorded.variant.block.live and all(
            catalog.is_ready(dataset) and self.user.may_use(dataset)
            for dataset in {s.dataset for s in self.specs.values()}
        )
        seed = state.one_of("live", [0, *SEEDS], 0) if self.offered and revealed else 0
        self.own = self._find(seed) if seed else {}
        self.seed = seed if self.own else 0
        shown = next(iter(self.own.values())).config.seed if self.own else 0
        self.stage = replace(recorded, runs=self.own, origin=f"live, seed {shown}") if self.own else recorded
        self.ongoing: Callable[[], bool] | None = self._is_training if self._is_training() else None
        self.finished = not self.ongoing and all(run.status == "finished" for run in self.own.values())

    def draw(self) -> None:
        statuses = [run.status for run in self.own.values()]
        unfinished = "failed" if "failed" in statuses else "stopped"
        standing = (
            "training" if set(statuses) & set(ACTIVE) else unfinished if set(statuses) != {"finished"} else "done"
        )
        origin = f"{self.stage.origin}: {standing}, {statuses.count('finished')} of {len(statuses)} runs finished"
        self.stage.draw_moments(lambda run: Moment.of(run, job=self.user.status(run.id)), origin)

    def offer(self) -> None:
        def start() -> None:
            with refusable():
                # The first seed that this user has not seen to its end, so that a class shares one training.
                seed = self.seed if not self.finished else next(seed for seed in SEEDS if not self._has_finished(seed))
                configs = [spec.config(seed) for spec in self.specs.values()]
                self.user.start(configs, pace=SECONDS_PER_TASK if len(configs) <= 2 else 0)
                self.state.forget(["at"])
                self.state.set("live", seed)

        def leave() -> None:
            for run in reversed(self.own.values()):
                self.user.stop(run.id)
            self.state.forget(["live"])

        if self.offered:
            label = (
                "Run it live" if not self.own else "Run it live again" if self.finished or self.ongoing else "Resume"
            )
            waits = bool(self.ongoing) or not self.revealed
            st.button(label, key="live", type="primary", icon=":material/bolt:", on_click=start, disabled=waits)
        if self.own:
            st.button("Stop" if self.ongoing else "Back to the recording", key="leave", on_click=leave)

    def mention_others(self) -> None:
        """A picker, Next or Back may have taken a run off the stage while it trains on."""
        shown, others = {run.id for run in self.own.values()}, {}
        for job in self.user.queue.jobs():
            if job.key not in shown and self.user.wants(job.key):
                try:
                    others[job.key] = self.user.open(job.key)
                except UserError:  # a job, but no run
                    continue
        if runs := list(others.values()):
            titles = list(dict.fromkeys(run.config.method_type.title for run in runs))
            label = f"Still training, out of sight: {', '.join(titles[:4])}{'…' * (len(titles) > 4)}"
            jobs.follow(list(others), label, lambda: fmean(run.history().step / run.manifest.steps for run in runs))

    def _is_training(self) -> bool:
        return any(run.status in ACTIVE for run in self.own.values())

    def _find(self, seed: int) -> dict[str, Run]:
        found = {label: run for label, spec in self.specs.items() if (run := self.user.find(spec.config(seed)))}
        return found if len(found) == len(self.specs) else {}

    def _has_finished(self, seed: int) -> bool:
        own = self._find(seed)
        return bool(own) and all(run.status == "finished" for run in own.values())

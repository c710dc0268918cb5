"""The frame around the views: the tasks, the transport buttons, the timeline and the polling."""

from collections.abc import Sequence
from functools import lru_cache

import streamlit as st

from app import pictures
from app.memory import Memory
from app.text import notice
from app.watch import images, measurements, verdicts
from app.watch.moment import Moment
from ccl.errors import UserError
from ccl.runs import assembly, store
from ccl.runs.config import RunConfig
from ccl.runs.queue import QUEUE
from ccl.runs.run import ACTIVE, Run

POLL_SECONDS = 0.5
SLOW_SECONDS_PER_TASK = 4.0
VIEWS = {
    "curves": ("Curves", measurements.curves),
    "heatmap": ("Heatmap", measurements.heatmaps),
    "shape": ("Sobel view", images.shape),
    "recency": ("Recency", measurements.recency),
    "corruption": ("Corruption", images.corruption),
    "buffer": ("Buffer", images.buffer),
    "losses": ("Losses", measurements.losses),
    "metrics": ("Metrics", verdicts.metrics),
}


def pace(memory: Memory) -> float:
    return SLOW_SECONDS_PER_TASK * memory.one_of("slow", (True, False), True)


def start(configs: Sequence[RunConfig], memory: Memory, again: bool = False) -> None:
    """Train, or join or reuse the runs that have these settings, and show them."""
    found = [store.find_or_create(config, again) for config in configs]
    for run, _ in found:
        QUEUE.train(run, pace(memory))
    memory.forget(["task"])
    memory.set("run", [run.id for run, _ in found])
    st.session_state["reused"] = {run.id for run, is_new in found if not is_new}


def remembered_runs(memory: Memory) -> list[Run]:
    runs = []
    for name in memory.names("run"):
        try:
            runs.append(store.open_run(name))
        except UserError:
            notice(f"The run {name} is not in this store. It may have been deleted.", "warning")
    alike = [run for run in runs if run.manifest.protocol == runs[0].manifest.protocol]
    if len(alike) < len(runs):
        notice("Only runs on the same tasks can be watched together, so some are left out.", "warning")
    return alike


def watch(runs: Sequence[Run], memory: Memory) -> None:
    live = any(run.status in ACTIVE for run in runs)
    polled = st.fragment(run_every=POLL_SECONDS if live else None)
    count = len(runs[0].manifest.tasks)
    moments = [*range(1, count), "latest"]
    chosen = memory.one_of("task", moments, "latest")
    after_task = chosen - 1 if isinstance(chosen, int) else None

    @polled
    def tasks() -> None:
        if live and not any(run.status in ACTIVE for run in runs):
            st.rerun()  # the whole page, which ends the polling
        if not runs[0].path.exists():
            return
        slowest = min((Moment.of(run, after_task).history for run in runs), key=lambda history: history.task)
        pictures.show_tasks(runs[0].manifest.task_names, _strip(runs[0]), None if slowest.final else slowest.task)

    tasks()
    with st.container(horizontal=True, vertical_alignment="center"):
        view = memory.choose(
            st.segmented_control,
            "View",
            "view",
            list(VIEWS),
            "curves",
            format_func=lambda name: VIEWS[name][0],
            required=True,
            label_visibility="collapsed",
        )
        st.space("stretch")
        _transport(runs, memory)

    @polled
    def current_view() -> None:
        try:
            VIEWS[view][1]([Moment.of(run, after_task) for run in runs], memory)
        except UserError as error:
            notice(str(error), "error")

    with st.container(key=f"view-{view}"):
        current_view()
    if count > 1:
        label = lambda task: task if task == "latest" else f"after task {task}"  # noqa: E731
        with st.container(key="timeline"):
            memory.choose(
                st.select_slider, "Timeline", "task", moments, "latest", format_func=label, label_visibility="collapsed"
            )
    verdicts.remarks(runs)


@lru_cache(maxsize=32)
def _strip(run: Run) -> list[str]:
    try:
        return pictures.task_strip(assembly.scenario_again(run))
    except UserError:  # without its dataset, a run still has its figures
        return [""] * len(run.manifest.tasks)


def _transport(runs: Sequence[Run], memory: Memory) -> None:
    jobs = [job for run in runs if (job := QUEUE.job(run.id)) and not job.control.stopping]
    controls = [job.control for job in jobs]
    if not jobs:
        unfinished = [run for run in runs if run.status in ("stopped", "interrupted", "failed")]
        if unfinished and st.button("Resume", icon=":material/play_arrow:", key="resume"):
            for run in unfinished:
                QUEUE.train(run, pace(memory))
            st.rerun()
        return

    memory.switch("Slow motion", "slow", True, help="Gives each task at least 4 seconds. Results stay the same.")
    for control in controls:
        control.seconds_per_task = pace(memory)
    paused = all(control.paused for control in controls)

    def tell(action: str) -> None:
        for control in controls:
            getattr(control, action)()

    def stop() -> None:
        for job in jobs:
            QUEUE.stop(job.key)

    label, icon = ("Play", "play_arrow") if paused else ("Pause", "pause")
    st.button(label, icon=f":material/{icon}:", key="pause", on_click=tell, args=[label.lower()])
    st.button("Step", icon=":material/skip_next:", key="step", on_click=tell, args=["step"], disabled=not paused)
    st.button("Stop", icon=":material/stop:", key="stop", on_click=stop)

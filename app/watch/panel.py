"""The frame around the views: the tasks, the transport buttons and the timeline."""

from collections.abc import Sequence
from functools import lru_cache, partial

import streamlit as st

from app import pictures, run_list, sheet
from app.live import screen
from app.live.feeds import Feed
from app.page_state import PageState
from app.text import notice
from app.watch import downloads, images, overview, verdicts
from app.watch.moment import Moment, titles
from app.watch.views import VIEWS
from app.workspace import refusable, workspace
from ccl.errors import UserError
from ccl.settings.config import RunConfig
from ccl.store.restore import experiment_of
from ccl.store.run import ACTIVE, Run

MAX_RUNS = 8
SLOW_SECONDS_PER_TASK = 4.0


def pace(state: PageState) -> float:
    return SLOW_SECONDS_PER_TASK if state.one_of("slow", (True, False), True) else 0


def start(configs: Sequence[RunConfig], state: PageState, again: bool = False) -> None:
    """Train, or join or reuse the runs that have these settings, and show them."""
    with refusable():
        user = workspace()
        # Whoever looks at another's run through a link gets one of their own, and so changes nothing in that one.
        found = user.start(configs, again, pace(state), alone=not all(map(user.owns, remembered_runs(state, True))))
        state.forget(["task"])
        state.set("run", [run.id for run, _ in found])
        st.session_state["reused"] = {run.id for run, is_new in found if not is_new}


def compare(runs: Sequence[Run], configs: Sequence[RunConfig]) -> tuple[bool, bool]:
    """Whether the runs have these very settings, and whether they have also finished."""
    same = [run.config.flat() for run in runs] == [config.flat() for config in configs]
    # The events are in memory, so a run that is still training costs no look at its status file.
    return same, same and all(run.history().final and run.status == "finished" for run in runs)


def remembered_runs(state: PageState, quietly: bool = False) -> list[Run]:
    runs, warnings, names = [], [], state.names("run")
    if len(names) > MAX_RUNS:
        warnings.append(f"The link names {len(names)} runs, and the first {MAX_RUNS} are shown. Compare takes all.")
    for name in names[:MAX_RUNS]:
        try:
            runs.append(workspace().open(name))
        except UserError:
            warnings.append(f"The run {name} is not in this store. It may have been deleted.")
    alike = [run for run in runs if run.manifest.protocol == runs[0].manifest.protocol]
    if len(alike) < len(runs):
        warnings.append("Only runs on the same tasks can be watched together, so some are left out.")
    for warning in [] if quietly else warnings:
        notice(warning, "warning")
    return alike


def watch(runs: Sequence[Run], state: PageState) -> Feed:
    user, about = workspace(), runs[0].manifest
    private, count = not user.may_use(runs[0].config.dataset), len(about.tasks)
    moments, labels = [*range(1, count), "latest"], titles(runs)

    def training() -> bool:
        """The queue answers from memory. Only the store knows of runs that another process trains."""
        return any(user.status(run.id) or run.status in ACTIVE for run in runs)

    def places() -> tuple[int, ...] | None:
        """While all the runs wait in line, nothing but their places changes."""
        found = tuple(job.place for run in runs if (job := user.status(run.id)) and job.place)
        return found if len(found) == len(runs) else None

    ongoing = training if training() else None  # before the buttons: an end that they miss then redraws the page
    show_tasks = partial(pictures.show_tasks, about.task_names, [""] * count if private else strip(runs[0]))
    with st.container(horizontal=True, vertical_alignment="center", key="tasks"):
        show_tasks()
        with st.container(horizontal=True, vertical_alignment="center", width="content", key="transport"):
            _transport(runs, state)
    bar = st.container(horizontal=True, vertical_alignment="center", key="views")
    with bar:
        offered = {name: view.title for name, view in VIEWS.items() if view.suits(runs)}
        name = state.segments("View", "view", offered | {"shape": images.shape_title(runs)})
    view = VIEWS[name]
    chosen = state.one_of("task", moments, "latest") if view.has_timeline else "latest"
    after_task = chosen - 1 if isinstance(chosen, int) else None

    def draw() -> None:
        now = [Moment.of(run, after_task, user.status(run.id), label) for run, label in zip(runs, labels, strict=True)]
        for moment in now:
            if moment.after_task != after_task:
                notice(_not_there(moment, chosen))
        if not (now := [moment for moment in now if moment.after_task == after_task]):
            return None
        slowest = min((moment.history for moment in now), key=lambda history: history.task)
        if not slowest.final:
            pictures.mark_task(slowest.task)
        if private and view.shows_images:
            return notice(overview.PRIVATE)
        if private and view.draw is overview.draw:
            return overview.measured(now)
        return view.draw(now, *settings)

    def open_view() -> None:
        if (asked := (st.session_state["view"]["report"] or {}).get("view")) in list(VIEWS):
            state.set("view", asked)

    stage, below = st.container(key=f"view-{name}"), st.container(key="below-view")
    timeline, sliders = (
        below.columns(2, gap="large", vertical_alignment="bottom") if view.settings_below else (below, stage)
    )
    with sliders:
        settings = view.settings(runs, state)
    with stage:
        feed = screen.show("view", (name, settings, after_task, private, *runs), draw, ongoing, places, open_view)
        view.beneath(runs)
    with bar:
        downloads.offer(name, runs, lambda: sheet.record(show_tasks) + feed.picture().parts, not private)
    if count > 1 and view.has_timeline:
        label = lambda task: task if task == "latest" else f"after task {task}"  # noqa: E731
        look = {"format_func": label, "label_visibility": "visible" if view.settings_below else "collapsed"}
        with timeline.container(key="timeline"):
            state.choose(st.select_slider, "Timeline", "task", moments, "latest", **look)
    verdicts.remarks(runs)
    return feed


def _not_there(moment: Moment, task: object) -> str:
    if None in moment.run.manifest.task_ends:
        return f"{moment.title} learns all tasks at once, so it has no state after task {task}."
    return f"{moment.title} has not finished task {task}: it is in task {moment.history.task + 1}."


@lru_cache(maxsize=32)
def strip(run: Run) -> list[str]:
    try:
        return pictures.task_strip(experiment_of(run).scenario)
    except UserError:  # without its dataset, a run still has its figures
        return [""] * len(run.manifest.tasks)


def _transport(runs: Sequence[Run], state: PageState) -> None:
    user = workspace()
    wanted = [run.id for run in runs if user.wants(run.id)]
    if not wanted:
        if going_on := run_list.offer_resume(runs, "watched", pace(state)):
            state.set("run", [run.id for run in going_on])
            st.rerun()
        return

    def stop() -> None:
        with refusable():
            stopped = [user.stop_run(run) for run in reversed(runs)]  # the waiting ones first, so that none starts
            state.set("run", [run.id for run in reversed(stopped)])

    if steered := [job for key in wanted if user.steers(key) and (job := user.status(key))]:
        state.switch("Slow motion", "slow", True, help="Gives each task at least 4 seconds. Results stay the same.")
        user.set_pace(wanted, pace(state))
        paused = all(job.paused for job in steered)
        label, icon, command = ("Play", "play_arrow", "play") if paused else ("Pause", "pause", "pause")
        st.button(label, icon=f":material/{icon}:", key="pause", on_click=user.steer, args=[wanted, command])
        stepping = [wanted, "step"]
        st.button(
            "Step", icon=":material/skip_next:", key="step", on_click=user.steer, args=stepping, disabled=not paused
        )
    st.button("Stop", icon=":material/stop:", key="stop", on_click=stop)

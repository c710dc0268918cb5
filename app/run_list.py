"""One line for a run, with what can be done to it."""

from collections.abc import Sequence
from datetime import datetime
from html import escape

import streamlit as st

from app import exports, navigation
from app.live import screen
from app.text import sentence
from app.workspace import refusable, was_refused, workspace
from ccl.analysis.palette import method_colour
from ccl.analysis.summary import METRICS
from ccl.data import catalog
from ccl.data.scenario import TITLES
from ccl.settings.fields import as_text
from ccl.store.restore import is_outdated
from ccl.store.run import ACTIVE, Run

KEPT = "Someone else asked for the same run, so it is kept for them, and links to it still work."


def describe(run: Run) -> str:
    config = run.config
    parts = [catalog.title(config.dataset), TITLES[config.scenario], f"seed {config.seed}"]
    if config.pretraining:
        parts.insert(1, config.pretraining)
    if config.method_type.buffer_use:
        parts.append(f"buffer {config.buffer_size}")
    switches = {key: value for key, value in config.params.items() if isinstance(value, bool | str)}
    parts += [f"{key}={as_text(switches[key])}" for key in sorted(switches.keys() - config.usual_switches())]
    return " · ".join(parts)


def show_row(run: Run) -> None:
    is_stopping = bool(workspace().status(run.id)) and not workspace().wants(run.id)  # asked before the status
    stored = run.read_status()
    created = datetime.fromisoformat(run.manifest.created).astimezone()
    outcome = METRICS["average_accuracy"].show(stored.average_accuracy) if stored.status == "finished" else ""
    with st.container(horizontal=True, vertical_alignment="center", border=True, key=f"row-{run.id}"):
        st.html(
            f'<div class="runner" style="--method:{method_colour(run.config.method)}">'
            f'<span class="name">{escape(run.config.method_type.title)}</span>'
            f'<span class="state">{escape(describe(run))}<br><small>{run.id} · {created:%d %b %H:%M}</small></span>'
            f'<span>{_standing(run, stored.status)}</span><span class="score">{outcome}</span></div>'
        )
        if st.button("Open", key=f"open-{run.id}"):
            navigation.go("train", run=run.id)
        _offer_steering(run)
        if is_stopping:
            _redraw_once_stopped(run)
        if going_on := offer_resume([run], run.id):
            navigation.go("train", run=going_on[0].id)
        if stored.status not in ACTIVE and st.button("Export", key=f"export-{run.id}"):
            exports.of_run(run)
        if st.button("Delete", key=f"delete-{run.id}", disabled=stored.status in ACTIVE):
            _confirm_deletion(run)


def _standing(run: Run, stored: str) -> str:
    """The queue knows of an order before the run has followed it."""
    if not (job := workspace().status(run.id)):
        return stored
    if not workspace().wants(run.id):
        return "stopping"
    return f"queued, place {job.place} in line" if job.place else "paused" if job.paused else "running"


def _redraw_once_stopped(run: Run) -> None:
    user = workspace()
    with st.container(width=1):
        screen.show(f"stopping-{run.id}", ("stopping", run), lambda: None, lambda: bool(user.status(run.id)))


def _offer_steering(run: Run) -> None:
    def stop() -> None:
        with refusable():
            user.stop_run(run)

    user = workspace()
    if not (job := user.status(run.id)) or not user.wants(run.id):
        return
    if user.steers(run.id):
        command = "play" if job.paused else "pause"
        st.button(command.capitalize(), key=f"{command}-{run.id}", on_click=user.steer, args=[[run.id], command])
    st.button("Stop", key=f"stop-{run.id}", on_click=stop)


def offer_resume(runs: Sequence[Run], key: str, pace: float = 0) -> list[Run]:
    """Buttons for those that have stopped short. Once one is pressed, gives the runs to watch in their place."""
    user = workspace()
    unfinished = [run for run in runs if run.read_status().is_resumable and user.owns(run)]
    refused = st.session_state.setdefault("not resumed", set())
    outdated = any(map(is_outdated, unfinished))
    # Resuming may have failed for good, as when the images have changed.
    stuck = [run for run in unfinished if outdated or run.status == "failed" or run.id in refused]
    with refusable():
        if unfinished and not outdated and st.button("Resume", key=f"resume-{key}"):
            refused |= (names := {run.id for run in unfinished})
            user.resume(unfinished, pace)
            refused -= names
            return list(runs)
        why = "The method has changed since this run began, so it cannot be resumed." if outdated else None
        if stuck and st.button("Train again", key=f"again-{key}", help=why):
            return [user.train_again(run, pace) if run in stuck else run for run in runs]
    if was_refused():
        st.rerun()  # the reason goes at the top
    return []


@st.dialog("Delete this run?")
def _confirm_deletion(run: Run) -> None:
    user, named = workspace(), f"{run.id} ({describe(run)})"
    if shared := user.shares(run):
        sentence(f"{named} will leave your list. {KEPT}")
    else:
        sentence(f"{named} will be gone, with its weights.")
    if st.button("Remove it from my list" if shared else "Delete for good", key="delete", type="primary"):
        with refusable():
            st.session_state["deleted"] = (
                f"{run.id} is gone." if user.delete(run) else f"{run.id} has left your list. {KEPT}"
            )
        st.rerun()

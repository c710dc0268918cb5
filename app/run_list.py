"""One line for a run, with what can be done to it."""

from datetime import datetime
from html import escape

import streamlit as st

from app import exports, navigation
from app.text import sentence
from app.workspace import refusable, workspace
from ccl.analysis.palette import method_colour
from ccl.analysis.summary import METRICS
from ccl.data import catalog
from ccl.data.scenario import TITLES
from ccl.settings.fields import as_text
from ccl.store.run import ACTIVE, Run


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
    standing = run.read_status()
    created = datetime.fromisoformat(run.manifest.created).astimezone()
    outcome = METRICS["average_accuracy"].show(standing.average_accuracy) if standing.status == "finished" else ""
    with st.container(horizontal=True, vertical_alignment="center", border=True, key=f"row-{run.id}"):
        st.html(
            f'<div class="runner" style="--method:{method_colour(run.config.method)}">'
            f'<span class="name">{escape(run.config.method_type.title)}</span>'
            f'<span class="state">{escape(describe(run))}<br><small>{run.id} · {created:%d %b %H:%M}</small></span>'
            f'<span>{standing.status}</span><span class="score">{outcome}</span></div>'
        )
        if st.button("Open", key=f"open-{run.id}"):
            navigation.go("train", run=run.id)
        if standing.is_resumable and st.button("Resume", key=f"resume-{run.id}"):
            with refusable():
                workspace().resume([run])
            navigation.go("train", run=run.id)
        if standing.status == "finished" and st.button("Export", key=f"export-{run.id}"):
            exports.of_run(run)
        if st.button("Delete", key=f"delete-{run.id}", disabled=standing.status in ACTIVE):
            _confirm_deletion(run)


@st.dialog("Delete this run?")
def _confirm_deletion(run: Run) -> None:
    sentence(f"{run.id} ({describe(run)}) will be gone, with its weights.")
    if st.button("Delete for good", type="primary"):
        with refusable():
            workspace().delete(run)
        st.rerun()

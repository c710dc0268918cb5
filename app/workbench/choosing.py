"""Picking finished runs."""

from collections.abc import Sequence

import streamlit as st

from app import navigation, run_list
from app.page_state import PageState
from app.text import counted, notice
from app.workspace import workspace
from ccl.research.compare import pool
from ccl.store.run import Run


def finished() -> list[Run]:
    return [run for run in workspace().runs() if run.status == "finished"]


def titles(runs: Sequence[Run]) -> dict[str, str]:
    return {run.id: f"{run.config.method_type.title} · {run_list.describe(run)} · {run.id}" for run in runs}


def ask_for_runs() -> None:
    notice("This page needs finished runs, and none is chosen.")
    navigation.link("train", "Train a few methods", methods="sgd,er,derpp,ccl")


def several(state: PageState, most: int | None = None, suggested: int | None = None) -> tuple[list[Run], list[str]]:
    """The chosen runs, and why any that a link names are left out.

    At first they are the runs on the dataset and scenario of the newest, or the `suggested` newest of those.
    """
    runs = {run.id: run for run in finished()}
    cases = [(run.config.dataset, run.config.scenario) for run in runs.values()]
    alike = {run.manifest.key: run.id for run, case in zip(runs.values(), cases, strict=True) if case == cases[0]}
    wanted = state.names("run", ",".join(list(alike.values())[:suggested]))
    known = [name for name in wanted if name in runs]
    chosen, omissions = known[:most], []
    if missing := [name for name in wanted if name not in runs]:
        omissions.append(f"Left out, since they are not among your finished runs: {', '.join(missing)}.")
    if surplus := known[len(chosen) :]:
        omissions.append(f"Left out, since this page shows {most} runs at a time: {', '.join(surplus)}.")
    if runs:
        named = titles(list(runs.values()))
        label = f"{len(chosen):,} of {counted(len(runs), 'run')} chosen"
        with st.popover(label, icon=":material/checklist:", key="runs"):
            st.multiselect(
                "Runs", list(runs), format_func=named.__getitem__, max_selections=most, **state.bind("run", chosen)
            )
    return [runs[name] for name in chosen], omissions


def labels(runs: Sequence[Run]) -> list[str]:
    """Each run's method, with what sets it apart from the others."""
    groups, seeds = pool(runs), {run.config.seed for run in runs}
    named = [next(group.label for group in groups if group.takes(run)) for run in runs]
    return [
        f"{label}, seed {run.config.seed}" if len(seeds) > 1 else label for label, run in zip(named, runs, strict=True)
    ]

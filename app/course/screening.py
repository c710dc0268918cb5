"""Showing a step's runs: their recordings, or the same settings trained live on another seed."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import streamlit as st

from app import navigation
from app.course.slide import Slide
from app.live import screen as live_screen
from app.watch.moment import Moment
from app.workspace import refusable, workspace
from ccl.settings.fields import as_text
from ccl.store.run import ACTIVE, Run
from ccl.teaching import recordings
from ccl.teaching.specs import RecordingSpec

Draw = Callable[[Sequence[Moment]], None]

FRAMES_PER_TASK = 10
SECONDS_PER_TASK = 2  # at least, where no run has to wait for another
SEEDS = range(1, 1000)  # the recordings have seed 0


def recorded(spec: RecordingSpec) -> Run:
    return recordings.load(navigation.RECORDINGS, spec)


def screen(
    slide: Slide,
    shown: Mapping[str, RecordingSpec],
    draw: Draw,
    timeline: bool = True,
    live: bool = True,
    beneath: Callable[[Sequence[Run]], None] | None = None,
) -> None:
    """Draw the `shown` specs under their labels, and answer the slide's question from its own specs.

    `draw` makes a sheet, which has no widgets. `beneath` may add some, once the runs have finished.
    """
    judged = slide.claim.specs if slide.claim else ()
    specs = list(dict.fromkeys([*shown.values(), *judged]))
    seed = slide.state.one_of("live", [None, *SEEDS], None) if live and slide.revealed else None
    own = _own_runs(specs, seed) if seed else None
    runs = own or {spec: recorded(spec) for spec in specs}
    user, origin = workspace(), f"live, seed {seed}" if own else "recorded"

    def training() -> bool:
        return any(run.status in ACTIVE for run in runs.values())

    def as_they_stand() -> None:
        caption = origin if finished else ""
        now = {label: Moment.of(runs[spec], job=user.status(runs[spec].id)) for label, spec in shown.items()}
        draw([replace(moment, label=label, caption=caption) for label, moment in now.items()])

    def play_back(frame: int) -> None:
        draw([_at(runs[spec], frame, label, origin) for label, spec in shown.items()])

    ongoing = training if training() else None
    finished = not ongoing and all(run.status == "finished" for run in runs.values())
    with slide.stage:
        if timeline and finished:
            last = FRAMES_PER_TASK * len(runs[specs[0]].manifest.tasks)
            slide.player.show(play_back, last, FRAMES_PER_TASK, slide.revealed, tuple(runs.values()))
        else:
            key = (slide.subject(), finished, *runs.values())
            feed = live_screen.show("stage", key, as_they_stand, ongoing)
            slide.player.on_show = lambda: feed.picture(wait=False).parts
        if beneath and finished:
            beneath([runs[spec] for spec in shown.values()])
        with st.container(horizontal=True, vertical_alignment="center", key="below-stage"):
            if live:
                _offer_live(slide, specs, list(own.values()) if own else [])
            with st.container(horizontal=True, vertical_alignment="center", key="backstage-links"):
                navigation.link("train", "Open in Train", **_train_query(list(shown.values())))
                with st.popover("Commands", type="tertiary"):
                    commands = (run.config.command() if own else recordings.command(run) for run in runs.values())
                    st.code("\n".join(commands), "bash", wrap_lines=True)
    if finished:
        slide.explain(*(runs[spec] for spec in judged))


def _own_runs(specs: Sequence[RecordingSpec], seed: int) -> dict[RecordingSpec, Run] | None:
    found = {spec: run for spec in specs if (run := workspace().find(spec.config(seed=seed)))}
    return found if len(found) == len(specs) else None


def _offer_live(slide: Slide, specs: Sequence[RecordingSpec], own: Sequence[Run]) -> None:
    def start() -> None:
        # The first seed that this user has not seen to its end, so that a class shares one training.
        seed = next(seed for seed in SEEDS if not _has_finished(specs, seed))
        with refusable():
            workspace().start(
                [spec.config(seed=seed) for spec in specs], pace=SECONDS_PER_TASK if len(specs) <= 2 else 0
            )
            slide.state.forget(["at"])
            slide.state.set("live", seed)

    def leave() -> None:
        for run in reversed(own):
            workspace().stop(run.id)
        slide.state.forget(["live"])

    label = "Run it live again" if own else "Run it live"
    busy = any(run.status in ACTIVE for run in own)
    st.button(
        label, key="live", type="primary", icon=":material/bolt:", on_click=start, disabled=busy or not slide.revealed
    )
    if own:
        st.button("Stop" if busy else "Back to the recording", key="leave", on_click=leave)


def _has_finished(specs: Sequence[RecordingSpec], seed: int) -> bool:
    own = _own_runs(specs, seed)
    return own is not None and all(run.status == "finished" for run in own.values())


def _at(run: Run, frame: int, label: str, origin: str) -> Moment:
    about = run.manifest
    task = max(frame - 1, 0) // FRAMES_PER_TASK
    if None in about.task_ends:  # all tasks at once
        task, step = len(about.tasks) - 1, about.steps * frame // (FRAMES_PER_TASK * len(about.tasks))
    else:
        start, end = list(itertools.pairwise([0, *filter(None, about.task_ends)]))[task]
        step = start + (end - start) * (frame - task * FRAMES_PER_TASK) // FRAMES_PER_TASK
    return Moment(run, run.history().until(step, task), label=label, caption=origin)


def _train_query(specs: Sequence[RecordingSpec]) -> dict[str, str]:
    """The last spec, with those that Train can show beside it."""
    configs = [spec.config() for spec in specs]
    shared = [(c.dataset, c.scenario, c.backbone) for c in configs]
    alike = {c.method: (spec, c) for spec, c, facts in zip(specs, configs, shared, strict=True) if facts == shared[-1]}
    query = {"methods": ",".join(list(alike)[-6:])}
    for method, (spec, config) in alike.items():
        query |= {f"{method}.{key}" if key in config.params else key: as_text(value) for key, value in spec.changes}
    return query

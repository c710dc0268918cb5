"""What a room's phones are shown: one picture for all of them, which holds nothing that is yet to be revealed."""

from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st

from app import sheet
from app.live import feeds
from app.room import board, poll
from app.text import sentence
from app.workspace import refusable, workspace, workspace_of
from ccl.hosting import contests
from ccl.hosting.rooms import Room
from ccl.hosting.rooms.record import Scene
from ccl.methods import METHODS
from ccl.store.run import Run

LIFETIME = 0.4  # of a picture, in seconds


def lead(scene: Scene, stage: Callable[[], list[sheet.Part]] | None = None) -> None:
    """Have the phones follow, if this user leads a room."""
    if room := workspace().room():
        with refusable():
            room.show(scene, stage)


def suggest(scene: Scene, stage: Callable[[], list[sheet.Part]] | None = None) -> bool:
    """Lead, unless that would swap an open question or contest for something to look at. True if it has led."""
    room = workspace().room()
    if room is None or (room.record.takes_input(room.record.scene) and not room.record.takes_input(scene)):
        return False
    lead(scene, stage)
    return True


def lead_step(scene: Scene, stage: Callable[[], list[sheet.Part]] | None = None) -> None:
    """The next step ends the one before it, but a typed question stays while the lecturer shows what it is about."""
    if room := workspace().room():
        on_phones = room.record.questions.get(room.record.scene.question or "")
        (suggest if on_phones and on_phones.typed else lead)(scene, stage)


def offer(runs: Sequence[Run], feed: feeds.Feed, unasked: bool = False) -> None:
    """Runs may be private, so the phones follow them only once the lecturer says so."""

    def stage() -> list[sheet.Part]:
        return feed.picture(wait=False).parts

    scene = Scene(title=" and ".join(run.config.method_type.title for run in runs), runs=[run.id for run in runs])
    if (room := workspace().room()) is None or (unasked and suggest(scene, stage)):
        return
    if room.record.scene == scene:
        lead(scene, stage)
        st.button("Stop showing this to the room", key="unshow", on_click=lead, args=[Scene()])
    else:
        st.button("Show this to the room", key="show", icon=":material/cast:", on_click=lead, args=[scene])


def feed_of(room: Room) -> feeds.Feed:
    return feeds.shared(("phones", room), feeds.Feed(lambda _: _draw(room), lambda: _facts(room), LIFETIME))


def _facts(room: Room) -> dict[str, Any]:
    contests.advance(workspace_of(room.record.owner), room)  # whatever page the lecturer is on
    record = room.record
    facts: dict[str, Any] = {"title": record.scene.title}
    if name := record.scene.question:
        question = record.questions[name]
        facts["question"] = {"name": name, **question.model_dump(include={"text", "options", "closed"})}
    if record.scene.contest and (contest := contests.current(room)):
        facts["contest"] = {
            "number": len(record.contests),
            "open": contest.stage == "open",
            "tries": contests.ENTRIES_EACH,
            "methods": [[name, METHODS[name].title, contests.stores_images(name)] for name in contests.OFFERED],
            "buffer": contest.buffer_budget,
            "compute": contest.compute_budget,
            "factors": contests.LR_FACTORS,
            "results": board.results(contest),
            "training": [entry.seat for entry in contest.entries if entry.waiting],
        }
    return facts


def _draw(room: Room) -> None:
    record, stage = room.record, room.stage
    question = record.questions.get(record.scene.question or "")
    if question and question.closed:
        poll.spread(question, record.scene.playing)
        if question.evidence and question.revealed and not record.scene.playing:
            sentence(question.evidence)
    if record.scene.contest and (contest := contests.current(room)):
        board.draw(contest, narrow=True)
    elif stage:
        for part in _without_errors(stage()):
            sheet.add(part)
    elif not question:
        sentence("Look at the projector. This page follows the lecturer by itself.")


def _without_errors(parts: list[sheet.Part]) -> list[sheet.Part]:
    """An error may name a file on the lecturer's computer."""
    return [
        part | {"columns": list(map(_without_errors, part["columns"]))} if "columns" in part else part
        for part in parts
        if 'role="alert"' not in part.get("html", "")
    ]

"""Beat the lecturer, from the lecturer's side."""

from collections.abc import Callable

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from app import sheet
from app.live import screen
from app.page_state import PageState
from app.room import address, board, showing
from app.text import counted, sentence
from app.workspace import refusable, workspace
from ccl.hosting import contests
from ccl.hosting.rooms import Room
from ccl.hosting.rooms.record import LECTURER, Choice, Contest, Scene
from ccl.methods import METHODS

COMPUTE = "One unit of compute is the operations of one epoch of plain SGD, for each task."


def show(room: Room, state: PageState) -> None:
    contest = contests.current(room)
    showing.suggest(Scene(title="Beat the lecturer", contest=True))
    side, main = st.columns([4, 9], gap="large")
    with side:
        if contest is None or contest.stage == "revealed":
            _offer_budget(room, state)
        elif contest.stage == "open":
            _offer_entry(room, contest, state)
        else:
            sentence("Entries have closed. The test scores appear when the last one has trained.")
    with main:
        if contest:
            _follow(room, contest, side)
        else:
            sentence(
                f"Each student has {contests.ENTRIES_EACH} tries to pick a method and its settings within your budget. "
                "Every try is trained here, and a board ranks the players on validation images. "
                f"You play too, and at the end you reveal the scores on test images. {COMPUTE}"
            )


def _button(label: str, key: str, act: Callable[[], None], primary: bool = True, disabled: bool = False) -> None:
    def press() -> None:
        with refusable():
            act()

    st.button(label, key=key, type="primary" if primary else "secondary", on_click=press, disabled=disabled)


def _offer_budget(room: Room, state: PageState) -> None:
    images = state.choose(st.select_slider, "Most stored images", "images", contests.BUFFER_BUDGETS, 100)
    compute = state.choose(st.select_slider, "Most compute", "budget", contests.COMPUTE_BUDGETS, 4, help=COMPUTE)
    label = "Start another contest" if room.record.contests else "Start the contest"
    _button(label, "begin", lambda: contests.begin(room, images, compute))


def _offer_entry(room: Room, contest: Contest, state: PageState) -> None:
    method = state.choose(
        st.selectbox, "Your method", "method", contests.OFFERED, "er", format_func=lambda name: METHODS[name].title
    )
    images, most, stores = contest.buffer_budget, contest.compute_budget, contests.stores_images(method)
    choice = Choice(
        method=method,
        buffer_size=state.choose(
            st.select_slider, "Stored images", "buffer", range(0, images + 1, 10), images, disabled=not stores
        ),
        compute=state.choose(st.select_slider, "Compute", "compute", range(1, most + 1), most, help=COMPUTE),
        lr_factor=state.segments(
            "Learning rate", "rate", {f: f"×{f:g}" for f in contests.LR_FACTORS}, 1.0, label_visibility="visible"
        ),
    )
    own = _own_tries(contest)
    with st.container(horizontal=True):
        if len(own) < contests.ENTRIES_EACH:
            label = f"Train try {len(own) + 1} of {contests.ENTRIES_EACH}"
            _button(label, "enter", lambda: contests.enter(workspace(), room, LECTURER, choice), False, any(own))
        with st.popover("Reveal the test scores", type="tertiary"):
            sentence("This ends the contest for everyone. Tries that are in training still count.")
            _button("End it and reveal", "reveal", lambda: contests.reveal(room))


def _own_tries(contest: Contest) -> list[bool]:
    """For each of the lecturer's, whether it is in training."""
    return [entry.waiting for entry in contest.entries if entry.seat == LECTURER]


def _follow(room: Room, contest: Contest, side: DeltaGenerator) -> None:
    leader = workspace()
    number, stage, link = len(room.record.contests) - 1, contest.stage, address.of(room)
    own = _own_tries(contest)

    def draw() -> None:
        now = room.record.contests[number]
        if stage == "open":
            budget = f"Up to {now.buffer_budget} images and compute {now.compute_budget}"
            address.badge(link, f"{budget} · {counted(room.present(), 'phone')} here")
        board.draw(now)

    def draw_own() -> None:
        for count, line in enumerate(board.results(room.record.contests[number])[LECTURER], 1):
            sheet.caption(f"Your try {count}: {line}")

    def ongoing() -> bool:
        contests.advance(leader, room)  # after a limit that held entries back
        now = room.record.contests[number]
        return (now.stage, _own_tries(now)) == (stage, own)  # or the buttons must change

    key, follow = (room, number, stage, link, *own), None if stage == "revealed" else ongoing
    screen.show("board", ("board", key), draw, follow)
    with side:
        screen.show("tries", ("tries", key), draw_own, follow)

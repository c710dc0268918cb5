"""Beat the lecturer, from the lecturer's side."""

from collections.abc import Callable

import streamlit as st

from app import sheet
from app.live import screen
from app.page_state import PageState
from app.room import address, board, showing
from app.text import counted, sentence
from app.workspace import refusable, workspace
from ccl.hosting.rooms import Room, contests, trials
from ccl.hosting.rooms.record import LECTURER, Choice, Contest, Scene
from ccl.methods import METHODS

COMPUTE = "One unit of compute is the operations of one epoch of plain SGD, for each task."


def show(room: Room, state: PageState) -> None:
    contest = contests.current(room)
    showing.lead(Scene(title="Beat the lecturer", contest=True))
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
            _follow(room, contest)
        else:
            sentence(
                f"Each student has {contests.ENTRIES_EACH} tries to pick a method and its settings within your budget. "
                "Every try is trained here, and a board ranks the players on validation images. "
                f"You play too, and at the end you reveal the scores on test images. {COMPUTE}"
            )


def _button(label: str, key: str, act: Callable[[], None], primary: bool = True) -> None:
    def press() -> None:
        with refusable():
            act()

    st.button(label, key=key, type="primary" if primary else "secondary", on_click=press)


def _offer_budget(room: Room, state: PageState) -> None:
    images = state.choose(st.select_slider, "Most stored images", "images", contests.BUFFER_BUDGETS, 100)
    compute = state.choose(st.select_slider, "Most compute", "budget", contests.COMPUTE_BUDGETS, 4, help=COMPUTE)
    label = "Start another contest" if room.record.contests else "Start the contest"
    _button(label, "begin", lambda: contests.begin(room, images, compute))


def _offer_entry(room: Room, contest: Contest, state: PageState) -> None:
    method = state.choose(
        st.selectbox, "Your method", "method", trials.OFFERED, "er", format_func=lambda name: METHODS[name].title
    )
    images, most, stores = contest.buffer_budget, contest.compute_budget, trials.stores_images(method)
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
    with st.container(horizontal=True):
        _button("Enter", "enter", lambda: contests.enter(workspace(), room, LECTURER, choice), primary=False)
        _button("Reveal the test scores", "reveal", lambda: contests.reveal(room))


def _follow(room: Room, contest: Contest) -> None:
    leader = workspace()
    number, stage, link = len(room.record.contests) - 1, contest.stage, address.of(room)

    def draw() -> None:
        now = room.record.contests[number]
        if stage == "open":
            budget = f"Up to {now.buffer_budget} images and compute {now.compute_budget}"
            address.badge(link, f"{budget} · {counted(room.present(), 'phone')} here")
        board.draw(now)
        for entry in now.entries:
            if entry.seat == LECTURER and entry.failed:
                sheet.caption(f"{board.settings(entry.choice)}: {entry.failed}")

    def ongoing() -> bool:
        contests.advance(leader, room)  # after a restart, or a limit that held entries back
        return room.record.contests[number].stage == stage

    screen.show("board", ("board", room, number, stage, link), draw, None if stage == "revealed" else ongoing)

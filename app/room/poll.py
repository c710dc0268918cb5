"""A question, put to a room: the phones guess, the spread is shown, and then the result over it."""

from collections.abc import Callable
from html import escape

import streamlit as st

from app import sheet
from app.live import screen
from app.room import address
from app.text import counted
from app.workspace import refusable
from ccl.hosting.rooms import Room
from ccl.hosting.rooms.record import Question


def spread(question: Question, playing: bool = False) -> None:
    """The counts stay hidden while guessing is open, so that nobody follows the crowd."""
    counts, rows = question.counts(), []
    for option, count in zip(question.options, counts, strict=True):
        share = 100 * count / max(sum(counts), 1) if question.closed else 0
        right = question.revealed and not playing and option in question.right
        rows.append(
            f'<div class="option{" right" if right else ""}" style="--share:{share:.0f}%">'
            f"<span>{'✓ ' if right else ''}{escape(option)}</span><b>{count if question.closed else ''}</b></div>"
        )
    sheet.html(f'<div class="spread">{"".join(rows)}</div>')


def conduct(room: Room, name: str, on_reveal: Callable[[], None] = lambda: None, playing: bool = False) -> None:
    """The lecturer's side."""

    def close() -> None:
        with refusable():
            room.close_question(name)

    def reveal() -> None:
        with refusable():
            room.reveal_question(name)
            on_reveal()

    def is_open() -> bool:
        return name in room.record.questions and not room.record.questions[name].closed  # it may be withdrawn

    def tally() -> None:
        guesses = counted(len(room.record.questions.get(name, question).guesses), "guess", "guesses")
        address.badge(link, f"{guesses} · {counted(room.present(), 'phone')} here")

    question, link = room.record.questions[name], address.of(room)
    spread(question, playing)
    if not question.closed:
        st.button("Show the guesses", key="close-question", type="primary", on_click=close)
        screen.show("tally", ("tally", room, name, link), tally, is_open)
    elif question.right and not question.revealed:
        st.button("Show the result", key="reveal-question", type="primary", on_click=reveal)

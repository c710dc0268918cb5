"""A question that the lecturer types on the spot."""

from html import escape

import streamlit as st

from app import navigation, sheet
from app.room import poll, showing
from app.text import literal
from app.workspace import refusable
from ccl.hosting.rooms import Room
from ccl.hosting.rooms.record import Question, Scene

YES_OR_NO = ["Yes", "No"]


def show(room: Room) -> None:
    """The last typed question, until it is over and has left the phones. Then a form for the next."""
    typed = [name for name, question in room.record.questions.items() if question.typed]
    if typed and (room.record.scene.question == typed[-1] or not _is_over(room.record.questions[typed[-1]])):
        _conduct(room, typed[-1])
    else:
        _offer_form(room, f"{room.code}-{len(typed)}")


def _is_over(question: Question) -> bool:
    return question.revealed or (question.closed and not question.right)


def _offer_form(room: Room, draft: str) -> None:
    """The draft stays out of the URL, where the class would read its answer."""
    text, choices, right = (f"{field}-{draft}" for field in ("question", "choices", "right"))

    def options() -> list[str]:
        return list(filter(None, map(str.strip, st.session_state[choices].splitlines()))) or YES_OR_NO

    def ask() -> None:
        with refusable():
            room.ask_typed(st.session_state[text], options(), list(filter(None, [st.session_state[right]])))

    with st.container(width=720):
        st.text_input("Question", key=text, autocomplete="off", persist_state="session")
        st.text_area("Choices, one to a line", key=choices, placeholder="\n".join(YES_OR_NO), persist_state="session")
        later = "None, or I will mark it after the guesses"
        st.selectbox("Right answer", options(), None, key=right, placeholder=later, persist_state="session")
        st.button("Ask the room", key="ask", type="primary", on_click=ask)


def _conduct(room: Room, name: str) -> None:
    def mark(right: list[str]) -> None:
        with refusable():
            room.reveal_question(name, right)

    def withdraw() -> None:
        with refusable():
            room.withdraw(name)

    question = room.record.questions[name]
    showing.lead(Scene(title="A question", question=name))
    words, side = st.columns([5, 6], gap="large")
    with words:
        sheet.html(f'<p class="sentence strong asked">{escape(question.text)}</p>')
    with side:
        poll.conduct(room, name)
    with words, st.container(horizontal=True, vertical_alignment="center"):
        if _is_over(question):
            st.button("Ask another", key="another", type="primary", on_click=showing.lead, args=[Scene()])
            navigation.link("course", "Lead the course")
        if question.closed:
            label = "Change the right answer" if question.right else "Mark a right answer"
            with st.popover(label, type="tertiary", key=f"marking-{question.right}"):  # a new one is shut
                for place, option in enumerate(question.options):
                    st.button(literal(option), key=f"mark-{place}", on_click=mark, args=[[option]])
                st.button("None is right", key="unmark", type="tertiary", on_click=mark, args=[[]])
        else:
            with st.popover("Withdraw", type="tertiary"):
                st.button("Delete it and its guesses", key="withdraw", on_click=withdraw)

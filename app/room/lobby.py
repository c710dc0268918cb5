"""Opening and closing a room, and what it leaves behind."""

from collections.abc import Sequence

import streamlit as st

from app import exports, navigation
from app.live import screen
from app.page_state import PageState
from app.room import address, door, poll
from app.text import counted, notice, sentence
from app.workspace import refusable, show_term, workspace
from ccl.hosting import rooms
from ccl.hosting.rooms import Room, tables


def offer_room(state: PageState) -> None:
    sentence(
        "Students scan a QR code, and their phones follow your step of the course. They guess each result before you "
        "show it, and can try to beat you in a contest. Nobody gives a name, and a phone sees only what you show it."
    )
    network = None if workspace().hosted else _pick_network(state)
    st.button("Open a room", key="open", type="primary", icon=":material/qr_code:", on_click=_open, args=[network])
    for problem in () if workspace().hosted else rooms.unreadable():
        notice(problem, "warning")
    show_term()
    _earlier(rooms.owned_by(workspace().owner))


def welcome(room: Room, state: PageState) -> None:
    if workspace().hosted or door.is_open():
        link = address.of(room)

        def draw() -> None:
            address.badge(link, f"{counted(room.present(), 'phone')} here", "large")

        screen.show("welcome", ("welcome", room, link), draw, lambda: room.is_open)
    else:
        notice("Phones cannot reach this room, since its network or its port is gone. Pick a network.", "warning")
    with st.container(horizontal=True, vertical_alignment="center"):
        navigation.link("course", "Lead the course")
        if not workspace().hosted:
            with st.popover("Network", type="tertiary"):
                st.button("Let the phones in here", key="move", on_click=_open, args=[_pick_network(state)])
        with st.popover("Close the room", type="tertiary"):
            sentence("Its guesses are kept, but it cannot be opened again.")
            st.button("Close it", key="close", on_click=_close, args=[room])


def guesses(room: Room) -> None:
    with st.container(horizontal=True):
        _downloads(room)
    show_term()
    asked = [question for question in room.record.questions.values() if question.guesses]
    for question in asked:
        sentence(question.text, strong=True)
        poll.spread(question)
    if not asked:
        sentence("Nobody has guessed yet. Lead the course, or ask a question of your own.")


def _pick_network(state: PageState) -> str:
    found = door.networks()
    label = "The network that the phones are on"
    return state.choose(
        st.selectbox, label, "network", list(found), next(iter(found)), format_func=found.get, width=420
    )


def _open(network: str | None) -> None:
    with refusable():
        room = workspace().open_room()
        if network:
            door.open_for(room, network)


def _close(room: Room) -> None:
    with refusable():
        room.close()
        door.shut()


def _downloads(room: Room) -> None:
    for name, table in (("guesses", tables.guesses), ("contests", tables.entries)):

        def content(table: tables.Maker = table) -> bytes:
            return table(room.record).csv().encode("utf-8-sig")

        exports.download(f"{name.capitalize()} as CSV", f"{name}-{room.code}.csv", content)


def _earlier(closed: Sequence[Room]) -> None:
    if closed:
        st.subheader("Earlier rooms")
    for room in closed:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.text(f"{room.code} · {room.record.created[:10]} · {counted(len(room.record.seats), 'phone')}")
            _downloads(room)
            with st.popover("Delete", type="tertiary", key=f"deleting {room.code}"):
                st.button("Delete it for good", key=f"delete {room.code}", on_click=rooms.delete, args=[room])

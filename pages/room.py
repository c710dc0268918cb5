import streamlit as st

from app import presenter
from app.page_state import PageState
from app.room import asking, contest, lobby
from app.workspace import workspace

VIEWS = {"join": "Join", "ask": "Ask a question", "contest": "Beat the lecturer", "guesses": "Guesses"}

state = PageState("room")
presenter.offer(state)
if (room := workspace().room()) is None:
    st.title("A class that answers back")
    lobby.offer_room(state)
elif (view := state.segments("View", "view", VIEWS)) == "join":
    lobby.welcome(room, state)
elif view == "ask":
    asking.show(room)
elif view == "contest":
    contest.show(room, state)
else:
    lobby.guesses(room)

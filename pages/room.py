import streamlit as st

from app import presenter
from app.desk import desk
from app.memory import Memory
from app.room import contest, lobby

VIEWS = {"join": "Join", "contest": "Beat the lecturer", "guesses": "Guesses"}

memory = Memory("room")
presenter.offer(memory)
if (room := desk().room()) is None:
    st.title("A class that answers back")
    lobby.offer_room(memory)
elif (view := memory.segments("View", "view", VIEWS)) == "join":
    lobby.welcome(room, memory)
elif view == "contest":
    contest.show(room, memory)
else:
    lobby.guesses(room)

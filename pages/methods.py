import streamlit as st

from app import compass, method_card, method_table, navigation
from app.page_state import PageState
from app.watch import race
from ccl.methods import METHODS

state = PageState("methods")
with st.container(horizontal=True, vertical_alignment="center"):
    st.title("Methods", width="content")
    view = state.segments("View", "view", {"one": "One method", "table": "All, by scenario", "compass": "Compass"})
    if view != "table":
        titles = method_table.menu()
        look = {"format_func": titles.get, "label_visibility": "collapsed", "width": 220, "clears": ["overlay"]}
        name = state.choose(st.selectbox, "Method", "method", list(titles), "ccl", **look)
        navigation.link("train", "Train it", methods=name, scenario=METHODS[name].scenarios[0])

if view == "table":
    method_table.show()
elif view == "compass":
    compass.show(state, f"{name},ewc")
else:
    left, right = st.columns(2, gap="large")
    with left:
        method_card.idea(METHODS[name])
        method_card.equations(METHODS[name])
    with right:
        if name == "ccl":
            race.play(race.recorded()[1:], race.draw_networks)
        method_card.reproduced(METHODS[name])
        method_card.costs(METHODS[name])
    method_card.source(METHODS[name])
    method_card.parameters(METHODS[name])

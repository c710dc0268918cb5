import math

import streamlit as st

from app import exports, navigation, run_list
from app.page_state import PageState
from app.text import counted, notice
from app.workspace import show_term, workspace

PER_PAGE = 15

state = PageState("runs")
st.title("Runs")
if outcome := st.session_state.pop("deleted", None):
    notice(outcome)
runs = workspace().runs()
for reason in workspace().unreadable():
    notice(reason, "warning")
if not runs:
    st.markdown("Nothing has been trained yet.")
    navigation.link("train", "Train something")

with st.container(horizontal=True, vertical_alignment="bottom"):
    search = state.get("search")
    st.text_input("Search", placeholder="A method, dataset or id", **state.bind("search", search, ["page"]))
    runs = [
        run
        for run in runs
        if all(word in f"{run.id} {run_list.describe(run)}".lower() for word in search.lower().split())
    ]
    pages = range(1, max(math.ceil(len(runs) / PER_PAGE), 1) + 1)
    page = state.choose(st.selectbox, "Page", "page", pages, 1, width=120) if len(pages) > 1 else 1
    exports.offer_import()
st.caption(f"{counted(len(runs), 'run')}, newest first.")
show_term()
for run in runs[(page - 1) * PER_PAGE : page * PER_PAGE]:
    run_list.show_row(run)

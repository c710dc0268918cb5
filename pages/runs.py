import math

import streamlit as st

from app import exports, navigation, run_list
from app.desk import desk
from app.memory import Memory
from app.text import counted, notice

PER_PAGE = 15

memory = Memory("runs")
st.title("Runs")
runs = desk().runs()
for reason in desk().unreadable():
    notice(reason, "warning")
if not runs:
    st.markdown("Nothing has been trained yet.")
    navigation.link("train", "Train something")

with st.container(horizontal=True, vertical_alignment="bottom"):
    search = memory.get("search")
    st.text_input("Search", placeholder="A method, dataset or id", **memory.bind("search", search, ["page"]))
    runs = [
        run
        for run in runs
        if all(word in f"{run.id} {run_list.describe(run)}".lower() for word in search.lower().split())
    ]
    pages = range(1, max(math.ceil(len(runs) / PER_PAGE), 1) + 1)
    page = memory.choose(st.selectbox, "Page", "page", pages, 1, width=120) if len(pages) > 1 else 1
    exports.offer_import()
st.caption(f"{counted(len(runs), 'run')}, newest first.")
for run in runs[(page - 1) * PER_PAGE : page * PER_PAGE]:
    run_list.show_row(run)

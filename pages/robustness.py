import streamlit as st

from app.page_state import PageState
from app.text import notice
from app.workbench import choosing, robustness

VIEWS = {"accuracy": robustness.accuracies, "image": robustness.one_image}

state = PageState("robustness")
with st.container(horizontal=True, vertical_alignment="center"):
    st.title("Robustness", width="content")
    runs, omissions = choosing.several(state, most=6, suggested=4)
    view = state.segments("View", "view", {"accuracy": "Accuracy", "image": "One image"})
for omission in omissions:
    notice(omission, "warning")
if runs:
    VIEWS[view](runs, choosing.labels(runs), state)
else:
    choosing.ask_for_runs()

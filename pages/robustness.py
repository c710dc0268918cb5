import streamlit as st

from app.memory import Memory
from app.workbench import choosing, robustness

VIEWS = {"accuracy": robustness.accuracies, "image": robustness.one_image}

memory = Memory("robustness")
with st.container(horizontal=True, vertical_alignment="center"):
    st.title("Robustness", width="content")
    runs = choosing.several(memory, most=6, suggested=4)
    view = memory.segments("View", "view", {"accuracy": "Accuracy", "image": "One image"})
if runs:
    VIEWS[view](runs, choosing.labels(runs), memory)
else:
    choosing.ask_for_runs()

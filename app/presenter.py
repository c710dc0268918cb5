"""Presenter mode: larger type, and nothing that a hall does not need."""

import streamlit as st

from app.memory import Memory

STYLE = """<style>
html { font-size: 20px !important; }
[data-testid="stHeader"], :has(> [class*="st-key-backstage"]) { display: none !important; }
[data-testid="stMainBlockContainer"] { padding: 0.7rem 1.2rem 1rem !important; max-width: none !important; }
</style>"""


def offer(memory: Memory) -> None:
    """The switch, in a corner. Presenting hides every container whose key starts with "backstage"."""
    with st.container(key="presenter", width="content"):
        presenting = memory.switch("Present", "present", False)
        st.html(STYLE if presenting else "<style></style>")

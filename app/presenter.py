"""Presenter mode: larger type, and nothing that a hall does not need."""

import streamlit as st

from app.page_state import PageState

STYLE = """<style>
html { font-size: 20px !important; }
[data-testid="stHeader"], :has(> [class*="st-key-backstage"]) { display: none !important; }
[data-testid="stMainBlockContainer"] { padding: 0.7rem 1.2rem 1rem !important; max-width: none !important; }
.teach { --around: 3rem; }
/* A step of the course gives its experiment the whole height: the buttons stay on the side of the words. */
@media (min-width: 1000px) {
  [data-testid="stColumn"]:has(.st-key-controls) { margin-top: -3.1rem; }
  .st-key-below-stage { position: fixed; left: 1.2rem; bottom: 0.4rem; width: auto; }
  :has(> .st-key-below-stage) { position: absolute; }
  :has(> .st-key-presenter):has(~ * .st-key-controls) { right: 64%; }
  .pixels.tiny { width: 1.3rem; }
}
</style>"""


def offer(state: PageState) -> None:
    """The switch, in a corner. Presenting hides every container whose key starts with "backstage"."""
    with st.container(key="presenter", width="content"):
        presenting = state.switch("Present", "present", False)
        st.html(STYLE if presenting else "<style></style>")

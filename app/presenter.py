"""Presenter mode: larger type, and nothing that a hall does not need."""

import streamlit as st

from app.page_state import PageState

STYLE = """<style>
[data-testid="stHeader"], :has(> [class*="st-key-backstage"]) { display: none !important; }
/* The switch has a margin of its own, where it covers nothing. */
[data-testid="stMainBlockContainer"] { padding: 0.7rem 2.2rem 1rem 1.2rem !important; max-width: none !important; }
:has(> .st-key-presenter) { right: 1.9rem !important; top: 0.7rem !important; }
:has(> .st-key-presenter) { transform: rotate(90deg) translate(100%, -100%); transform-origin: top right; }
.teach { --around: 3rem; }
@media (min-width: 1000px) {
  html:root { font-size: max(20px, min(100vw / 64, 100vh / 36)) !important; }
  /* A live race on Home has a row of words above the views. */
  html:root:has(.st-key-race):has(.st-key-views) { font-size: max(18px, min(100vw / 64, 100vh / 40)) !important; }
  /* A step of the course gives its experiment the whole height: the buttons stay on the side of the words. */
  [data-testid="stColumn"]:has(.st-key-controls) { margin-top: -3.1rem; --plot-pixel: calc(1rem / 20); }
  .st-key-below-stage { position: fixed; left: 1.2rem; bottom: 0.4rem; width: auto; }
  :has(> .st-key-below-stage) { position: absolute; }
}
</style>"""


def offer(state: PageState) -> None:
    """The switch, in a corner. Presenting hides every container whose key starts with "backstage"."""
    with st.container(key="presenter", width="content"):
        presenting = state.switch("Present", "present", False)
        st.html(STYLE if presenting else "<style></style>")

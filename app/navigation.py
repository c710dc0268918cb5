"""The pages, by the name that each has in the URL."""

from copy import copy
from functools import cache
from pathlib import Path
from typing import Any

import streamlit as st

from app.page_state import PAGE_ON_SHOW

ROOT = Path(__file__).resolve().parent.parent
ASSETS = ROOT / "assets"
RECORDINGS = ASSETS / "recordings"
LOGO = (ASSETS / "logo.svg").read_text("utf-8")
PAGES = {
    "home": "Home",
    "teach": "Teach",
    "course": "Course",
    "room": "Room",
    "methods": "Methods",
    "train": "Train",
    "data": "Data",
    "shape": "Shape lab",
    "robustness": "Robustness",
    "compare": "Compare",
    "study": "Study",
    "runs": "Runs",
}
# The top bar: the pages without a heading stand alone, and the others are in menus.
MENUS = {
    "": ("home", "teach", "train", "runs"),
    "Lecture": ("course", "room", "methods"),
    "Research": ("data", "study", "compare", "shape", "robustness"),
}


def page(name: str) -> Any:
    return copy(_page(name))  # Streamlit marks the one that a drawing may run


@cache
def _page(name: str) -> Any:
    return st.Page(ROOT / "pages" / f"{name}.py", title=PAGES[name], url_path=name, default=name == "home")


def link(name: str, label: str, **query: str) -> None:
    icon = ":material/arrow_forward:"
    if st.session_state.get(PAGE_ON_SHOW) != name:
        st.page_link(page(name), label=label, icon=icon, query_params=query)
    elif st.button(label, icon=icon, type="tertiary"):  # a link within a page would look like a late request
        go(name, **query)


def go(name: str, **query: str) -> None:
    st.session_state.pop(PAGE_ON_SHOW, None)
    st.switch_page(page(name), query_params=query)

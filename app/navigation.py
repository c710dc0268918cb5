"""The pages, by the name that each has in the URL."""

from pathlib import Path
from typing import Any

import streamlit as st

ROOT = Path(__file__).resolve().parent.parent
ASSETS = ROOT / "assets"
RECORDINGS = ASSETS / "recordings"
PAGES = {
    "home": "Home",
    "course": "Course",
    "methods": "Methods",
    "train": "Train",
    "data": "Data",
    "shape": "Shape lab",
    "robustness": "Robustness",
    "compare": "Compare",
    "study": "Study",
    "runs": "Runs",
}


def page(name: str) -> Any:
    return st.Page(ROOT / "pages" / f"{name}.py", title=PAGES[name], url_path=name, default=name == "home")


def link(name: str, label: str, **query: str) -> None:
    st.page_link(page(name), label=label, icon=":material/arrow_forward:", query_params=query)


def go(name: str, **query: str) -> None:
    st.switch_page(page(name), query_params=query)

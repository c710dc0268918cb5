"""Drawing a figure. `st.plotly_chart` rebuilds its node on every change, which flickers and loses the zoom."""

from importlib.resources import files
from typing import Any

import streamlit as st
from streamlit.components.v1 import declare_component

from app import sheet
from app.navigation import ASSETS

Figure = dict[str, Any]

_component = st.components.v2.component(
    "plot",
    html='<div class="plot" role="img"></div>',
    js=(ASSETS / "plot.js").read_text("utf-8"),
    isolate_styles=False,
)
_LIBRARY = f"component/{__name__}.plotly/plotly.min.js"


@st.cache_resource(show_spinner=False)  # declaring fails when several first visitors do it at once
def _serve_library() -> None:
    declare_component("plotly", path=str(files("plotly") / "package_data"))


def preload() -> None:
    """Serve Plotly's own copy of its script, and have the browser fetch it before the first chart."""
    _serve_library()
    _component(key="preload", data={"library": _LIBRARY})


def plot(figure: Figure, key: str, description: str) -> None:
    if not sheet.add({"figure": figure, "key": key, "description": description}):
        _component(key=key, data={"library": _LIBRARY, "figure": figure, "description": description})

"""Drawing a figure. `st.plotly_chart` rebuilds its node on every change, which flickers and loses the zoom."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from app import sheet
from app.live import screen

Figure = dict[str, Any]


def plot(figure: Figure, key: str, description: str, on_click: Callable[[Any, Any], None] | None = None) -> None:
    """`on_click` takes the x and y of a clicked point. It works on a page, but not within a sheet."""

    def listen() -> None:
        if on_click and (point := st.session_state[key]["report"]):
            on_click(point["x"], point["y"])

    part = {"figure": figure, "key": key, "description": description}
    if not sheet.add(part):
        screen.mount(key, {"picture": {"parts": [part]}, "clicks": bool(on_click)}, listen)

"""CLEVA-Compasses of several methods, overlaid."""

from collections.abc import Sequence

import streamlit as st

from app import exports, method_table, sheet
from app.charts import lessons
from app.charts.plot import plot
from app.page_state import PageState
from app.text import sentence
from ccl.methods import METHODS
from ccl.store.run import Run
from ccl.teaching import compass

STAR = "What a method does: 1 with supervision, 2 without. This is CCL Lab's reading of each method."
RING = "What CCL Lab reports of it: a filled band for each method."


def show(state: PageState, default: str) -> None:
    most = len(compass.COLOURS)
    names = [name for name in state.names("overlay", default) if method_table.scenarios_recorded(name)][:most]
    runs = [method_table.recorded(name) for name in names]
    with st.container(horizontal=True, vertical_alignment="center"):
        st.multiselect(
            "Methods to overlay",
            list(filter(method_table.scenarios_recorded, METHODS)),
            format_func=lambda name: METHODS[name].title,
            max_selections=most,
            label_visibility="collapsed",
            **state.bind("overlay", names),
        )
        exports.download("JSON", "cleva-compass.json", lambda: compass.as_json(runs))
    if runs:
        draw(runs)
    st.caption("The JSON file is in the format of the CLEVA-Compass tool.")


def draw(runs: Sequence[Run]) -> None:
    charts = ((STAR, "star", lessons.star([run.config.method for run in runs])), (RING, "ring", lessons.ring(runs)))
    for column, (words, key, figure) in zip(sheet.columns(2), charts, strict=True):
        with column:
            plot(figure, key, words)
            sentence(words)
    sheet.caption("The CLEVA-Compass is by Mundt et al., 2022.")

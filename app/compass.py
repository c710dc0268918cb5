"""CLEVA-Compasses of several methods, overlaid."""

from collections.abc import Sequence

import streamlit as st

from app import exports, method_table, sheet
from app.charts import lessons
from app.charts.plot import plot
from app.page_state import PageState
from app.text import notice, sentence
from app.wording import listed
from ccl.methods import METHODS
from ccl.store.run import Run
from ccl.teaching import compass

STAR = "What a method does: 1 with supervision, 2 without. This is CCL Lab's reading of each method."
RING = "What CCL Lab reports of it: a filled band for each method."


def show(state: PageState, default: str) -> None:
    most = len(compass.COLOURS)
    titles = method_table.menu()
    names = state.some_of("overlay", titles, default, most)
    runs = [method_table.recorded(name) for name in names if method_table.scenarios_recorded(name)]
    with st.container(horizontal=True, vertical_alignment="center"):
        st.multiselect(
            "Methods to overlay",
            list(titles),
            format_func=titles.__getitem__,
            max_selections=most,
            label_visibility="collapsed",
            **state.bind("overlay", names),
        )
        exports.download("JSON", "cleva-compass.json", lambda: compass.as_json(runs))
    if names:
        draw(runs, names)
    if unrecorded := [METHODS[name].title for name in names if not method_table.scenarios_recorded(name)]:
        notice(f"The ring and the JSON file need a recorded run on Fashion, so they leave out {listed(unrecorded)}.")
    st.caption("The JSON file is in the format of the CLEVA-Compass tool.")


def draw(runs: Sequence[Run], names: Sequence[str] = ()) -> None:
    """The star shows the methods with these names, or else those of the runs."""
    star = lessons.star(names or [run.config.method for run in runs])
    charts = [(STAR, "star", star), *([(RING, "ring", lessons.ring(runs))] if runs else [])]
    for column, (words, key, figure) in zip(sheet.columns(2), charts, strict=False):
        with column:
            plot(figure, key, words)
            sentence(words)
    sheet.caption("The CLEVA-Compass is by Mundt et al., 2022.")

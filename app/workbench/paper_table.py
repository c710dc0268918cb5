"""The table for a paper, and the controls that arrange it."""

from collections.abc import Sequence

import streamlit as st

from app.page_state import PageState
from app.text import notice
from ccl.analysis.summary import METRICS
from ccl.export import paper
from ccl.research.compare import Group
from ccl.research.layout import TableSpec

POOLING = "Runs pool only if they differ in nothing but the seed and the class order's seed."


def chosen_layout(groups: Sequence[Group], state: PageState) -> TableSpec:
    """What the link or the controls ask for, as far as it applies to these runs."""
    settings = _settings(groups)
    columns = state.some_of("columns", settings)
    rows = state.some_of("rows", [key for key in settings if key not in columns])
    return TableSpec(tuple(rows), tuple(columns), tuple(state.some_of("metrics", METRICS)))


def show(groups: Sequence[Group], state: PageState) -> None:
    layout, settings = chosen_layout(groups, state), _settings(groups)
    with st.popover("Rows and columns", icon=":material/table_edit:", key="layout"):
        free = [key for key in settings if key not in layout.columns]
        st.multiselect("Rows", free, placeholder="The methods", help=POOLING, **state.bind("rows", list(layout.rows)))
        st.multiselect("Columns", settings, placeholder="None", **state.bind("columns", list(layout.columns)))
        st.multiselect(
            "Metrics",
            list(METRICS),
            format_func=lambda key: METRICS[key].title,
            placeholder="The usual ones",
            **state.bind("metrics", list(layout.metrics)),
        )
    table = paper.table(groups, layout)
    st.html(f'<div class="scroll paper">{table.html()}</div>')
    for warning in table.warnings:
        notice(warning, "warning")


def _settings(groups: Sequence[Group]) -> list[str]:
    """Those in which the runs differ."""
    orders = {order for group in groups for _, order in group.repeats}
    named = [key for group in groups for key in group.differences]
    return list(dict.fromkeys(["method", *named, *(["order_seed"] if len(orders) > 1 else [])]))

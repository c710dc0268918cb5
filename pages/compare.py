import streamlit as st

from app import exports
from app.page_state import PageState
from app.text import notice
from app.workbench import choosing, comparison, paper_table
from ccl.research.compare import pool

state = PageState("compare")
with st.container(horizontal=True, vertical_alignment="center"):
    st.title("Compare", width="content")
    runs, omissions = choosing.several(state)
    groups = pool(runs)
    view = state.segments("View", "view", comparison.views(groups))
for omission in omissions:
    notice(omission, "warning")
if groups:
    comparison.VIEWS[view][1](groups, state)
    st.space("small")
    exports.of_groups(groups, layout=paper_table.chosen_layout(groups, state))
else:
    choosing.ask_for_runs()

import streamlit as st

from app import exports
from app.memory import Memory
from app.workbench import choosing, comparison, paper_table
from ccl.research.compare import pool

memory = Memory("compare")
with st.container(horizontal=True, vertical_alignment="center"):
    st.title("Compare", width="content")
    groups = pool(choosing.several(memory, most=100, suggested=30))
    view = memory.segments("View", "view", comparison.views(groups))
if groups:
    comparison.VIEWS[view][1](groups, memory)
    st.space("small")
    exports.of_groups(groups, layout=paper_table.chosen_layout(groups, memory))
else:
    choosing.ask_for_runs()

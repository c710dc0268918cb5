import streamlit as st

from app.forms import datasets, training
from app.page_state import PageState
from app.workbench import study
from ccl.data import catalog

state = PageState("study")
st.title("Does shape help?")
st.markdown(
    "The study trains CCL against a control whose second network sees RGB in place of edges, and against the "
    "paper's ablations. All arms share their seeds, so each seed gives one paired difference."
)
if past := study.pick_past(state):
    study.show_past(past)
else:
    dataset_column, scenario_column, *setting_columns, button_column = st.columns(
        [2.4, 1.5, 2, 1.4, 1.4, 1.4, 1.8], vertical_alignment="bottom"
    )
    with dataset_column:
        dataset = datasets.pick(state, clears=["scenario"], default="fashion-colour")
    if catalog.is_ready(dataset):
        with scenario_column:
            scenario = training.pick_scenario(state, dataset)
        if asked := study.form(state, dataset, scenario, setting_columns):
            study.show(*asked, button_column)
        else:
            button_column.button("Start the study", key="start", type="primary", width="stretch", disabled=True)
    else:
        state.keep_all()  # the rest of the form has to wait for the images
        datasets.offer_download(dataset)

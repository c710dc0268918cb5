import streamlit as st

from app import navigation, presenter
from app.forms import backbones, datasets, preview, training
from app.page_state import PageState
from app.room import showing
from app.text import notice
from app.watch import panel
from app.workspace import was_refused, workspace
from ccl.data import catalog
from ccl.errors import UserError

state = PageState("train")
pressed = st.session_state.get("start")  # known before the button is drawn, which saves drawing the page twice
runs = panel.remembered_runs(state, quietly=bool(pressed))
training.adopt(state, runs)
presenter.offer(state)
dataset_column, scenario_column, method_column, buffer_column, button_column = st.container(
    key="backstage-form"
).columns([2.3, 1.5, 3, 1.4, 2.6], vertical_alignment="bottom")
with dataset_column:
    dataset = datasets.pick(state, clears=training.DATASET_BOUND)

configs, missing = [], None
try:
    if catalog.is_ready(dataset):
        with scenario_column:
            scenario = training.pick_scenario(state, dataset)
        with method_column:
            methods = training.pick_methods(state, scenario)
        configs = [training.configure(state, dataset, scenario, method) for method in methods]
        if configs and (transfer := configs[0].transfer) and not transfer.weights.is_ready():
            missing = transfer.weights
        with buffer_column:
            training.pick_buffer(state, configs)
        if not methods:
            notice("Pick at least one method.")
    else:
        state.keep_all()  # the rest of the form has to wait for the images
        datasets.offer_download(dataset)
except UserError as error:
    notice(str(error), "error")
    st.button("Reset the settings", on_click=lambda: state.forget(state.values))

on_show, again = panel.compare(runs, configs)
if pressed and configs and not missing:
    state.set("methods", methods)
    panel.start(configs, state, again)
    if was_refused():
        st.rerun()  # the reason goes at the top
    runs = panel.remembered_runs(state)
    on_show, again = panel.compare(runs, configs)
if configs:
    with button_column, st.container(horizontal=True):
        with (advanced := st.popover("Advanced", key="advanced", on_change="rerun")):
            if advanced.open:  # its many fields would be most of the page's cost
                training.advanced(state, configs)
        label = "Train again" if again else "Start"
        icon = ":material/play_arrow:"
        st.button(label, key="start", type="primary", icon=icon, width="stretch", disabled=bool(missing))

with st.container():
    if missing and not on_show:
        backbones.offer_download(missing)
    elif configs and not on_show:
        preview.show_plan(configs, panel.pace(state))
        if runs:
            st.divider()
            st.subheader("The runs that you started before")
if runs:
    with st.container(key="watch"):
        showing.offer(runs, panel.watch(runs, state))
    if finished := [run for run in runs if run.history().final and workspace().owns(run)]:
        with st.container(key="backstage-label"):
            navigation.link("shape", "Label a photo of your own", view="saliency", source="upload", run=finished[-1].id)

import streamlit as st

from app import navigation, presenter
from app.forms import backbones, datasets, fields, preview, training
from app.page_state import PageState
from app.room import showing
from app.text import notice
from app.watch import panel
from app.workspace import was_refused, workspace
from ccl.data import catalog

state = PageState("train")
pressed = st.session_state.get("start")  # known before the button is drawn, which saves drawing the page twice
runs = panel.remembered_runs(state, quietly=bool(pressed))
names_only_runs = runs and not training.has_choices(state)
training.adopt(state, runs)
presenter.offer(state)
dataset_column, scenario_column, method_column, buffer_column, button_column = st.container(
    key="backstage-form"
).columns([2.3, 1.5, 3, 1.4, 2.6], vertical_alignment="bottom")
with dataset_column:
    dataset = datasets.pick(state, clears=training.DATASET_BOUND)

is_ready = catalog.is_ready(dataset)
with scenario_column:
    scenario = training.pick_scenario(state, dataset, training.wanted_methods(state))
with method_column:
    methods = training.pick_methods(state, scenario)
configs, mistakes = training.configure(state, dataset, scenario, methods) if is_ready else ([], {})
with buffer_column:
    training.pick_buffer(state, configs, mistakes)
transfer = configs[0].transfer if configs else None
missing = transfer.weights if transfer and not transfer.weights.is_ready() else None
can_start = bool(configs) and not mistakes and not missing

with st.container(key="form-notice"):
    fields.show_mistakes(state, mistakes)
    training.show_changes(state, scenario, methods, configs)
    if not configs:
        state.keep_all()  # the rest of the form has to wait
    if not is_ready:
        datasets.offer_download(dataset)
    elif not methods:
        notice("Pick at least one method.")
    elif not configs and datasets.reading(state):
        navigation.link("data", "Check the reading", dataset=dataset, **datasets.reading(state))

if names_only_runs:  # the form may be unable to describe them, and its plan must not push them off the screen
    state.notes["as opened"] = configs
is_as_opened = bool(runs) and state.notes.get("as opened") == configs
on_show, again = panel.compare(runs, configs)
if pressed and can_start:
    state.set("methods", methods)
    panel.start(configs, state, again)
    if was_refused():
        st.rerun()  # the reason goes at the top
    runs = panel.remembered_runs(state)
    on_show, again = panel.compare(runs, configs)
with button_column, st.container(horizontal=True):
    with (advanced := st.popover("Advanced", key="advanced", on_change="rerun", disabled=not configs)):
        if advanced.open and configs:  # its many fields would be most of the page's cost
            training.advanced(state, configs, mistakes)
    label = "Train again" if again and can_start else "Start"
    st.button(label, key="start", type="primary", icon=":material/play_arrow:", width="stretch", disabled=not can_start)

with st.container():
    if missing and not on_show:
        backbones.offer_download(missing)
    elif can_start and not on_show and not is_as_opened:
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

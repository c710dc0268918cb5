import streamlit as st

from app import navigation
from app.forms import datasets
from app.page_state import PageState
from app.text import notice
from app.workbench import choosing, cues, filters, inside, scope, subject
from ccl.data import catalog
from ccl.settings.config import RunConfig
from ccl.settings.experiment import Experiment

VIEWS = {
    "saliency": ("Where it looks", inside.where_it_looks),
    "map": ("Feature map", inside.features),
    "layers": ("Layers", inside.by_layer),
    "confusion": ("Confusion", inside.confusion),
    "conflict": ("Cue conflict", cues.conflict),
    "disagreements": ("Shape against RGB", cues.disagreements),
}

state = PageState("shape")
titles = {"filter": "The filter"} | {name: title for name, (title, _) in VIEWS.items()}
heading, views = st.columns([1, 4], vertical_alignment="center")
heading.title("Shape lab")
with views:
    view = state.segments("View", "view", titles)

if view == "filter":
    source, image = st.columns([1, 3], vertical_alignment="bottom")
    with source:
        dataset = datasets.pick(state, default="fashion-colour")
    if catalog.is_ready(dataset):
        config = RunConfig(dataset=dataset, **datasets.reading(state))
        with image:
            chosen = subject.pick(state, lambda: Experiment(config).scenario, default="photo")
        if chosen:
            filters.show(chosen, dataset, state)
    else:
        datasets.offer_download(dataset)
else:
    needs_shape = view == "disagreements"
    runs = [run for run in choosing.finished() if "shape" in run.manifest.networks or not needs_shape]
    if runs := [run for run in runs if scope.saved_tasks(run)]:
        VIEWS[view][1](scope.pick(state, runs, counts_images=view != "saliency"), state)
    else:
        notice(f"This view questions a finished {'CCL run' if needs_shape else 'run'}, and there is none yet.")
        navigation.link("train", "Train CCL on tinted clothes", dataset="fashion-colour", methods="ccl")

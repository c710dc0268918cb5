import streamlit as st

from app import navigation
from app.page_state import PageState
from app.text import notice
from app.workbench import conflict, cues, filters, inside, reliance, scope

# First what is about shape, and then the views that suit any question about a network.
TITLES = {
    "disagreements": "Shape against RGB",
    "conflict": "Cue conflict",
    "reliance": "Reliance",
    "colour": "Colour test",
    "filter": "The filter",
    "saliency": "Where it looks",
    "map": "Feature map",
    "layers": "Layers",
    "confusion": "Confusion",
}
OF_ONE_RUN = {
    "disagreements": cues.disagreements,
    "reliance": reliance.show,
    "colour": cues.colour_test,
    "saliency": inside.where_it_looks,
    "map": inside.features,
    "layers": inside.by_layer,
    "confusion": inside.confusion,
}

state = PageState("shape")
st.title("Shape lab: what does a network go by?")
view = state.segments("View", "view", TITLES)
runs = scope.questionable()
run = scope.kept_run(state, runs)

if view == "filter":
    filters.show(run, state)
elif view == "conflict":
    conflict.show(run, runs, state)
elif run:
    chosen = scope.pick(state, run, runs, counts_images=view != "saliency", one_task=view != "reliance")
    OF_ONE_RUN[view](chosen, state)
else:
    if view == "disagreements":
        notice("CCL trains one network on images and one on their edges. Train it, and see where the two disagree.")
    else:
        notice("This view questions a finished run, and there is none yet.")
    navigation.link("train", "Train CCL on tinted clothes", dataset="fashion-colour", methods="ccl")
    if view == "disagreements":
        filters.show(None, state)

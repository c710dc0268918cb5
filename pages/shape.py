import streamlit as st

from app import navigation
from app.forms import datasets
from app.memory import Memory
from app.text import notice
from app.workbench import choosing, cues, filters, subject
from ccl.data import catalog
from ccl.inspection.snapshot import final_snapshot
from ccl.settings import assembly
from ccl.settings.config import RunConfig

memory = Memory("shape")
titles = {"filter": "The filter"} | {name: title for name, (title, _) in cues.VIEWS.items()}
heading, views = st.columns([1, 4], vertical_alignment="center")
heading.title("Shape lab")
with views:
    view = memory.segments("View", "view", titles)

if view == "filter":
    source, image = st.columns([1, 3], vertical_alignment="bottom")
    with source:
        dataset = datasets.pick(memory, default="fashion-colour")
    if not catalog.is_ready(dataset):
        datasets.offer_download(dataset)
        st.stop()
    config = RunConfig(dataset=dataset, **datasets.reading(memory))
    with image:
        chosen = subject.pick(memory, assembly.scenario_of(config, assembly.dataset_of(config)), default="photo")
    if chosen:
        filters.show(chosen, dataset, memory)
elif runs := [run for run in choosing.finished() if "shape" in run.manifest.networks]:
    cues.VIEWS[view][1](final_snapshot(choosing.one(memory, runs)), memory)
else:
    notice("This view questions a finished CCL run, and there is none yet.")
    navigation.link("train", "Train CCL on tinted clothes", dataset="fashion-colour", methods="ccl")

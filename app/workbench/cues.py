"""What shape contributes to one finished CCL run."""

from functools import lru_cache

import cv2
import numpy as np
import streamlit as st

from app.charts import research
from app.charts.plot import plot
from app.memory import Memory
from app.pictures import show_captioned
from app.text import notice, sentence, table
from app.workbench import subject
from ccl.data.dataset import Split
from ccl.inspection import cues
from ccl.inspection.snapshot import Snapshot
from ccl.training.evaluation import spread_rows

GALLERY = 8
NETWORKS = {"working": "Working model", "shape": "Shape learner", "semantic": "Semantic memory"}

_answers, _conflict = lru_cache(maxsize=2)(cues.answers), lru_cache(maxsize=2)(cues.cue_conflict)


def saliency(state: Snapshot, memory: Memory) -> None:
    chosen = subject.pick(memory, state.scenario)
    if chosen is None:
        return
    image = chosen.fitted(state.scenario)
    edges = state.examples(Split(image[None], np.zeros(1, np.int64)), 0, "shape").shapes
    assert edges is not None
    items = [(image, chosen.caption), (edges[0].cpu().numpy(), "What the shape learner sees")]
    for network in state.method.networks:
        chances = state.probabilities(image[None], chosen.task, network)[0]
        strength = (cues.saliency(state, image, chosen.task, network) * 255).astype(np.uint8)
        heat = np.asarray(cv2.applyColorMap(strength, cv2.COLORMAP_INFERNO)[..., ::-1], np.uint8)
        items.append((heat, f"{NETWORKS[network]}\n{state.scenario.outputs[chances.argmax()]}, {chances.max():.0%}"))
    sentence("Each network's answer, with its saliency: the brighter a pixel, the more it moves that answer.")
    show_captioned(items, "wide")


def disagreements(state: Snapshot, memory: Memory) -> None:
    found, names = _answers(state), state.scenario.outputs
    working, shape = found.of["working"], found.of["shape"]
    sentence(f"Working model and shape learner disagree on {np.sum(working != shape):,} of {len(shape):,} test images.")
    cases = {
        "Only the shape learner is right": shape == found.labels,
        "Only the working model is right": working == found.labels,
        "Both are wrong": (shape != found.labels) & (working != found.labels),
    }
    for title, holds in cases.items():
        rows = np.flatnonzero(holds & (working != shape))
        st.markdown(f"**{title}:** {len(rows):,}")
        show_captioned(
            [
                (
                    found.images[row],
                    f"True: {names[found.labels[row]]}\nWorking: {names[working[row]]}\nShape: {names[shape[row]]}",
                )
                for row in rows[spread_rows(len(rows), GALLERY)]
            ]
        )


def gains(state: Snapshot, memory: Memory) -> None:
    names = state.scenario.outputs
    working, shape = (_answers(state).class_accuracy(network, len(names)) for network in ("working", "shape"))
    gain = {name: s - w for name, w, s in zip(names, working, shape, strict=True) if w is not None and s is not None}
    words = "The shape learner's accuracy minus the working model's, for each class. Above zero, edges serve better."
    sentence(f"{words} This is one run: the Study page tests whether shape helps.")
    plot(research.gains(gain), "gains", words)


def confusion(state: Snapshot, memory: Memory) -> None:
    words = "Each row shows what the images of one class were taken for. A perfect network fills only the diagonal."
    sentence(words)
    names, networks = state.scenario.outputs, state.method.networks
    for column, network in zip(st.columns(len(networks)), networks, strict=True):
        with column:
            st.markdown(f"**{NETWORKS[network]}**")
            plot(
                research.confusion(_answers(state).confusion(network, len(names)), names), f"confusion-{network}", words
            )


def conflict(state: Snapshot, memory: Memory) -> None:
    found, names = _conflict(state), state.scenario.outputs
    if found is None:
        return notice("This test needs colour images. Try a run on the tinted Fashion dataset, or on your own photos.")
    images, labels = found.answers.images, found.answers.labels
    sentence(
        f"{len(images):,} test images, each in the colours of another class. Shape bias is the share of answers "
        "that follow the shape, among those that follow either cue."
    )
    rows = spread_rows(len(images), GALLERY)
    show_captioned([(images[r], f"Shape: {names[labels[r]]}\nColour: {names[found.colour_labels[r]]}") for r in rows])
    shares = {NETWORKS[name]: [*found.shares(name), found.shape_bias(name)] for name in state.method.networks}
    table(
        ["Network", "Follows shape", "Follows colour", "Shape bias"],
        [[name, *("n/a" if share is None else f"{share:.0%}" for share in row)] for name, row in shares.items()],
    )


VIEWS = {
    "saliency": ("Saliency", saliency),
    "disagreements": ("Disagreements", disagreements),
    "gains": ("Gain by class", gains),
    "confusion": ("Confusion", confusion),
    "conflict": ("Cue conflict", conflict),
}

"""What shape contributes to one finished run."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import streamlit as st

from app.charts import research
from app.charts.plot import plot
from app.page_state import PageState
from app.pictures import show_captioned
from app.text import notice, sentence, table
from app.workbench.scope import Scope, title
from ccl.inspection import cues
from ccl.training.evaluation import spread_rows

GALLERY = 8

_answers, _conflict = lru_cache(maxsize=2)(cues.answers), lru_cache(maxsize=2)(cues.colour_test)


def answers_of(scope: Scope) -> cues.Answers:
    learner = scope.learner
    if learner.method.setup.reads_features:  # they are kept, so all images cost nothing
        return _answers(learner)
    with st.spinner(scope.working(scope.images() * len(learner.method.networks))):
        return _answers(learner, scope.images())


def disagreements(scope: Scope, state: PageState) -> None:
    found, names = answers_of(scope), scope.learner.scenario.outputs
    _gains(found, names)
    working, shape = found.of["working"], found.of["shape"]
    sentence(f"Working model and shape learner disagree on {np.sum(working != shape):,} of {len(shape):,} test images.")
    cases = {
        "Only the shape learner is right": shape == found.labels,
        "Only the working model is right": working == found.labels,
        "Both are wrong": (shape != found.labels) & (working != found.labels),
    }
    for case, holds in cases.items():
        rows = np.flatnonzero(holds & (working != shape))
        st.markdown(f"**{case}:** {len(rows):,}")
        show_captioned(
            [
                (
                    found.images[row],
                    f"True: {names[found.labels[row]]}\nWorking: {names[working[row]]}\nShape: {names[shape[row]]}",
                )
                for row in rows[spread_rows(len(rows), GALLERY)]
            ]
        )


def _gains(found: cues.Answers, names: Sequence[str]) -> None:
    working, shape = (found.class_accuracy(network, len(names)) for network in ("working", "shape"))
    gain = {name: s - w for name, w, s in zip(names, working, shape, strict=True) if w is not None and s is not None}
    words = "The shape learner's accuracy minus the working model's, for each class. Above zero, edges serve better."
    sentence(f"{words} This is one run: the Study page tests whether shape helps.")
    plot(research.gains(gain), "gains", words)


def conflict(scope: Scope, state: PageState) -> None:
    learner = scope.learner
    with st.spinner(scope.working(scope.images() * len(learner.method.networks))):
        found, names = _conflict(learner, scope.images()), learner.scenario.outputs
    if found is None:
        return notice("This test needs colour images. Try a run on the tinted Fashion dataset, or on your own photos.")
    images, labels = found.answers.images, found.answers.labels
    sentence(
        f"{len(images):,} test images, each in the colours of another class. Shape bias is the share of answers "
        "that follow the shape, among those that follow either cue."
    )
    rows = spread_rows(len(images), GALLERY)
    show_captioned([(images[r], f"Shape: {names[labels[r]]}\nColour: {names[found.colour_labels[r]]}") for r in rows])
    shares = {title(name): [*found.shares(name), found.shape_share(name)] for name in learner.method.networks}
    table(
        ["Network", "Follows shape", "Follows colour", "Shape bias"],
        [[name, *("n/a" if share is None else f"{share:.0%}" for share in row)] for name, row in shares.items()],
    )

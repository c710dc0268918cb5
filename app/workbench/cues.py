"""What shape contributes to one finished run."""

from functools import lru_cache

import numpy as np
import streamlit as st

from app import exports, navigation
from app.charts import research
from app.charts.plot import plot
from app.page_state import PageState
from app.pictures import show_captioned
from app.text import notice, sentence, table
from app.workbench.scope import Scope
from ccl.export import shape_figures
from ccl.export.shape_figures import GALLERY
from ccl.inspection import cues
from ccl.training.evaluation import spread_rows

_answers, _colour_test = lru_cache(maxsize=2)(cues.answers), lru_cache(maxsize=2)(cues.colour_test)


def answers_of(scope: Scope) -> cues.Predictions:
    learner = scope.learner
    if learner.method.setup.reads_features:  # they are kept, so all images cost nothing
        return _answers(learner)
    with st.spinner(scope.working(scope.images() * len(learner.method.networks))):
        return _answers(learner, scope.images())


def disagreements(scope: Scope, state: PageState) -> None:
    config = scope.run.config
    if not {"working", "shape"} <= set(scope.run.manifest.networks):
        notice("This run has no shape learner to set against its working model. Choose a CCL run, or another view.")
        return navigation.link("train", "Train CCL on tinted clothes", dataset="fashion-colour", methods="ccl")
    found, names, second = answers_of(scope), scope.learner.outputs, config.network_title("shape")
    gains, working, shape = found.gains(names), found.of["working"], found.of["shape"]
    if config.is_rgb_control:
        words = "This run is the control: both its networks see RGB. The twin's accuracy minus the working model's."
    else:
        words = "The shape learner's accuracy minus the working model's. Above zero, the shape view serves better."
    sentence(f"{words} This is one run: the Study page tests whether shape helps.")
    chart = research.gains(gains)
    chart["layout"]["yaxis"]["title"] = {"text": f"{second} minus working (points)"}
    plot(chart, "gains", words)
    sentence(f"The two disagree on {np.sum(working != shape):,} of {len(shape):,} test images.")
    cases = {
        f"{second} alone is right": shape == found.labels,
        "Working model alone is right": working == found.labels,
        "Both are wrong": (shape != found.labels) & (working != found.labels),
    }
    galleries, short = {}, second.split()[0].replace("RGB", "Twin")
    for case, holds in cases.items():
        rows = np.flatnonzero(holds & (working != shape))
        sentence(heading := f"{case}: {len(rows):,}", strong=True)
        galleries[heading] = [
            (
                found.images[row],
                f"True: {names[found.labels[row]]}\nWorking: {names[working[row]]}\n{short}: {names[shape[row]]}",
            )
            for row in rows[spread_rows(len(rows), GALLERY)]
        ]
        show_captioned(galleries[heading])
    disagreeing = shape_figures.pictures("Where the two disagree", "", galleries)
    exports.of_figures({"shape-against-rgb": shape_figures.gains(gains, second), "disagreements": disagreeing})


def colour_test(scope: Scope, state: PageState) -> None:
    learner = scope.learner
    with st.spinner(scope.working(scope.images() * len(learner.method.networks))):
        found = _colour_test(learner, scope.images())
    if found is None:
        return notice("This test needs colour images of two learned classes. Try a run on the tinted Fashion dataset.")
    sentence(
        f"{len(found.colour_labels):,} test images, each in the colours of another class that has been learned. "
        "This sets shape against colour, so it cannot be compared with the cue conflict's shape bias."
    )
    show_captioned(shown := shape_figures.recoloured(found, learner.outputs))
    titles = {network: scope.run.config.network_title(network) for network in learner.method.networks}
    shares = {title: [*found.shares(network), found.shape_share(network)] for network, title in titles.items()}
    table(
        ["Network", "Follows shape", "Follows colour", "Shape, of those two"],
        [[name, *("n/a" if share is None else f"{share:.0%}" for share in row)] for name, row in shares.items()],
    )
    recoloured = shape_figures.pictures("Images of the colour test", "", {"": shown})
    exports.of_figures({"colour-test": shape_figures.colour_test(found, titles), "recoloured": recoloured})

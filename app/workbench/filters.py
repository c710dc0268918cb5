"""The shape filter, stage by stage."""

import numpy as np
import streamlit as st

from app import navigation
from app.page_state import PageState
from app.pictures import show_captioned
from app.text import sentence
from app.workbench.subject import Subject
from ccl.vision.shape import EDGE_FILTERS, stages


def show(subject: Subject, dataset: str, state: PageState) -> None:
    kinds, scales, blurs = st.columns(3, gap="large")
    with kinds:
        titles = {name: name.capitalize() for name in EDGE_FILTERS}
        edges = state.segments("Edges", "edges", titles, label_visibility="visible")
    with scales:
        scale = state.choose(st.select_slider, "Enlargement", "scale", [1, 2, 3, 4], 2, format_func="{}×".format)
    with blurs:
        blur = state.choose(st.select_slider, "Blur", "blur", [1, 3, 5, 7, 9], 3, format_func="{0}×{0}".format)

    steps = {name: np.asarray(view, np.uint8) for name, view in stages(subject.image, edges, scale, blur).items()}
    captions = [
        f"1. Enlarged {scale}×",
        "2. Grey",
        f"3. Blurred {blur}×{blur}",
        f"4. {edges.capitalize()} edges",
        "5. Shrunk back",
    ]
    sentence("What the shape learner sees is made in five steps. Training always uses 2× and 3×3, as the paper does.")
    show_captioned([(subject.image, subject.caption), *zip(steps.values(), captions, strict=True)], "wide")

    sentence("Sobel and Prewitt keep the strength of an edge. Canny keeps only thin lines.")
    for column, name in zip(st.columns(len(titles)), titles, strict=True):
        with column:
            view = np.asarray(stages(subject.image, name, scale, blur)["shrunk"], np.uint8)
            show_captioned([(view, name.capitalize())], "wide")
            query = {"dataset": dataset, "methods": "ccl", "ccl.shape_filter": name}
            navigation.link("train", f"Train CCL with {name.capitalize()}", **query)

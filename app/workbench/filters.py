"""A picture and its shape view: at its own size, at the network's, and stage by stage."""

from functools import partial
from pathlib import Path

import numpy as np
import streamlit as st

from app import exports, navigation
from app.forms import datasets
from app.page_state import PageState
from app.pictures import png, show_captioned
from app.text import sentence
from app.workbench import subject, wipe
from app.workspace import workspace
from ccl.data import catalog
from ccl.data.dataset import Images
from ccl.export.shape_figures import pictures
from ccl.settings.config import RunConfig
from ccl.settings.experiment import Experiment
from ccl.store.restore import experiment_of
from ccl.store.run import Run
from ccl.vision.shape import EDGE_FILTERS, filter_names, shape_view, stages

LONGEST_SIDE, HOSTED_LONGEST_SIDE = 2048, 1024


def show(run: Run | None, state: PageState) -> None:
    own = run.config if run and _is_here(run.config.dataset) else None
    source, image = st.columns([1, 3], vertical_alignment="bottom")
    with source:
        dataset = datasets.pick(state, default=own.dataset if own else "fashion-colour")
    if not catalog.is_ready(dataset):
        return datasets.offer_download(dataset)
    if run and run.config.dataset == dataset:
        scenario = experiment_of(run).scenario
    else:
        scenario = Experiment(RunConfig(dataset=dataset, **datasets.reading(state))).scenario
    longest = HOSTED_LONGEST_SIDE if workspace().hosted else LONGEST_SIDE
    with image:
        chosen = subject.pick(state, lambda: scenario, default="photo", longest_side=longest)
    if chosen:
        usual = run.config.params.get("shape_filter") if run else None
        _look(chosen.image, chosen.fitted_to(scenario.recipe), chosen.caption, longest, dataset, usual, state)


def _is_here(dataset: str) -> bool:
    """A run from the command line names a path, which is not among the app's own datasets."""
    return dataset in workspace().datasets() or (workspace().may_use(dataset) and Path(dataset).exists())


def _look(
    whole: Images, small: Images, caption: str, longest: int, dataset: str, usual: object, state: PageState
) -> None:
    kinds, scales, blurs = st.columns(3, gap="large")
    titles = {name: name.capitalize() for name in filter_names()}
    with kinds:
        default = str(usual) if usual in titles else "sobel"
        edges = state.segments("Edges", "edges", titles, default, label_visibility="visible")
    fixed = edges not in EDGE_FILTERS  # a plug-in has steps of its own
    with scales:
        rest = {"format_func": "{}×".format, "disabled": fixed}
        scale = state.choose(st.select_slider, "Enlargement", "scale", [1, 2, 3, 4], 2, **rest)
    with blurs:
        rest = {"format_func": "{0}×{0}".format, "disabled": fixed}
        blur = state.choose(st.select_slider, "Blur", "blur", [1, 3, 5, 7, 9], 3, **rest)

    def view(image: Images, name: str) -> Images:
        if name in EDGE_FILTERS:
            return np.asarray(stages(image, name, scale, blur)["shrunk"], np.uint8)
        return shape_view(image[None], name)[0]

    outlined, is_cut = view(whole, edges), max(whole.shape[:2]) == longest
    size = f"{_size(whole)}, the most that this page shows" if is_cut else f"its own {_size(whole)}"
    both = [(whole, f"{caption}\n{_size(whole)}"), (outlined, titles[edges])]
    gotten = [(small, f"As the network gets it\n{_size(small)}"), (view(small, edges), titles[edges])]
    with st.container(horizontal=True, gap="large"):
        with st.container(width="content"):
            wipe.show(whole, outlined, caption, f"At {size}")
        with st.container(width="content"):
            wipe.show(small, gotten[1][0], "As the network gets it", f"At {_size(small)}")

    rows = {}
    if not fixed:
        steps = [np.asarray(step, np.uint8) for step in stages(small, edges, scale, blur).values()]
        names = [f"1. Enlarged {scale}×", "2. Grey", f"3. Blurred {blur}×{blur}", f"4. {titles[edges]} edges"]
        rows["The steps"] = list(zip(steps, [*names, "5. Shrunk back"], strict=True))
        sentence("The network's shape view is made in five steps. Training always uses 2× and 3×3, as the paper does.")
        show_captioned(rows["The steps"], "wide")
    rows["The filters"] = [(view(small, name), title) for name, title in titles.items()]
    sentence("Sobel and Prewitt keep the strength of an edge. Canny keeps only thin lines.")
    for column, name, shown in zip(st.columns(len(titles)), titles, rows["The filters"], strict=True):
        with column:
            show_captioned([shown], "wide")
            query = {"dataset": dataset, "methods": "ccl", "ccl.shape_filter": name}
            navigation.link("train", f"Train CCL with {titles[name]}", **query)
    with st.container(horizontal=True):
        exports.of_figures(
            {
                "shape-view": pictures("A picture and its shape view", "", {"": [*both, *gotten]}),
                "shape-filter": pictures("The shape filter", "", rows),
            }
        )
        exports.download("Shape view (PNG)", f"{edges}.png", partial(png, outlined))


def _size(image: Images) -> str:
    return f"{image.shape[1]}×{image.shape[0]}"

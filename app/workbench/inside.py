"""Looking inside any finished run: where its networks look, their features, their layers and their mistakes."""

from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np
import streamlit as st

from app import exports
from app.charts import inside, research
from app.charts.plot import plot
from app.page_state import PageState
from app.pictures import show_captioned
from app.text import counted, notice, sentence
from app.workbench import subject
from app.workbench.cues import answers_of
from app.workbench.scope import Scope, pick_network
from ccl.data.dataset import Images, Split
from ccl.export import shape_figures
from ccl.inspection import attention, feature_map, layers
from ccl.training.evaluation import spread_rows

SHOWN_SIDE, GALLERY, MAPPED_STATES = 192, 15, 20
KINDS = {"regions": "Regions", "pixels": "Pixels"}
NO_LAYERS = "This method's network does not show its layers, so there is nothing to look at here."

_diagnose = lru_cache(maxsize=16)(layers.diagnose)


def where_it_looks(scope: Scope, state: PageState) -> None:
    learner = scope.learner
    chosen = subject.pick(state, lambda: learner.scenario)
    if chosen is None or (task := subject.pick_task(state, chosen, [learner])) is None:
        return
    image, task = chosen.fitted(learner), min(task, learner.task)
    told = task + 1 if learner.method.setup.scenario == "task" else None
    kind = state.segments("Detail", "detail", KINDS)
    items, in_regions = [(image, chosen.caption)], False
    for network in learner.method.networks:
        examples = learner.examples(Split(image[None], np.zeros(1, np.int64)), task, network, from_pixels=True)
        edges = examples.shapes if network in learner.method.second_view_networks else None
        view = image if edges is None else edges[0].cpu().numpy()
        heat = attention.regions(learner, image, task, network) if kind == "regions" else None
        in_regions |= heat is not None
        shown = _coloured(attention.pixels(learner, image, task, network)) if heat is None else _overlaid(heat, view)
        chances = learner.labeller.probabilities(image[None], network, told)[0]
        config = scope.run.config
        if network in learner.method.second_view_networks[:1] and not config.is_rgb_control:  # they all see the same
            items.append((view, "The shape view"))
        items.append(
            (shown, f"{config.network_title(network)}\n{learner.outputs[chances.argmax()]}, {chances.max():.0%}")
        )
    if in_regions:
        sentence("Each network's answer. The brighter a region, the more it speaks for that answer, as in Grad-CAM.")
    else:
        sentence("Each network's answer, with its saliency: the brighter a pixel, the more it moves that answer.")
    show_captioned(items, "wide")
    exports.of_figures({"saliency": shape_figures.pictures("Where it looks", "", {"": items})})


def _coloured(heat: attention.Heat) -> Images:
    return np.asarray(cv2.applyColorMap((255 * heat).astype(np.uint8), cv2.COLORMAP_INFERNO)[..., ::-1], np.uint8)


def _overlaid(heat: attention.Heat, view: Images) -> Images:
    size = (SHOWN_SIDE, SHOWN_SIDE * view.shape[0] // view.shape[1])
    grey = cv2.resize(view.mean(2), size, interpolation=cv2.INTER_NEAREST)[..., None]
    return (0.45 * grey + 0.55 * _coloured(np.asarray(cv2.resize(heat, size), np.float32))).astype(np.uint8)


@lru_cache(maxsize=8)
def _mapped(scope: Scope, tasks: tuple[int, ...], network: str) -> feature_map.FeatureMap | None:
    return feature_map.feature_map(scope.learner, map(scope.after, tasks), network, _mapped_images(scope))


def _mapped_images(scope: Scope) -> int:
    return feature_map.IMAGES if scope.learner.features_are_fixed else max(scope.images(feature_map.IMAGES), 150)


def features(scope: Scope, state: PageState) -> None:
    network, final = pick_network(state, scope.run), replace(scope, task=scope.saved[-1])
    tasks = tuple(sorted({scope.task, *np.array(scope.saved)[spread_rows(len(scope.saved), MAPPED_STATES)].tolist()}))
    fixed = final.learner.features_are_fixed
    with st.spinner(scope.working(0 if fixed else len(tasks) * _mapped_images(final))):
        found = _mapped(final, tasks, network)
    if found is None:
        return notice(NO_LAYERS)
    words = "Each dot is a test image, placed by its features. The axes are the same after every task. "
    if fixed:
        words += "These features never learn, so no dot moves: whatever is forgotten, the head forgot."
    else:
        words += "Move the slider, and see whether old classes stay apart or run together."
    sentence(words)
    plot(inside.feature_map(found, scope.task, final.learner.scenario.outputs), "feature-map", words)
    exports.of_figures({"feature-map": shape_figures.feature_map(found, scope.task, final.learner.outputs)})


def by_layer(scope: Scope, state: PageState) -> None:
    earlier = [task + 1 for task in scope.saved if task < scope.task]
    if not earlier:
        return notice("This view compares the network with itself after an earlier task, and there is none.")
    now, frozen = scope.learner, scope.learner.method.setup.reads_features
    with st.container(horizontal=True, vertical_alignment="center"):
        network = pick_network(state, scope.run)
        rest = {"format_func": "Old task: {}".format, "label_visibility": "collapsed", "width": 160}
        old = state.choose(st.selectbox, "Old task", "old", earlier, earlier[0], **rest) - 1
        deep = frozen and state.switch("Probe the frozen layers too", "deep", False)
    kept = frozen and not deep
    share = 1.0 if kept else scope.share
    with st.spinner(scope.working(0 if kept else 2 * share * (layers.TRAINING_IMAGES + layers.TEST_IMAGES))):
        found = _diagnose(scope.after(old), now, network, share, deep)
    if found is None:
        return notice(NO_LAYERS)
    last = found.layers[-1]
    sentence(
        f"On {counted(found.images, 'test image')} of task {old + 1}, the network now gets {found.own_accuracy:.0f}% "
        f"right. A new head on its features would get {last.probe_now:.0f}%, and on its features of then "
        f"{last.probe_then:.0f}%. {found.reading()}",
        strong=True,
    )
    left, right = st.columns(2, gap="large")
    with left:
        words = "A probe is a new linear head on one layer, fitted to training images of all the tasks so far."
        sentence(words)
        plot(inside.probes(found, old, scope.task), "probes", words)
    with right:
        words = f"How alike each layer sees these images after tasks {old + 1} and {scope.task + 1}. 1 is unchanged."
        sentence(words)
        plot(inside.similarities(found), "similarities", words)
    exports.of_figures({"layers": shape_figures.layers(found, old, scope.task)})


def confusion(scope: Scope, state: PageState) -> None:
    network, names = pick_network(state, scope.run), scope.learner.scenario.outputs
    found = answers_of(scope)
    counts = found.confusion(network, len(names))
    mistakes = counts - np.diag(counts.diagonal())
    commonest = divmod(int((mistakes if mistakes.any() else counts).argmax()), len(names))

    def open_cell(column: int, row: int) -> None:
        state.set("true", row)
        state.set("answer", column)

    matrix, gallery = st.columns(2, gap="large")
    with matrix:
        words = "Each row shows what the images of one class were taken for, in per cent. Click a cell to see them."
        sentence(words)
        plot(research.confusion(counts, names), "confusion", words, on_click=open_cell)
    with gallery:
        with st.container(horizontal=True):
            true, answer = (
                state.choose(st.selectbox, label, key, range(len(names)), default, format_func=names.__getitem__)
                for label, key, default in zip(("Images of", "Taken for"), ("true", "answer"), commonest, strict=True)
            )
        rows = np.flatnonzero((found.labels == true) & (found.of[network] == answer))
        sentence(f"{len(rows):,} of {counted(counts[true].sum(), 'test image')}.")
        show_captioned(shown := [(found.images[row], "") for row in rows[spread_rows(len(rows), GALLERY)]], "tiles")
    heading = f"Images of {names[true]}, taken for {names[answer]}"
    drawings = {"confusion": shape_figures.confusion(counts, names)}
    exports.of_figures(drawings | {"confused": shape_figures.pictures("The images on show", "", {heading: shown})})

"""The views that question a run's saved networks: shape, corruption and the buffer."""

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import streamlit as st
import torch

from app import sheet
from app.answers import Sample, answer_row, answers_table, image_row, sample
from app.page_state import PageState
from app.pictures import picture, task_card
from app.text import counted, notice, sentence
from app.watch.moment import Moment, headline, side_by_side
from ccl.data.dataset import Split
from ccl.inspection.snapshot import Snapshot, corrupted
from ccl.methods.parts.batch import SecondView
from ccl.settings.config import RGB_NETWORKS
from ccl.store.run import Run
from ccl.training import devices
from ccl.vision.corruptions import CORRUPTIONS, SEVERITIES
from ccl.vision.shape import shape_view

SCORED_IMAGES = 500
SHOWN_FROM_BUFFER = 120
NO_WEIGHTS = "There are no saved weights to ask yet."
SOBEL = "The same test images as they are and as edges, with each network's answer. Blue ✓ is right, orange ✗ wrong."

Loaded = tuple[tuple[str, Snapshot], ...]  # with the title of each run

_inference = threading.Semaphore(max(devices.cores(), 2))  # more at once would only take more memory


class NetworkAnswers(NamedTuple):
    name: str
    sees_edges: bool
    given: list[int]
    accuracies: str  # clean and damaged


class Answers(NamedTuple):
    """What one run's networks say of the sample. A recording can keep this."""

    networks: list[NetworkAnswers]
    predictor: str
    second_view: SecondView | None
    last_taught: int
    scored_images: int


def describe(corruption: str, severity: int) -> str:
    if not corruption:
        return SOBEL
    damage = f"{CORRUPTIONS[corruption].title.lower()} at severity {severity}"
    return f"Accuracy on the tasks so far, clean and then with {damage}. {CORRUPTIONS[corruption].note}"


def shape(moments: Sequence[Moment]) -> None:
    _answers(moments, "", 0)


def corruption(moments: Sequence[Moment], name: str, severity: int) -> None:
    _answers(moments, name, severity)


def corruption_sliders(state: PageState) -> tuple[str, int]:
    kinds, levels = st.columns([2, 1], gap="medium")
    with kinds:
        title = lambda name: CORRUPTIONS[name].title  # noqa: E731
        name = state.choose(
            st.select_slider, "Corruption", "corruption", list(CORRUPTIONS), "gaussian_noise", format_func=title
        )
    with levels:
        return name, state.choose(st.select_slider, "Severity", "severity", [0, *SEVERITIES], 3)


@contextmanager
def inference() -> Iterator[None]:
    with _inference, devices.using(torch.device("cpu"), threads=1):
        yield


def ask(moments: Sequence[Moment], view: Callable[..., str], *settings: Hashable) -> tuple[str, str]:
    """A view of the saved weights as HTML, and the steps that they are from. Empty while there are none."""
    with inference():
        loaded = tuple((moment.title, learner) for moment in moments if (learner := moment.snapshot()))
        steps = ", ".join(f"{title} at step {learner.step:,}" for title, learner in loaded)
        return view(loaded, *settings) if loaded else "", steps


def _answers(moments: Sequence[Moment], corruption: str, severity: int) -> None:
    sentence(describe(corruption, severity))
    html, steps = ask(moments, answers, corruption, severity)
    if not html:
        for moment in moments:
            headline(moment)
        return notice(NO_WEIGHTS)
    sheet.html(html)
    sheet.caption(f"Weights: {steps}. Faded answers are for tasks that have not been taught yet.")


@lru_cache(maxsize=8)
def answers(loaded: Loaded, corruption: str, severity: int, brief: bool = False) -> str:
    """`brief` keeps half the images, and only the predicting networks and, without corruption, the shape learners."""
    shown = sample(loaded[0][1].scenario, corruption, severity).every(2 if brief else 1)
    given = [(title, answers_of(learner, corruption, severity, shown, brief)) for title, learner in loaded]
    return table(shown, given, corruption, severity, brief)


def answers_of(
    learner: Snapshot, corruption: str, severity: int, shown: Sample | None = None, brief: bool = False
) -> Answers:
    method, shown = learner.method, shown or sample(learner.scenario, corruption, severity)
    kept, tasks = [method.predictor, *method.second_view_networks[: not corruption]], np.array(shown.tasks)
    networks = []
    for network in [name for name in method.networks if name in kept or not brief]:
        given = np.zeros(len(shown.images), int)
        for task in set(shown.tasks):
            given[tasks == task] = learner.probabilities(shown.images[tasks == task], task, network).argmax(1)
        total = _accuracies(learner, network, corruption, severity) if corruption else ""
        networks.append(NetworkAnswers(network, bool(method.view_for(network)), given.tolist(), total))
    scored = sum(map(len, _damaged(learner, corruption, 0))) if corruption else 0
    return Answers(networks, method.predictor, method.second_view, learner.task, scored)


def table(
    shown: Sample, given: Sequence[tuple[str, Answers]], corruption: str, severity: int, brief: bool = False
) -> str:
    # Each network answers under the picture that it sees.
    key = "accuracy: clean\xa0→\xa0damaged" if corruption else ""
    rows = {"rgb": [image_row("Damaged" if corruption and severity else "Image", shown.images, shown, key)]}
    for view in [] if brief and corruption else _filters(run.second_view for _, run in given):
        rows[view] = [image_row(view.capitalize(), shape_view(shown.images, view), shown)]
    for title, run in given:
        for network in run.networks:
            alone = len(run.networks) == 1 or (brief and network.name == run.predictor)
            name = RGB_NETWORKS.get(network.name, network.name) if run.second_view == "rgb" else network.name
            sees = run.second_view if network.sees_edges and not (brief and alone) else None
            row = answer_row(
                title if alone else f"{title} · {name}", network.given, shown, run.last_taught, network.accuracies
            )
            rows[sees or "rgb"].append(row)
    least, most = (pick(run.scored_images for _, run in given) for pick in (min, max))
    count = f"{most:,}" if least == most else f"≈{round(most, -1):,}" if least > 0.95 * most else f"{least:,}–{most:,}"
    scored = f"{count} images" if corruption else ""
    return answers_table(shown, [row for group in rows.values() for row in group], scored)


def _filters(views: Iterable[SecondView | None]) -> list[str]:
    return list(dict.fromkeys(view for view in views if view and view != "rgb")) or ["sobel"]


def shape_title(runs: Sequence[Run]) -> str:
    only_sobel = _filters(run.config.params.get("shape_filter") for run in runs) == ["sobel"]
    return "Sobel view" if only_sobel else "Shape view"


def _accuracies(learner: Snapshot, network: str, corruption: str, severity: int) -> str:
    clean, damaged = (_accuracy(learner, network, corruption, level) for level in (0, severity))
    scored = [str(task) for task, test in enumerate(_damaged(learner, corruption, 0), 1) if len(test)]
    is_partial = len(scored) <= learner.task and not learner.scenario.nested_tests
    return f"{clean:.0f}% → {damaged:.0f}%" + (f" on task {', '.join(scored)} only" if is_partial else "")


@lru_cache(maxsize=32)
def _accuracy(learner: Snapshot, network: str, corruption: str, severity: int) -> float:
    return learner.accuracy(_damaged(learner, corruption, severity), network)


@lru_cache(maxsize=4)
def _damaged(learner: Snapshot, corruption: str, severity: int) -> list[Split]:
    return corrupted(learner.test_sets(SCORED_IMAGES), corruption, severity)


def buffer(moments: Sequence[Moment]) -> None:
    sentence("The images that the method has kept, by the task that they came from. New tasks crowd out old ones.")
    for moment in side_by_side(moments):
        if not moment.run.config.method_type.buffer_use:
            notice(f"{moment.title} stores no images.")
            continue
        shelves, _ = ask([moment], _shelves, tuple(moment.run.manifest.task_names))
        if shelves:
            sheet.html(shelves)
        else:
            notice(NO_WEIGHTS)


@lru_cache(maxsize=4)
def _shelves(loaded: Loaded, names: tuple[str, ...]) -> str:
    [(_, learner)] = loaded
    images, tasks = learner.stored()
    cards = []
    for task, name in enumerate(names[: learner.task + 1]):
        kept = images[tasks == task]
        shown = kept[: int(np.ceil(len(kept) * min(SHOWN_FROM_BUFFER / max(len(images), 1), 1)))]
        label = f"{name}: {counted(len(kept), 'image')}"
        if len(shown) < len(kept):
            label += f", {len(shown)} shown"
        content = "".join(picture(image, name, "small") for image in shown)
        cards.append(task_card(task, label, f'<div class="stored">{content}</div>'))
    return f'<div class="shelves">{"".join(cards)}</div>'

"""Choosing one image to look at: a test image, a bundled photo or an upload."""

import io
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import streamlit as st

from app.navigation import ASSETS
from app.page_state import PageState
from app.workspace import workspace
from ccl.data import own
from ccl.data.dataset import Images, Recipe
from ccl.data.own.limits import MAX_PICTURE_PIXELS, SHARED_PIXELS_AT_ONCE
from ccl.data.own.pictures import as_image
from ccl.data.scenario import Scenario
from ccl.errors import UserError
from ccl.inspection.snapshot import Snapshot
from ccl.training.evaluation import spread_rows

PHOTOS = ASSETS / "photos"
CREDITS: dict[str, str] = tomllib.loads((PHOTOS / "credits.toml").read_text("utf-8"))
PHOTO_SIDE, CHOICES = 224, 100
SOURCES = {"dataset": "Test image", "photo": "Photo", "upload": "Upload"}


@dataclass(frozen=True)
class Subject:
    image: Images  # as it is shown
    caption: str
    task: int | None = None  # only a test image comes with its task
    file: bytes | None = None

    def fitted(self, learner: Snapshot) -> Images:
        """As this learner's own images were prepared."""
        return self.fitted_to(learner.labeller.recipe)

    def fitted_to(self, recipe: Recipe) -> Images:
        if self.file:
            return own.read_input(io.BytesIO(self.file), recipe)
        is_fit = self.image.shape == (*recipe.size[::-1], recipe.channels)
        return self.image if is_fit else own.to_input(as_image(self.image), recipe)


def pick(
    state: PageState, scenario: Callable[[], Scenario], default: str = "dataset", longest_side: int = PHOTO_SIDE
) -> Subject | None:
    """`scenario` is called only for a test image, so a photo needs no dataset."""
    kinds, detail = st.columns([1, 2], vertical_alignment="bottom")
    with kinds:
        source = state.segments("Image", "source", SOURCES, default, label_visibility="visible")
    with detail:
        if source == "dataset":
            place = state.choose(st.select_slider, "Which", "image", range(1, CHOICES + 1), 1) - 1
            return _test_image(scenario(), place)
        if source == "photo":
            name = state.choose(st.segmented_control, "Which", "photo", list(CREDITS), "cat", required=True)
            return _photo((PHOTOS / f"{name}.jpg").read_bytes(), CREDITS[name], longest_side)
        upload = state.upload("A picture", "picture", label_visibility="collapsed")
    return None if upload is None else _photo(upload.getvalue(), upload.name, longest_side)


def pick_task(state: PageState, chosen: Subject, learners: Sequence[Snapshot]) -> int | None:
    """The image's task, from 0. For a photo in Task-IL the user must say, and it is None until they have."""
    told = next((learner for learner in learners if learner.method.setup.scenario == "task"), None)
    if chosen.task is not None or told is None:
        return chosen.task or 0
    names = {number: f"{number}: {name}" for number, name in enumerate(told.run.manifest.task_names, 1)}
    titles = {0: "Choose one"} | dict(list(names.items())[: told.task + 1])
    label = "In Task-IL the network is told the task. Which is this photo's?"
    number = state.choose(st.selectbox, label, "told", list(titles), 0, format_func=titles.get, width=480)
    return number - 1 if number else None


def _photo(file: bytes, caption: str, longest_side: int) -> Subject:
    room = SHARED_PIXELS_AT_ONCE if workspace().hosted else MAX_PICTURE_PIXELS
    return Subject(own.decode_picture(io.BytesIO(file), longest_side, room), caption, file=file)


def _test_image(scenario: Scenario, place: int) -> Subject:
    sizes = [len(task.test_rows) for task in scenario.tasks]
    if not any(sizes):
        raise UserError("The test images of this run are gone. Choose a photo, or upload one.")
    rows = spread_rows(sum(sizes), CHOICES)
    row = rows[place % len(rows)]
    task = int(np.searchsorted(np.cumsum(sizes), row, side="right"))
    chosen = scenario.test_set(task, np.array([row - sum(sizes[:task])]))
    return Subject(chosen.images[0], scenario.outputs[chosen.labels[0]], task)

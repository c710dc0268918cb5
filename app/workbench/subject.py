"""Choosing one image to look at: a test image, a bundled photo or an upload."""

import tomllib
from dataclasses import dataclass

import numpy as np
import streamlit as st

from app.navigation import ASSETS
from app.page_state import PageState
from app.workspace import workspace
from ccl.data import catalog, own
from ccl.data.dataset import Images, Recipe
from ccl.data.own.limits import MAX_PICTURE_PIXELS, SHARED_PIXELS_AT_ONCE
from ccl.data.own.pictures import as_image
from ccl.data.scenario import Scenario
from ccl.inspection.snapshot import Snapshot
from ccl.training.evaluation import spread_rows

PHOTOS = ASSETS / "photos"
CREDITS: dict[str, str] = tomllib.loads((PHOTOS / "credits.toml").read_text("utf-8"))
PHOTO_SIDE, CHOICES = 224, 100
SOURCES = {"dataset": "Test image", "photo": "Photo", "upload": "Upload"}


@dataclass(frozen=True)
class Subject:
    image: Images
    caption: str
    task: int = 0

    def fitted(self, learner: Snapshot) -> Images:
        """As this learner's own images were fitted. Those of a named dataset have no bars, so a photo is cropped."""
        height, width, channels = shape = learner.scenario.train.images.shape[1:]
        if self.image.shape == shape:
            return self.image
        config = learner.run.config
        fit = "crop" if config.dataset in catalog.SOURCES else config.fit
        return own.to_input(as_image(self.image), Recipe((width, height), channels, fit))


def pick(state: PageState, scenario: Scenario, default: str = "dataset") -> Subject | None:
    kinds, detail = st.columns([1, 2], vertical_alignment="bottom")
    with kinds:
        source = state.segments("Image", "source", SOURCES, default, label_visibility="visible")
    with detail:
        if source == "dataset":
            return _test_image(scenario, state.choose(st.select_slider, "Which", "image", range(1, CHOICES + 1), 1) - 1)
        if source == "photo":
            name = state.choose(st.segmented_control, "Which", "photo", list(CREDITS), "cat", required=True)
            with (PHOTOS / f"{name}.jpg").open("rb") as file:
                return Subject(own.decode_picture(file, PHOTO_SIDE), CREDITS[name])
        upload = state.upload("A picture", "picture", label_visibility="collapsed")
    room = SHARED_PIXELS_AT_ONCE if workspace().hosted else MAX_PICTURE_PIXELS
    return None if upload is None else Subject(own.decode_picture(upload, PHOTO_SIDE, room), upload.name)


def _test_image(scenario: Scenario, place: int) -> Subject:
    sizes = [len(task.test_rows) for task in scenario.tasks]
    rows = spread_rows(sum(sizes), CHOICES)
    row = rows[place % len(rows)]
    task = int(np.searchsorted(np.cumsum(sizes), row, side="right"))
    chosen = scenario.test_set(task, np.array([row - sum(sizes[:task])]))
    return Subject(chosen.images[0], scenario.outputs[chosen.labels[0]], task)

"""The view on show, and the race, as files for slides. A file is made only when its button is pressed."""

import threading
from collections.abc import Callable, Sequence
from functools import partial

import streamlit as st
from cachetools import LRUCache, cached

from app import exports, sheet
from app.charts import slides
from app.watch import race
from ccl.export.drawing import FORMATS, Format
from ccl.store.run import Run
from ccl.training.evaluation import spread_rows

MOST_FRAMES = 26  # each takes a third of a second to draw


def offer(name: str, runs: Sequence[Run], parts: Callable[[], list[sheet.Part]], with_images: bool) -> None:
    def still(kind: Format) -> bytes:
        return slides.slide(name, parts()).render(kind)

    with (menu := st.popover("For slides", icon=":material/download:", key="slides", on_change="rerun")):
        if not menu.open:
            return
        with st.container(horizontal=True, key="slide-files"):
            for kind in FORMATS:
                exports.download(f"This view as {kind.upper()}", f"{name}.{kind}", partial(still, kind))
            if all(run.history().final for run in runs):
                exports.download("The race as a GIF", "race.gif", partial(film, tuple(runs), with_images))


@cached(LRUCache(4), condition=threading.Condition())  # a class that asks together gets one drawing
def film(runs: tuple[Run, ...], with_images: bool) -> bytes:
    last = race.last_frame(runs)
    frames = [*spread_rows(last, MOST_FRAMES - 1).tolist(), last]
    return slides.animation(sheet.record(partial(race.draw, runs, frame, with_images)) for frame in frames)

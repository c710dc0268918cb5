"""Small images as HTML, which redraws without the flicker of fetching them."""

import base64
import io
from collections.abc import Sequence
from html import escape

import numpy as np
from PIL import Image

from app import sheet
from ccl.analysis.palette import task_colour
from ccl.data.dataset import Images
from ccl.data.scenario import Scenario
from ccl.export.drawing import Drawing
from ccl.training.evaluation import spread_rows

STRIP_IMAGES = 20
BLOCKY_SIDE = 128  # a larger picture may be shown shrunk, and blocky pixels would then drop its thin lines


def png(image: Images) -> bytes:
    encoded = io.BytesIO()
    Image.fromarray(image[..., 0] if image.shape[2:] == (1,) else image).save(encoded, "png", compress_level=1)
    return encoded.getvalue()


def picture(image: Images, description: str, size: str = "") -> str:
    """An <img> of a uint8 (H, W) or (H, W, C) array."""
    source = base64.b64encode(png(image)).decode()
    smooth = ' style="image-rendering:auto"' if max(image.shape[:2]) > BLOCKY_SIDE and size != "row" else ""
    return f'<img class="pixels {size}"{smooth} alt="{escape(description)}" src="data:image/png;base64,{source}">'


def show_drawing(drawing: Drawing) -> None:
    """The very figure that downloads, on its white paper."""
    source, style = base64.b64encode(drawing.render("svg")).decode(), "width:100%;max-width:52rem;border-radius:4px"
    sheet.html(f'<img style="{style}" alt="{escape(drawing.title)}" src="data:image/svg+xml;base64,{source}">')
    sheet.caption(drawing.note)


def task_card(task: int, label: str, content: str) -> str:
    caption = f'<div class="label" title="{escape(label)}"><b>{task + 1}</b> {escape(label)}</div>'
    return f'<div class="task" style="--task:{task_colour(task)}">{content}{caption}</div>'


def task_strip(scenario: Scenario) -> list[str]:
    """A few training images of each task, as the content of its card."""
    count = max(min(STRIP_IMAGES // len(scenario.tasks), 4), 1)
    cards = []
    for number, task in enumerate(scenario.tasks):
        images = scenario.training_set(number, spread_rows(len(task.train_rows), count)).images
        if not len(images):  # a run that goes on from another has only test images of the earlier tasks, or none
            images = scenario.test_set(number, spread_rows(len(task.test_rows), count)).images
        cards.append(picture(np.hstack(list(images)), f"Images of task {number + 1}", "row") if len(images) else "")
    return cards


def show_tasks(names: Sequence[str], strip: Sequence[str]) -> None:
    """The tasks in order, in their colours."""
    cards = [task_card(task, name, content) for task, (name, content) in enumerate(zip(names, strip, strict=True))]
    sheet.html(f'<div class="tasks">{"".join(cards)}</div>')


def mark_task(current: int) -> None:
    """Ring a task of `show_tasks`, and dim the later ones. A live view does so without sending their images again."""
    now = f".tasks > :nth-child({current + 1})"
    sheet.html(f"<style>{now} {{ outline: 2px solid var(--task); }} {now} ~ * {{ opacity: 0.4; }}</style>")


def show_captioned(items: Sequence[tuple[Images, str]], size: str = "large") -> None:
    figures = (
        f"<figure>{picture(image, text, size)}<figcaption>{escape(text)}</figcaption></figure>" for image, text in items
    )
    sheet.html(f'<div class="gallery {size}">{"".join(figures)}</div>')

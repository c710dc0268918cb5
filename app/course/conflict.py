"""Lesson 7's conflict of shape and texture. scripts/make_conflict.py makes its pictures and records the answers."""

import json

import numpy as np
from PIL import Image

from app import sheet
from app.course.frame import Frame
from app.navigation import ASSETS
from app.pictures import picture
from app.text import table
from ccl.inspection.shape_bias import PEOPLE, Counts

FOLDER = ASSETS / "conflict"
# Answers by shape and by texture, from the raw data of Geirhos et al. (2019).
PUBLISHED = {
    "Ten people": PEOPLE.counts,
    "AlexNet": Counts(1200, 283, 376),
    "GoogLeNet": Counts(1200, 228, 503),
    "VGG-16": Counts(1200, 130, 625),
}


def draw(frame: Frame) -> None:
    """Before the guess, only the picture."""
    shown, answered = sheet.columns([4, 5] if frame.revealed else [3, 1])
    with shown:
        sheet.html(picture(np.asarray(Image.open(FOLDER / "conflict.png")), "The picture in question", "large"))
        if frame.revealed:
            sheet.caption("A drawn bottle, filled with fur from a photo by Stefan van der Walt (CC0).")
    if not frame.revealed:
        return
    with answered:
        answers = json.loads((FOLDER / "answers.json").read_text("utf-8"))
        rows = [[network, said["shape"], said["texture"], said["conflict"]] for network, said in answers.items()]
        table(["Recorded", "Shape", "Fur", "Both"], rows)
        sheet.caption("Their choice among 16 classes, for the silhouette, the fur and this picture.")
        table(["Published", "Shape bias"], [[name, f"{counts.shape_bias:.0f}%"] for name, counts in PUBLISHED.items()])
        sheet.caption("On 1,200 conflicts: of the answers by either cue, those by shape (Geirhos et al., 2019).")

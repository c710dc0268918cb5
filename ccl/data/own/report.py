"""What a read hands back: the dataset, the warnings about it, and a contact sheet of its classes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from ccl.data.dataset import Dataset, Images
from ccl.data.groups import originals
from ccl.data.own.names import some
from ccl.data.own.pictures import as_image
from ccl.data.own.reading import Choices, Skipped
from ccl.data.own.splitting import LeakedCopy
from ccl.data.storage import chunks

IMBALANCE_RATIO = 3
TINY_CLASS = 10  # training images
DARKEST_WHITE = 32
SAMPLES, MOST_CLASSES, MOST_PAIRS = 12, 100, 6
SIDE, GAP, CAPTION_WIDTH = 64, 4, 220


@dataclass(frozen=True)
class Import:
    dataset: Dataset
    origins: Mapping[str, Sequence[str]]  # for each split, what its images are called in a message
    sentence: str
    skipped: tuple[Skipped, ...]
    remarks: tuple[str, ...]  # the warnings that arose in reading
    choices: Choices
    near_copies: Sequence[LeakedCopy]  # the most similar first

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        """This looks at every image, which a process that only trains has no need of."""
        return *self.remarks, *_review(self.dataset)

    def as_json(self) -> dict[str, Any]:
        data = self.dataset
        splits = {"train": data.train, "validation": data.validation, "test": data.test}
        labels = np.concatenate([split.labels for split in splits.values() if split])
        return {
            "reading": self.sentence,
            "layout": self.choices.layout,
            "classes": list(data.classes),
            "counts": dict(zip(data.classes, np.bincount(labels).tolist(), strict=True)),
            "skipped": [asdict(skipped) for skipped in self.skipped],
            "warnings": list(self.warnings),
            "domains": list(data.domains),
            "splits": {name: len(split) if split else 0 for name, split in splits.items()},
            "image_shape": list(data.train.images.shape[1:]),
            "pixel_range": self.choices.pixel_range and list(self.choices.pixel_range),
            "fit": data.recipe.fit,
            "grouped_by": self.choices.grouped_by,
            "leaks": list(data.leaks),
            "near_copies": [
                {
                    "train": self.origins["train"][pair.trained],
                    pair.split: self.origins[pair.split][pair.row],
                    "similarity": round(pair.similarity, 4),
                }
                for pair in self.near_copies
            ],
        }


def _review(data: Dataset) -> Iterator[str]:
    """Warnings about data that trains without error and gives misleading results."""
    train = data.train
    counts = np.bincount(train.labels)
    if counts.max() >= IMBALANCE_RATIO * counts.min():
        yield (
            f"The classes are imbalanced: '{data.classes[counts.argmax()]}' has {counts.max():,} training "
            f"images and '{data.classes[counts.argmin()]}' has {counts.min():,}."
        )
    if tiny := [f"{data.classes[i]} ({counts[i]})" for i in np.flatnonzero(counts < TINY_CLASS)]:
        yield f"Tiny classes, with fewer than {TINY_CLASS} training images, give noisy results: {some(tiny)}."
    first = train.labels[originals(train.images)]
    if clashes := {
        f"{data.classes[a]} and {data.classes[b]}" for a, b in zip(first, train.labels, strict=True) if a != b
    }:
        yield f"The same training image is filed under two classes: {some(sorted(clashes))}."
    if data.validation and (gaps := sorted(set(range(len(data.classes))) - set(data.validation.labels.tolist()))):
        names = some([data.classes[label] for label in gaps])
        yield f"The validation split has no {names}, so scores on it, and tuning, leave that out."
    if train.domains is not None:
        seen = np.zeros((len(data.domains), len(data.classes)), dtype=bool)
        seen[train.domains, train.labels] = True
        if unseen := [f"{data.domains[domain]}/{data.classes[label]}" for domain, label in np.argwhere(~seen)]:
            yield f"Some domains have no training images of a class: {some(unseen)}."
    if (brightest := max(int(train.images[chunk].max()) for chunk in chunks(train.images))) < DARKEST_WHITE:
        yield f"The images are almost black: the brightest value is {brightest} of 255. Check their range."


def _samples(dataset: Dataset, label: int) -> list[Images]:
    """Evenly spread over the class's training images, and so over its domains."""
    members = np.flatnonzero(dataset.train.labels == label)
    chosen = np.linspace(0, len(members) - 1, min(SAMPLES, len(members))).round().astype(int)
    return list(dataset.train.images[members[chosen]])


def strip(dataset: Dataset, label: int) -> Images:
    """The samples side by side. Large ones are shrunk, since a page may show a hundred strips."""
    joined = np.hstack(_samples(dataset, label))
    if len(joined) <= SIDE:
        return joined
    return np.asarray(ImageOps.scale(as_image(joined), SIDE / len(joined)))


def copy_pairs(found: Import) -> list[tuple[Images, Images, str, str]]:
    """Some near-copies, from the closest to the loosest: the training image, its copy, and the names of both."""
    copies, data = found.near_copies, found.dataset
    shown = [copies[i] for i in np.linspace(0, len(copies) - 1, min(MOST_PAIRS, len(copies))).round().astype(int)]
    return [
        (
            data.train.images[pair.trained],
            getattr(data, pair.split).images[pair.row],
            found.origins["train"][pair.trained],
            found.origins[pair.split][pair.row],
        )
        for pair in shown
    ]


def contact_sheet(found: Import) -> Image.Image:
    """A row of images for each class, as the networks get them."""
    # The font knows only Latin letters, so each row also has its class's place in the list.
    classes = enumerate(found.dataset.classes[:MOST_CLASSES])
    rows = [(f"{label + 1}. {name}", _samples(found.dataset, label)) for label, name in classes]
    rows += [("in train, and its copy", [trained, copy]) for trained, copy, _, _ in copy_pairs(found)]
    sheet = Image.new("RGB", (CAPTION_WIDTH + SAMPLES * (SIDE + GAP), len(rows) * (SIDE + GAP) + GAP), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(15)
    for row, (caption, images) in enumerate(rows):
        top = GAP + row * (SIDE + GAP)
        pen.text((2 * GAP, top + SIDE // 2 - 9), caption[:26], "black", font)
        for column, image in enumerate(images):
            tile = ImageOps.contain(as_image(image), (SIDE, SIDE), Image.Resampling.NEAREST)
            sheet.paste(tile, (CAPTION_WIDTH + column * (SIDE + GAP), top))
    return sheet

"""Warnings about data that trains without error and gives misleading results."""

import hashlib
from collections.abc import Iterator

import numpy as np

from ccl.data.dataset import Dataset, Split
from ccl.data.own.report import some

IMBALANCE_RATIO = 3
TINY_CLASS = 10  # training images
DARKEST_WHITE = 32


def review(data: Dataset) -> Iterator[str]:
    yield from _class_sizes(data)
    yield from _repeats(data)
    yield from _domain_gaps(data)
    if (brightest := int(data.train.images.max())) < DARKEST_WHITE:
        yield f"The images are almost black: the brightest value is {brightest} of 255. Check their range."


def _class_sizes(data: Dataset) -> Iterator[str]:
    counts = np.bincount(data.train.labels)
    if counts.max() >= IMBALANCE_RATIO * counts.min():
        yield (
            f"The classes are imbalanced: '{data.classes[counts.argmax()]}' has {counts.max():,} training "
            f"images and '{data.classes[counts.argmin()]}' has {counts.min():,}."
        )
    if tiny := [f"{data.classes[i]} ({counts[i]})" for i in np.flatnonzero(counts < TINY_CLASS)]:
        yield f"Tiny classes, with fewer than {TINY_CLASS} training images, give noisy results: {some(tiny)}."


def _digests(split: Split) -> Iterator[tuple[bytes, int]]:
    for image, label in zip(split.images, split.labels.tolist(), strict=True):
        yield hashlib.sha256(image.tobytes()).digest()[:12], label


def _repeats(data: Dataset) -> Iterator[str]:
    trained: dict[bytes, int] = {}
    clashes = set()
    for digest, label in _digests(data.train):
        if trained.setdefault(digest, label) != label:
            clashes.add(f"{data.classes[trained[digest]]} and {data.classes[label]}")
    if clashes:
        yield f"The same training image is filed under two classes: {some(sorted(clashes))}."
    for name, split in (("test", data.test), ("validation", data.validation)):
        if split and (leaked := [label for digest, label in _digests(split) if digest in trained]):
            classes = some([data.classes[label] for label in sorted(set(leaked))])
            yield (
                f"The same image is in train and {name}, which inflates accuracy: "
                f"{len(leaked):,} of {len(split):,} {name} images, in {classes}."
            )


def _domain_gaps(data: Dataset) -> Iterator[str]:
    if data.train.domains is not None:
        seen = np.zeros((len(data.domains), len(data.classes)), dtype=bool)
        seen[data.train.domains, data.train.labels] = True
        if gaps := [f"{data.domains[domain]}/{data.classes[label]}" for domain, label in np.argwhere(~seen)]:
            yield f"Folders are read as domain/class, and these have no training images: {some(gaps)}."

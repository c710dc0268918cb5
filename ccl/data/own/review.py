"""Warnings about data that trains without error and gives misleading results."""

from collections.abc import Iterator

import numpy as np

from ccl.data.dataset import Dataset
from ccl.data.own.leaks import each_digest
from ccl.data.own.names import some
from ccl.data.storage import chunks

IMBALANCE_RATIO = 3
TINY_CLASS = 10  # training images
DARKEST_WHITE = 32


def review(data: Dataset) -> Iterator[str]:
    yield from _class_sizes(data)
    yield from _repeats(data)
    yield from _validation_gaps(data)
    yield from _domain_gaps(data)
    images = data.train.images
    if (brightest := max(int(images[chunk].max()) for chunk in chunks(images))) < DARKEST_WHITE:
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


def _repeats(data: Dataset) -> Iterator[str]:
    trained: dict[bytes, int] = {}
    clashes = set()
    for digest, label in zip(each_digest(data.train.images), data.train.labels.tolist(), strict=True):
        if trained.setdefault(digest, label) != label:
            clashes.add(f"{data.classes[trained[digest]]} and {data.classes[label]}")
    if clashes:
        yield f"The same training image is filed under two classes: {some(sorted(clashes))}."


def _validation_gaps(data: Dataset) -> Iterator[str]:
    if data.validation and (gaps := sorted(set(range(len(data.classes))) - set(data.validation.labels.tolist()))):
        names = some([data.classes[label] for label in gaps])
        yield f"The validation split has no {names}, so scores on it, and tuning, leave that out."


def _domain_gaps(data: Dataset) -> Iterator[str]:
    if data.train.domains is not None:
        seen = np.zeros((len(data.domains), len(data.classes)), dtype=bool)
        seen[data.train.domains, data.train.labels] = True
        if gaps := [f"{data.domains[domain]}/{data.classes[label]}" for domain, label in np.argwhere(~seen)]:
            yield f"Some domains have no training images of a class: {some(gaps)}."

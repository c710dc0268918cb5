"""Finds scored images that are copies of training images: identical, or saved again, resized or mirrored.

Comparing all pairs would take quadratic time. Instead, random cuts sort the images into small groups of similar
ones, several times over, and only the images in a group are compared.
"""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ccl.data.dataset import Dataset, Images, Indices, Split
from ccl.data.own.names import some
from ccl.data.storage import chunks
from ccl.randomness import stream

Vectors = NDArray[np.float32]

SEARCH_SIDE, DETAIL_SIDE = 12, 32
GROUP, ROUNDS = 1024, 6
ALIKE = 0.9  # correlation
# Drawings of one class are all alike. A copy is also much nearer than the other images of its kind are.
RIVAL, NEARER = 8, 4
CHUNK = 512


@dataclass(frozen=True)
class Pair:
    split: str  # "test" or "validation"
    row: int
    trained: int  # the row in the training split
    similarity: float
    is_identical: bool = False


def find(data: Dataset) -> list[Pair]:
    """The most similar come first."""
    digests = {digest: row for row, digest in enumerate(each_digest(data.train.images))}
    known = _vectors(data.train.images, SEARCH_SIDE)
    pairs: list[Pair] = []
    for name, split in (("test", data.test), ("validation", data.validation)):
        if split:
            found = {row: Pair(name, row, twin, alike) for row, twin, alike in _near(data.train, known, split)}
            for row, digest in enumerate(each_digest(split.images)):
                if digest in digests:
                    found[row] = Pair(name, row, digests[digest], 1.0, is_identical=True)
            pairs += found.values()
    return sorted(pairs, key=lambda pair: (-pair.similarity, pair.split, pair.row))


def warnings(data: Dataset, pairs: list[Pair], origins: Mapping[str, Sequence[str]]) -> Iterator[str]:
    for name, split in (("test", data.test), ("validation", data.validation)):
        for is_identical, what in ((True, "The same image is"), (False, "Near-copies of one image are")):
            if split and (leaked := [p for p in pairs if (p.split, p.is_identical) == (name, is_identical)]):
                classes = some([data.classes[label] for label in np.unique(split.labels[[p.row for p in leaked]])])
                yield (
                    f"{what} in train and {name}, which inflates accuracy: {len(leaked):,} of {len(split):,} {name} "
                    f"images, in {classes}. One pair is {origins['train'][leaked[0].trained]} and "
                    f"{origins[name][leaked[0].row]}."
                )


def each_digest(images: Images) -> Iterator[bytes]:
    return (
        hashlib.sha256(image.tobytes()).digest()[:12] for chunk in chunks(images) for image in np.asarray(images[chunk])
    )


def _vectors(images: Images, side: int) -> Vectors:
    """Small grey versions with mean 0 and length 1, so that a product of two is their correlation."""
    down, across = (_averaging(length, min(side, length)) for length in images.shape[1:3])
    vectors = np.empty((len(images), len(down) * len(across)), np.float32)
    weights = np.array([0.3, 0.59, 0.11] if images.shape[3] == 3 else [1], np.float32)
    step = max(CHUNK * 32 * 32 // images[0].size, 1)
    for start in range(0, len(images), step):
        small = (down @ (images[start : start + step] @ weights) @ across.T).reshape(-1, vectors.shape[1])
        small -= small.mean(axis=1, keepdims=True)
        vectors[start : start + step] = small / np.maximum(np.linalg.norm(small, axis=1, keepdims=True), 1)
    return vectors


def _averaging(length: int, side: int) -> Vectors:
    """The matrix that shrinks a row of pixels to `side` values, with a tent-shaped filter."""
    centres = (np.arange(side) + 0.5) * length / side - 0.5
    weights = np.maximum(1 - np.abs(np.arange(length) - centres[:, None]) * side / length, 0)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def _near(train: Split, known: Vectors, scored: Split) -> Iterator[tuple[int, int, float]]:
    for is_mirrored in (True, False):
        images = scored.images[:, :, ::-1] if is_mirrored else scored.images
        nearest, rival, likeness = _neighbours(known, _vectors(images, SEARCH_SIDE))
        # The mirror image of a left arrow is a right arrow, and no copy.
        fits = train.labels[nearest] == scored.labels if is_mirrored else True
        suspects = np.flatnonzero((likeness > ALIKE) & fits)
        for rows in (suspects[chunk] for chunk in chunks(images, len(suspects))):
            own = _vectors(images[rows], DETAIL_SIDE)
            best, other = ((own * _vectors(train.images[of[rows]], DETAIL_SIDE)).sum(axis=1) for of in (nearest, rival))
            is_copy = (best > ALIKE) & (NEARER * (1 - best) < 1 - other)
            yield from zip(rows[is_copy].tolist(), nearest[rows[is_copy]].tolist(), best[is_copy].tolist(), strict=True)


def _neighbours(known: Vectors, asked: Vectors) -> tuple[Indices, Indices, Vectors]:
    """For each asked vector: the nearest known one, one that is a few places further, and the first's correlation."""
    found = np.zeros((2, len(asked)), np.int64)
    likeness = np.full((2, len(asked)), -np.inf, np.float32)
    for turn in range(ROUNDS if len(known) > GROUP else 1):
        for group, askers in _groups(known, asked, stream(0, "near-copies", turn)):
            place = max(min(RIVAL, len(group) // 8), min(len(group), 2))
            for rows in np.split(askers, range(CHUNK, len(askers), CHUNK)):
                products = asked[rows] @ known[group].T
                columns = products.argmax(axis=1), np.argpartition(products, -place, axis=1)[:, -place]
                for which, column in enumerate(columns):
                    values = products[np.arange(len(rows)), column]
                    better = values > likeness[which, rows]
                    found[which, rows[better]], likeness[which, rows[better]] = group[column[better]], values[better]
    return found[0], found[1], likeness[0]


def _groups(known: Vectors, asked: Vectors, rng: np.random.Generator) -> Iterator[tuple[Indices, Indices]]:
    """Halves the known vectors again and again, and sends each asked one to its side of every cut."""
    directions = rng.standard_normal((known.shape[1], max(len(known) // GROUP, 1).bit_length() + 1), np.float32)
    heights, asked_heights = known @ directions, asked @ directions
    pending = [(np.arange(len(known)), np.arange(len(asked)), 0)]
    while pending:
        group, askers, cut = pending.pop()
        if len(group) <= GROUP:
            yield group, askers
        elif len(askers):
            group = group[np.argsort(heights[group, cut])]
            half = len(group) // 2
            is_low = asked_heights[askers, cut] < heights[group[half - 1 : half + 1], cut].mean()
            pending += [(group[:half], askers[is_low], cut + 1), (group[half:], askers[~is_low], cut + 1)]

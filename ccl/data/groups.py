"""Images that must stay on one side of a split: finding copies, joining groups, and holding whole groups out.

Comparing all pairs of images would take quadratic time. Instead, random cuts sort them into small batches of
similar ones, several times over, and only the images in a batch are compared.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ccl.data.dataset import Indices, Mask
from ccl.data.storage import Images, chunks
from ccl.randomness import stream

Vectors = NDArray[np.float32]

SEARCH_SIDE, DETAIL_SIDE = 12, 32
BATCH, ROUNDS, NEIGHBOURS = 1024, 4, 100
# The distance of two images is 1 minus their correlation. Copies lie within NEAR. But drawings of one class are all
# alike, so a copy must also be NEARER times nearer than the rival, the image that is RIVAL places further away.
NEAR, NEARER, RIVAL = 0.1, 4, 7
TURNED_NEAR = 0.02
LEAST_DISTANCE = 0.001  # rounding and resizing change an image this much, so smaller distances tell nothing apart
# A neighbour is kept as one number, with its distance above its row, so that sorting orders by distance.
ROW_BITS, DISTANCE_STEPS, NOBODY = 32, 100_000, 2**62


class Copies(NamedTuple):
    original: Indices  # for each image, the first that is identical to it
    near: Indices  # (2, M): pairs of originals that are near-copies
    similarity: Vectors  # of each pair


def hold_out(strata: Sequence[Indices], share: float, groups: Indices) -> Mask:
    """About `share` of each stratum, from the start of its rows, in whole groups. No stratum is left empty.

    A group with a row outside the strata stays where it is.
    """
    group_of, sizes = groups.tolist(), np.bincount(groups).tolist()
    members: dict[int, list[int]] = defaultdict(list)  # the strata of a group's rows
    for stratum, rows in enumerate(strata):
        for group in groups[rows].tolist():
            members[group].append(stratum)
    wanted = [max(1, round(share * len(rows))) for rows in strata]
    held, taken = [0] * len(strata), set[int]()

    def can_go(group: int) -> bool:
        is_free = group not in taken and len(members[group]) == sizes[group]
        return is_free and all(held[s] + count < len(strata[s]) for s, count in Counter(members[group]).items())

    def gain(group: int) -> int:
        counts = Counter(members[group]).items()
        return sum(abs(wanted[s] - held[s]) - abs(wanted[s] - held[s] - count) for s, count in counts)

    def take(group: int) -> None:
        taken.add(group)
        for stratum in members[group]:
            held[stratum] += 1

    for stratum, rows in enumerate(strata):
        for group in dict.fromkeys(group_of[row] for row in rows):
            if held[stratum] >= wanted[stratum]:
                break
            if can_go(group) and gain(group) > 0:
                take(group)
    for stratum, rows in enumerate(strata):
        if not held[stratum] and (possible := list(filter(can_go, dict.fromkeys(groups[rows].tolist())))):
            take(max(possible, key=gain))
    return np.isin(groups, list(taken))


def joined(count: int, *pairs: Indices) -> Indices:
    """A group number for each of `count` rows, such that the two rows of every pair, (2, M), share theirs."""
    first, second = np.hstack([np.empty((2, 0), np.int64), *pairs])
    if (first == second).all():  # the usual case, in which SciPy's slow import is spared
        return np.arange(count)
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return np.asarray(csgraph.connected_components(graph, directed=False)[1], np.int64)


def first_equal(values: Sequence[object]) -> Indices:
    """For each value, the first row that has it."""
    seen: dict[object, int] = {}
    return np.array([seen.setdefault(value, row) for row, value in enumerate(values)], np.int64)


def originals(images: Images) -> Indices:
    every = (image for chunk in chunks(images) for image in np.asarray(images[chunk]))
    return first_equal([hashlib.sha256(image.tobytes()).digest()[:12] for image in every])


def find_copies(images: Images, labels: Indices, sizes: Indices | None = None) -> Copies:
    """Identical images, and those saved again, resized, mirrored or turned by quarters.

    `sizes` are widths and heights without padding.
    """
    original = originals(images)
    rows = np.unique(original)
    small, labels = _thumbnails(images, rows, sizes), labels[rows]
    near, similarity = _near_pairs(small, labels, ROUNDS)
    upright, turns = _upright(small)
    turned, alike = _near_pairs(upright, labels, 1)
    # One round meets few rivals, so it is trusted only with very close pairs. A turned 6 is a 9, and no copy.
    is_kept = (alike > 1 - TURNED_NEAR) & (np.diff(turns[turned], axis=0)[0] != 0)
    is_kept &= labels[turned[0]] == labels[turned[1]]
    pairs, first = np.unique(np.hstack([near, turned[:, is_kept]]), axis=1, return_index=True)
    return Copies(original, rows[pairs], np.concatenate([similarity, alike[is_kept]])[first])


def _upright(small: Images) -> tuple[Images, Indices]:
    """Each turned so that its brightest side is down, and how. Turned copies then differ by a mirror at most."""
    height, width = small.shape[1:]
    down, across = (small.mean(axis) @ np.linspace(-1, 1, side) for axis, side in ((2, height), (1, width)))
    upright, sideways = small.copy(), (np.abs(across) > np.abs(down)) & (height == width)
    turns = 2 * sideways + (down < 0)  # a mirror leaves these as they are, and any other turn does not
    if sideways.any():
        upright[sideways], down[sideways] = small[sideways].swapaxes(1, 2), across[sideways]
    upright[down < 0] = upright[down < 0, ::-1]
    return upright, turns


def _near_pairs(small: Images, labels: Indices, rounds: int) -> tuple[Indices, Vectors]:
    # A rival further down the list than a third of the class may be of another class, and would make all seem copies.
    members = np.bincount(labels)[labels]
    last = np.minimum(np.clip(members // 3, 3, NEIGHBOURS), members - 1) - 1
    keys = _neighbours(small, labels, rounds)
    pairs, similarity = [np.empty((2, 0), np.int64)], [np.empty(0, np.float32)]
    for row in np.flatnonzero((keys[:, 0] >> ROW_BITS < NEAR * DISTANCE_STEPS) & (last > 0)):
        found = keys[row, : last[row] + 1]
        found = found[found < NOBODY]
        # The small versions only tell where a closer look is worth its time.
        if count := _count_copies((found >> ROW_BITS) / DISTANCE_STEPS, NEARER / 2):
            others = found[: count + RIVAL] % 2**ROW_BITS
            own, theirs = _vectors(small[[row]], DETAIL_SIDE), _vectors(small[others], DETAIL_SIDE)
            alike = _similarity(own, theirs, labels[[row]], labels[others])[0]
            copies = np.argsort(-alike, kind="stable")[: _count_copies(np.sort(1 - alike), NEARER)]
            pairs.append(np.stack([np.full(len(copies), row), others[copies]]))
            similarity.append(alike[copies])
    return np.hstack(pairs), np.concatenate(similarity)


def _count_copies(distances: NDArray[np.floating], nearer: float) -> int:
    """How many of an image's neighbours, nearest first, are its copies."""
    rivals = distances[np.minimum(np.arange(len(distances)) + RIVAL, len(distances) - 1)]
    is_copy = (distances < NEAR) & (nearer * np.maximum(distances, LEAST_DISTANCE) < rivals)
    return int(np.flatnonzero(is_copy)[-1]) + 1 if is_copy.any() else 0


def _thumbnails(images: Images, rows: Indices, sizes: Indices | None) -> Images:
    """Grey, and without padding, which would make all pictures of one shape look alike."""
    height, width = images.shape[1:3]
    small = np.empty((len(rows), min(height, DETAIL_SIDE), min(width, DETAIL_SIDE)), np.uint8)
    sizes = np.tile([width, height], (len(rows), 1)) if sizes is None else sizes[rows]
    weights = np.array([0.3, 0.59, 0.11] if images.shape[3] == 3 else [1], np.float32)
    step = max(2_000_000 // images[0].size, 1)
    for w, h in np.unique(sizes, axis=0).tolist():
        top, left = (height - h) // 2, (width - w) // 2
        down, across = _resizing(h, small.shape[1]), _resizing(w, small.shape[2])
        places = np.flatnonzero((sizes == (w, h)).all(axis=1))
        for part in np.split(places, range(step, len(places), step)):
            grey = np.asarray(images[rows[part]])[:, top : top + h, left : left + w] @ weights
            small[part] = (down @ grey @ across.T).round()
    return small


def _resizing(length: int, side: int) -> Vectors:
    """The matrix that turns a row of pixels into `side` values, with a tent-shaped filter."""
    centres = (np.arange(side) + 0.5) * length / side - 0.5
    weights = np.maximum(1 - np.abs(np.arange(length) - centres[:, None]) * min(side / length, 1), 0)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def _vectors(small: Images, side: int) -> Vectors:
    """(2, N, D): the part of each image that a mirror keeps, and the part that it negates.

    They have mean 0 and length 1 together, so that their products add up to a correlation.
    """
    values = small.astype(np.float32)
    if side < max(small.shape[1:]):
        down, across = (_resizing(length, min(side, length)) for length in small.shape[1:])
        values = down @ values @ across.T
    values -= values.mean(axis=(1, 2), keepdims=True)
    values /= np.maximum(np.linalg.norm(values, axis=(1, 2), keepdims=True), 1)
    mirrored = values[:, :, ::-1]
    return np.asarray(np.stack([values + mirrored, values - mirrored]) / 2, np.float32).reshape(2, len(small), -1)


def _similarity(asked: Vectors, known: Vectors, asked_labels: Indices, known_labels: Indices) -> Vectors:
    """A mirror image counts within a class only: that of a left arrow is a right arrow, and no copy."""
    kept, negated = asked[0] @ known[0].T, asked[1] @ known[1].T
    return kept + np.where(asked_labels[:, None] == known_labels, np.abs(negated), negated)


def _neighbours(small: Images, labels: Indices, rounds: int) -> Indices:
    """For each image that has a near one, its nearest others, each as a distance above a row."""
    vectors = np.hstack([_vectors(small[at : at + BATCH], SEARCH_SIDE) for at in range(0, len(small), BATCH)])
    keys = np.full((len(small), NEIGHBOURS), NOBODY)
    for turn in range(rounds if len(small) > BATCH else 1):
        for batch in _batches(vectors, stream(0, "near-copies", turn)):
            alike = _similarity(vectors[:, batch], vectors[:, batch], labels[batch], labels[batch])
            np.fill_diagonal(alike, -1)
            asking = (alike.max(axis=1) > 1 - NEAR) | (keys[batch, 0] < NOBODY)
            found = np.abs((1 - alike[asking]) * DISTANCE_STEPS).astype(np.int64) << ROW_BITS | batch
            found.partition(min(NEIGHBOURS, len(batch) - 1))
            found = np.sort(np.hstack([found[:, :NEIGHBOURS], keys[batch[asking]]]))
            found[:, 1:][np.diff(found) == 0] = NOBODY  # met in an earlier round
            keys[batch[asking]] = np.sort(found)[:, :NEIGHBOURS]
    return keys


def _batches(vectors: Vectors, rng: np.random.Generator) -> list[Indices]:
    """Halves the images again and again, along directions in which an image and its mirror image are equal."""
    count = vectors.shape[1]
    kept, negated = vectors @ rng.standard_normal((2, vectors.shape[2], (count // BATCH).bit_length()), np.float32)
    batches = [np.arange(count)]
    for heights in (kept + np.abs(negated)).T:
        batches = [half for rows in batches for half in np.array_split(rows[np.argsort(heights[rows])], 2)]
    return batches

"""Cuts a pool into splits in which every class, and every domain, can be trained and tested, and that do not leak."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from PIL import Image

from ccl.data import storage
from ccl.data.dataset import Dataset, Images, Indices, Mask, Recipe, Split
from ccl.data.groups import Copies, find_copies, first_equal, hold_out, joined
from ccl.data.own.names import some
from ccl.data.own.reading import Notes, Pool, Reading, Role
from ccl.errors import UserError
from ccl.randomness import stream

TEST_SHARE = 0.2
SPLIT_SEED = 0  # not the run's seed: all runs on the same data must be scored on the same images
LOOK_ALIKE_SHARE = 0.9  # of a class; beyond it, too few images would be left for a test set
LEAST_STRATUM = 5  # images of one class in one domain, from which they must be tested


@dataclass(frozen=True)
class LeakedCopy:
    split: str  # "test" or "validation"
    row: int
    trained: int  # the row in the training split
    similarity: float
    is_identical: bool


def split(pool: Pool, reading: Reading, notes: Notes) -> tuple[Dataset, dict[str, list[str]], list[LeakedCopy]]:
    """The dataset, the origins of each split's images, and the scored images that are copies of training images."""
    if not pool.origins:
        raise UserError(f"At least two classes are needed, and no picture could be read.{notes.first_skipped()}")
    copies, columns = find_copies(pool.images, pool.labels, pool.sizes), _columns(pool, reading.group, notes)
    groups = None if reading.group == "none" else _groups(pool, copies, columns, reading.group, notes)
    roles = complete_roles(pool, notes, groups)
    usable = _usable_classes(pool, roles, reading.least_classes, notes)
    kept = usable[pool.labels]
    present, domain_names = _usable_domains(pool, roles, kept, notes)
    labels = (np.cumsum(usable) - 1)[pool.labels]
    domains = (np.cumsum(present) - 1)[pool.domains] if domain_names else None
    channels = reading.like.channels if reading.like else 1 if _is_grey(pool.images, kept) else 3
    # One order for every kind of input, so that the same images give the same run.
    order = np.lexsort((pool.labels, pool.domains))

    rows_of = {role: order[(kept & (roles == role))[order]] for role in Role}

    def take(role: Role) -> Split:
        rows = rows_of[role]
        taken = storage.allocate((len(rows), *pool.images.shape[1:3], channels))
        for chunk in storage.chunks(pool.images, len(rows)):
            taken[chunk] = pool.images[rows[chunk]] if channels == 3 else _grey(pool.images[rows[chunk]])
        return Split(taken, labels[rows], *(v if v is None else v[rows] for v in (domains, groups)))

    leaked = sorted(_leaked_copies(copies, rows_of), key=lambda copy: (-copy.similarity, copy.split, copy.row))
    origins = {role.name.lower(): [pool.origins[row] for row in rows] for role, rows in rows_of.items()}
    watched = {column: columns[column] for column in notes.choices.grouped_by or columns}
    leaks = tuple(_leaks(pool, rows_of, leaked, watched, notes))
    height, width = pool.images.shape[1:3]
    recipe = Recipe((width, height), channels, reading.fit, notes.choices.pixel_range, reading.fourth_band)
    train, test, validation = take(Role.TRAIN), take(Role.TEST), take(Role.VALIDATION) or None
    classes = tuple(compress(pool.classes, usable))
    return Dataset(classes, train, test, validation, domain_names, leaks=leaks, read_with=recipe), origins, leaked


def complete_roles(pool: Pool, notes: Notes, groups: Indices | None = None) -> Indices:
    """The given roles, with test images held out wherever there are none."""
    roles = pool.roles.copy()
    if Role.TEST not in roles and Role.VALIDATION in roles:
        notes.warn("There is no test split, so the validation split is used as the test split.")
        roles[roles == Role.VALIDATION] = Role.TEST
    was_split = Role.TEST in roles
    train, test = roles == Role.TRAIN, roles == Role.TEST
    untested = ~np.isin(pool.labels, pool.labels[test]) | ~np.isin(pool.domains, pool.domains[test])
    _hold_out(roles, train & untested, _strata(pool), groups)
    # A class with one image in each domain still has some to spare.
    _hold_out(roles, train & ~np.isin(pool.labels, pool.labels[roles == Role.TEST]), pool.labels, groups)
    moved = train & (roles == Role.TEST)
    if was_split and moved.any():
        cells = np.unique(np.stack([pool.domains[moved], pool.labels[moved]], axis=1), axis=0)
        names = [f"{pool.domain_names[domain]}/{pool.classes[label]}".lstrip("/") for domain, label in cells]
        notes.warn(f"No test images were given for {some(names)}, so a fifth of their training images is used.")
    return roles


def _strata(pool: Pool) -> Indices:
    return pool.labels * len(pool.domain_names) + pool.domains


def _hold_out(roles: Indices, candidates: Mask, strata: Indices, groups: Indices | None) -> None:
    train = np.flatnonzero(roles == Role.TRAIN)
    rows = np.flatnonzero(candidates[train])
    rows = rows[np.argsort(strata[train[rows]], kind="stable")]
    parts = np.split(rows, np.flatnonzero(np.diff(strata[train[rows]])) + 1)
    shuffled = [stream(SPLIT_SEED, "own split", len(part)).permutation(part) for part in parts]
    roles[train[hold_out(shuffled, TEST_SHARE, train if groups is None else groups[train])]] = Role.TEST


def _columns(pool: Pool, asked: str, notes: Notes) -> dict[str, Indices]:
    """For each column of patients or the like, and each image: the first image with the same value."""
    if asked not in ("auto", "none") and not notes.groups:
        known = some(notes.choices.group_columns, 12)
        remedy = f"Set group to one of: {known}." if known else "Give a table that has it, or leave group out."
        raise UserError(f"No table gives these images a value in a column '{asked}'. {remedy}")
    labelled = [(origin, pool.classes[label]) for origin, label in zip(pool.origins, pool.labels, strict=True)]
    return {
        column: first_equal([values.get(origin, row) for row, origin in enumerate(pool.origins)])
        for column, values in notes.groups.items()
        # Where the task is to tell patients apart, each must be on both sides.
        if column == asked or any(values.get(origin, name) != name for origin, name in labelled)
    }


def _groups(pool: Pool, copies: Copies, columns: Mapping[str, Indices], asked: str, notes: Notes) -> Indices | None:
    """A number for each image, which it shares with all that must stay on its side. None if there are no such."""
    rows = np.arange(len(pool.labels))
    identical = np.stack([rows, copies.original])
    # A class that is all look-alikes, as plain colour swatches are, can only be split image by image.
    near = copies.near[
        :, ~_fills_a_class(pool, joined(len(rows), identical, copies.near), LOOK_ALIKE_SHARE)[copies.near[0]]
    ]
    pairs = [identical[:, ~_fills_a_class(pool, joined(len(rows), identical, near), 1)], near]
    for column, first in columns.items():
        groups = joined(len(rows), *pairs, same := np.stack([rows, first]))
        # Lesions that are numbered 1, 2, 3 for each patient would join everybody.
        if asked != "auto" or (np.bincount(np.unique([pool.labels, groups], axis=1)[0]) > 1).sum() > 1:
            pairs.append(same)
            notes.choices.grouped_by.append(column)
    groups = joined(len(rows), *pairs)
    return groups if groups.max() + 1 < len(rows) else None


def _fills_a_class(pool: Pool, groups: Indices, share: float) -> Mask:
    """For each image, whether its group has that share of some class, or of a class in one domain."""
    filling = []
    for strata, least in ((pool.labels, 2), (_strata(pool), LEAST_STRATUM)):
        (stratum, group), counts = np.unique([strata, groups], axis=1, return_counts=True)
        filling.append(group[(counts >= share * np.bincount(strata)[stratum]) & (counts >= least)])
    return np.isin(groups, np.concatenate(filling))


def _leaked_copies(copies: Copies, rows_of: Mapping[Role, Indices]) -> Iterator[LeakedCopy]:
    trained = {original: row for row, original in enumerate(copies.original[rows_of[Role.TRAIN]].tolist())}
    nearest: dict[int, tuple[float, int]] = {}
    for pair, similarity in zip(copies.near.T.tolist(), copies.similarity.tolist(), strict=True):
        for one, other in (pair, pair[::-1]):
            if other in trained:
                nearest[one] = max(nearest.get(one, (0, 0)), (min(similarity, 1), trained[other]))
    for role in (Role.TEST, Role.VALIDATION):
        for row, original in enumerate(copies.original[rows_of[role]].tolist()):
            if original in trained:
                yield LeakedCopy(role.name.lower(), row, trained[original], 1.0, is_identical=True)
            elif original in nearest:
                yield LeakedCopy(role.name.lower(), row, nearest[original][1], nearest[original][0], is_identical=False)


def _leaks(
    pool: Pool,
    rows_of: Mapping[Role, Indices],
    leaked: Sequence[LeakedCopy],
    columns: Mapping[str, Indices],
    notes: Notes,
) -> Iterator[str]:
    """A sentence on each leak. Only its warning names files, since the sentence is shared with a run."""
    train = rows_of[Role.TRAIN]
    for role in (Role.TEST, Role.VALIDATION):
        name, scored = role.name.lower(), rows_of[role]
        kinds = {
            what: [(train[c.trained], scored[c.row]) for c in leaked if (c.split, c.is_identical) == (name, identical)]
            for identical, what in ((True, "The same image is"), (False, "Near-copies of one image are"))
        }
        for column, first in columns.items():
            trained = dict(zip(first[train].tolist(), train, strict=True))
            kinds[f"The same {column} is"] = [(trained[first[row]], row) for row in scored if first[row] in trained]
        for what, pairs in kinds.items():
            if pairs:
                classes = some([pool.classes[label] for label in np.unique(pool.labels[[row for _, row in pairs]])])
                leak = (
                    f"{what} in train and {name}, which inflates accuracy: "
                    f"{len(pairs):,} of {len(scored):,} {name} images, in {classes}."
                )
                notes.warn(f"{leak} One pair is {pool.origins[pairs[0][0]]} and {pool.origins[pairs[0][1]]}.")
                yield leak


def _in_train_and_test(values: Indices, roles: Indices, count: int) -> Mask:
    every = np.arange(count)
    return np.isin(every, values[roles == Role.TRAIN]) & np.isin(every, values[roles == Role.TEST])


def _usable_classes(pool: Pool, roles: Indices, least: int, notes: Notes) -> Mask:
    usable = _in_train_and_test(pool.labels, roles, len(pool.classes))
    dropped = list(compress(pool.classes, ~usable))
    grouped = ""
    if notes.choices.grouped_by:
        grouped = f" A class needs more than one {' and '.join(notes.choices.grouped_by)}, unless you set group=none."
    if usable.sum() < least:
        kept = some(list(compress(pool.classes, usable))) or "none"
        lacking = f" Lacking training or test images: {some(dropped)}." if dropped else ""
        raise UserError(
            f"{'At least two classes are' if least > 1 else 'A class is'} needed; usable: {kept}.{lacking} "
            "Give each class two or more pictures, "
            f"under the same name in every split.{grouped}{notes.first_skipped()}"
        )
    if dropped:
        notes.warn(f"Classes without both a training and a test image are left out: {some(dropped)}.{grouped}")
    for origin in compress(pool.origins, ~usable[pool.labels]):
        notes.skip(origin, "its class lacks a training or a test image")
    return usable


def _usable_domains(pool: Pool, roles: Indices, kept: Mask, notes: Notes) -> tuple[Mask, tuple[str, ...]]:
    """Which domains have images, and their names, or no names if they cannot serve as tasks."""
    present = np.isin(np.arange(len(pool.domain_names)), pool.domains[kept])
    complete = _in_train_and_test(pool.domains[kept], roles[kept], len(present))
    if lacking := list(compress(pool.domain_names, present & ~complete)):
        notes.warn(f"The domains are merged, because some lack training or test images: {some(lacking)}.")
    if lacking or present.sum() < 2:
        return present, ()
    return present, tuple(compress(pool.domain_names, present))


def _grey(images: Images) -> Images:
    strip = Image.fromarray(images.reshape(-1, *images.shape[2:]))
    return np.asarray(strip.convert("L")).reshape(*images.shape[:3], 1)


def _is_grey(images: Images, kept: Mask) -> bool:
    return all((images[row] == images[row, ..., :1]).all() for row in np.flatnonzero(kept))

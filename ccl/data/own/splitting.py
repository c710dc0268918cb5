"""Cuts a pool into splits in which every class, and every domain, can be trained and tested."""

from itertools import compress

import numpy as np
from numpy.typing import NDArray

from ccl.data import storage
from ccl.data.dataset import Dataset, Images, Indices, Split
from ccl.data.own.names import some
from ccl.data.own.pool import Pool, Role
from ccl.data.own.report import Notes
from ccl.errors import UserError
from ccl.randomness import stream

TEST_SHARE = 0.2
SPLIT_SEED = 0  # not the run's seed: all runs on the same data must be scored on the same images


def split(pool: Pool, notes: Notes) -> tuple[Dataset, dict[str, list[str]]]:
    """The dataset, and the origins of each split's images."""
    roles = complete_roles(pool, notes)
    usable = _usable_classes(pool, roles, notes)
    kept = usable[pool.labels]
    present, domain_names = _usable_domains(pool, roles, kept, notes)
    labels = (np.cumsum(usable) - 1)[pool.labels]
    domains = (np.cumsum(present) - 1)[pool.domains]
    channels = 1 if _is_grey(pool.images, kept) else 3
    # One order for every kind of input, so that the same images give the same run.
    order = np.lexsort((pool.labels, pool.domains))

    rows_of = {role: order[(kept & (roles == role))[order]] for role in Role}

    def take(role: Role) -> Split:
        rows = rows_of[role]
        taken = storage.allocate((len(rows), *pool.images.shape[1:3], channels))
        for chunk in storage.chunks(pool.images, len(rows)):
            taken[chunk] = pool.images[rows[chunk]][..., :channels]
        return Split(taken, labels[rows], domains[rows] if domain_names else None)

    classes = tuple(compress(pool.classes, usable))
    dataset = Dataset(classes, take(Role.TRAIN), take(Role.TEST), take(Role.VALIDATION) or None, domain_names)
    return dataset, {role.name.lower(): [pool.origins[row] for row in rows] for role, rows in rows_of.items()}


def complete_roles(pool: Pool, notes: Notes) -> Indices:
    """The given roles, with test images held out wherever there are none."""
    roles = pool.roles.copy()
    if Role.TEST not in roles and Role.VALIDATION in roles:
        notes.warn("There is no test split, so the validation split is used as the test split.")
        roles[roles == Role.VALIDATION] = Role.TEST
    was_split = Role.TEST in roles
    train, test = roles == Role.TRAIN, roles == Role.TEST
    untested = ~np.isin(pool.labels, pool.labels[test]) | ~np.isin(pool.domains, pool.domains[test])
    _hold_out(roles, train & untested, pool.labels * len(pool.domain_names) + pool.domains)
    # A class with one image in each domain still has some to spare.
    _hold_out(roles, train & ~np.isin(pool.labels, pool.labels[roles == Role.TEST]), pool.labels)
    moved = train & (roles == Role.TEST)
    if was_split and moved.any():
        cells = np.unique(np.stack([pool.domains[moved], pool.labels[moved]], axis=1), axis=0)
        names = [f"{pool.domain_names[domain]}/{pool.classes[label]}".lstrip("/") for domain, label in cells]
        notes.warn(f"No test images were given for {some(names)}, so a fifth of their training images is used.")
    return roles


def _hold_out(roles: Indices, candidates: NDArray[np.bool_], strata: Indices) -> None:
    rows = np.flatnonzero(candidates)
    rows = rows[np.argsort(strata[rows], kind="stable")]
    for group in np.split(rows, np.flatnonzero(np.diff(strata[rows])) + 1):
        if len(group) > 1:
            shuffled = stream(SPLIT_SEED, "own split", len(group)).permutation(group)
            roles[shuffled[: max(1, round(TEST_SHARE * len(group)))]] = Role.TEST


def _in_train_and_test(values: Indices, roles: Indices, count: int) -> NDArray[np.bool_]:
    every = np.arange(count)
    return np.isin(every, values[roles == Role.TRAIN]) & np.isin(every, values[roles == Role.TEST])


def _usable_classes(pool: Pool, roles: Indices, notes: Notes) -> NDArray[np.bool_]:
    usable = _in_train_and_test(pool.labels, roles, len(pool.classes))
    dropped = list(compress(pool.classes, ~usable))
    if usable.sum() < 2:
        kept = some(list(compress(pool.classes, usable))) or "none"
        lacking = f" Lacking training or test images: {some(dropped)}." if dropped else ""
        raise UserError(
            f"At least two classes are needed; usable: {kept}.{lacking} "
            "Give each class two or more pictures, "
            f"under the same name in every split.{notes.first_skipped()}"
        )
    if dropped:
        notes.warn(f"Classes without both a training and a test image are left out: {some(dropped)}.")
    for origin in compress(pool.origins, ~usable[pool.labels]):
        notes.skip(origin, "its class lacks a training or a test image")
    return usable


def _usable_domains(
    pool: Pool, roles: Indices, kept: NDArray[np.bool_], notes: Notes
) -> tuple[NDArray[np.bool_], tuple[str, ...]]:
    """Which domains have images, and their names, or no names if they cannot serve as tasks."""
    present = np.isin(np.arange(len(pool.domain_names)), pool.domains[kept])
    complete = _in_train_and_test(pool.domains[kept], roles[kept], len(present))
    if lacking := list(compress(pool.domain_names, present & ~complete)):
        notes.warn(f"The domains are merged, because some lack training or test images: {some(lacking)}.")
    if lacking or present.sum() < 2:
        return present, ()
    return present, tuple(compress(pool.domain_names, present))


def _is_grey(images: Images, kept: NDArray[np.bool_]) -> bool:
    return all((images[row] == images[row, ..., :1]).all() for row in np.flatnonzero(kept))

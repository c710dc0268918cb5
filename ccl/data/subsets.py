"""Choosing which images a run trains on and is scored on. No run's seed changes the choice, only the label noise."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from ccl.data.dataset import Dataset, Indices, Split
from ccl.data.groups import hold_out
from ccl.errors import UserError
from ccl.randomness import stream

VALIDATION_SHARE = 0.1
_orders: WeakKeyDictionary[Split, dict[str, list[Indices]]] = WeakKeyDictionary()  # by purpose


def _shuffled_classes(split: Split, purpose: str) -> list[Indices]:
    """Each class's rows in a fixed random order, in which its domains take turns."""
    known = _orders.setdefault(split, {})
    if purpose not in known:
        known[purpose] = [_shuffled_class(split, label, purpose) for label in np.unique(split.labels).tolist()]
    return known[purpose]


def _shuffled_class(split: Split, label: int, purpose: str) -> Indices:
    rows = stream(0, purpose, label).permutation(np.flatnonzero(split.labels == label))
    if split.domains is None:
        return rows
    domains, turn = split.domains[rows], np.empty(len(rows))
    for domain in np.unique(domains):
        turn[domains == domain] = np.arange((domains == domain).sum())
    return rows[np.lexsort((domains, turn))]


def training_rows(dataset: Dataset, per_class: int | None, imbalance: float = 1) -> Indices:
    """With an `imbalance` of 10, the classes' shares fall geometrically to a tenth for the last (Cui et al., 2019)."""
    classes = [rows[:per_class] for rows in _shuffled_classes(dataset.train, "subset")]
    shares = np.geomspace(1, 1 / imbalance, len(classes))
    counts = [max(int(len(rows) * share + 1e-9), 1) for rows, share in zip(classes, shares, strict=True)]
    return np.concatenate([rows[:count] for rows, count in zip(classes, counts, strict=True)])


def with_fewer_tests(dataset: Dataset, per_class: int | None) -> Dataset:
    if per_class is None:
        return dataset
    rows = np.concatenate([rows[:per_class] for rows in _shuffled_classes(dataset.test, "test subset")])
    return replace(dataset, test=dataset.test[np.sort(rows)])


def with_label_noise(dataset: Dataset, rows: Indices, share: float, seed: int) -> Dataset:
    """Of the training images in `rows`, `share` get the label of another class, any as likely as the next."""
    if not share:
        return dataset
    rng, labels, classes = stream(seed, "label noise"), dataset.train.labels.copy(), len(dataset.classes)
    wrong = rng.choice(rows, round(share * len(rows)), replace=False)
    labels[wrong] = (labels[wrong] + rng.integers(1, classes, len(wrong))) % classes
    return replace(dataset, train=replace(dataset.train, labels=labels))


def for_validation(dataset: Dataset) -> Dataset:
    """The dataset with its validation split in the test set's place. Without one, a tenth is held out."""
    if dataset.validation is not None:
        return replace(dataset, test=dataset.validation, validation=None)
    train, classes = dataset.train, _shuffled_classes(dataset.train, "validation")
    held_out = hold_out(classes, VALIDATION_SHARE, np.arange(len(train)) if train.groups is None else train.groups)
    for rows in classes:
        if not held_out[rows].any():
            name = dataset.classes[train.labels[rows[0]]]
            if len(rows) < 2:
                raise UserError(f"Class '{name}' has one training image, so none can be held out for validation.")
            raise UserError(
                f"The training images of class '{name}' are copies or of one group, so none can be held out for "
                "validation. Add others, or set group=none to split them image by image."
            )
    return replace(dataset, train=dataset.train[~held_out], test=dataset.train[held_out])

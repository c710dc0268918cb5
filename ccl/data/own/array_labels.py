"""Turns arrays of labels into positions in a list of class names."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ccl.data.dataset import Indices
from ccl.data.own import limits
from ccl.data.own.names import composed, natural, some
from ccl.data.own.reading import Notes
from ccl.errors import UserError


def number_labels(
    arrays: dict[str, NDArray[Any]], class_names: NDArray[Any] | None, notes: Notes
) -> tuple[Indices, list[str]]:
    """The labels of all `arrays`, one after another, and the classes that they point to."""
    labels = [label for key, array in arrays.items() for label in _plain(key, array)]
    found = set(labels)
    limits.require_within(len(found), limits.MAX_CLASSES, "different labels", "Labels must be classes.")
    one_hot_widths = {array.shape[1] for array in arrays.values() if array.size > len(array)}
    if len({type(label) for label in found}) > 1 or len(one_hot_widths) > 1:
        raise UserError(f"{some(list(arrays))} write their labels in different ways. Use one way for all.")
    names = None if class_names is None else _distinct(_texts("classes", class_names))
    if isinstance(labels[0], str):
        meaning: dict[Any, str] = {name: name for name in _order_of_texts(found, names)}
    else:
        meaning = _names_of_numbers(sorted(found), names, notes)
    position = {label: i for i, label in enumerate(meaning)}
    return np.array([position[label] for label in labels], dtype=np.int64), list(meaning.values())


def _plain(key: str, array: NDArray[Any]) -> list[Any]:
    """One int or one str for each image."""
    is_numeric = array.dtype.kind in "buif"
    if array.size == len(array) and array.dtype.kind in "US":
        return _texts(key, array)
    if array.size == len(array) and is_numeric:
        if array.dtype.kind == "f" and not (np.isfinite(array) & (array == array.round())).all():
            raise UserError(f"{key} holds fractions or NaN. Give each image one whole number or one name.")
        return [int(label) for label in array.ravel().tolist()]
    if array.ndim == 2 and is_numeric and ((array == 1).sum(1) == 1).all() and ((array != 0).sum(1) == 1).all():
        return array.argmax(axis=1).tolist()
    raise UserError(
        f"{key} ({array.dtype}, shape {array.shape}) is neither one label for each image nor one-hot. "
        "Give each image one whole number or one name."
    )


def _texts(key: str, array: NDArray[Any]) -> list[str]:
    values = array.ravel().tolist()
    try:
        texts = [composed(v.decode() if isinstance(v, bytes) else str(v)).strip() for v in values]
    except UnicodeDecodeError as error:
        raise UserError(f"{key} holds bytes that are not UTF-8. Save the names as str.") from error
    if "" in texts:
        raise UserError(f"{key}[{texts.index('')}] is an empty name. Name it, or leave it out.")
    return texts


def _distinct(names: list[str]) -> list[str]:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise UserError(f"classes repeats {some(repeated)}. List each class once, in the order of the labels.")
    return names


def _order_of_texts(found: set[str], names: list[str] | None) -> list[str]:
    if names is None:
        return sorted(found, key=natural)
    if unknown := sorted(found - set(names)):
        raise UserError(f"The labels {some(unknown)} are not in classes. Add them, or leave classes out.")
    return names


def _names_of_numbers(found: list[int], names: list[str] | None, notes: Notes) -> dict[int, str]:
    low, high = found[0], found[-1]
    if low < 0 and found != [-1, 1]:
        raise UserError(f"The label {low} is negative, which often means unlabelled. Leave those images out.")
    if names is None:
        return {label: str(label) for label in found}
    if len(names) == len(found):
        if found != list(range(len(found))) and names != list(map(str, found)):
            notes.warn(
                f"The labels run from {low} to {high}, and get the {len(names)} names in order: label {low} is named "
                f"'{names[0]}', and label {high} is named '{names[-1]}'. If that is wrong, reorder classes."
            )
        return dict(zip(found, names, strict=True))
    if low == 0 and high < len(names):
        return dict(enumerate(names))
    if low > 0 and high <= len(names):
        first = int(high == len(names))
        notes.warn(
            f"Some classes have no label, so check the names: labels are taken to count from {first}, "
            f"which makes {low} '{names[low - first]}'."
        )
        return dict(enumerate(names, first))
    raise UserError(
        f"classes has {len(names)} names, but there are {len(found)} different labels, from {low} to {high}. "
        "Give one name for each label, in the order of the labels."
    )

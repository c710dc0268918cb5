"""Datasets from Python: arrays, or PyTorch datasets. The store keeps a copy, so their runs resume and open anywhere."""

import copy
import io
import warnings
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import ConcatDataset, Subset

from ccl.data import catalog, uploads
from ccl.data.dataset import Recipe
from ccl.data.own import Reading
from ccl.data.own.names import natural, some
from ccl.errors import UserError

USAGE = "Call ccl.dataset(x_train, y_train, x_test, y_test), or ccl.dataset(train_dataset, test_dataset)."
COMPARED = 8  # images that are fetched twice, to notice a random transform


class LabelledImage(NamedTuple):
    source: Any  # the innermost dataset
    image: NDArray[Any]
    label: Any  # as the dataset gives it, after any target_transform
    name: str | None  # of its class in the source


def dataset(*parts: Any, classes: Sequence[str] | None = None, name: str = "arrays") -> str:
    """The name to give as `RunConfig(dataset=...)`. Without test data, the split is made for you."""
    if parts and all(isinstance(part, torch.utils.data.Dataset) for part in parts):
        parts, classes = _from_datasets(parts, None if classes is None else list(map(str, classes)))
    if len(parts) not in (2, 4):
        raise UserError(USAGE)
    arrays: dict[str, Any] = dict(zip(("x_train", "y_train", "x_test", "y_test"), map(_array, parts), strict=False))
    if classes is not None:
        arrays["classes"] = np.array([str(one) for one in classes])
    content = io.BytesIO()
    np.savez(content, **arrays)
    stored = uploads.keep(uploads.LOCAL, f"{name}.npz", content.getbuffer())
    try:
        # One class is too few for `ccl.train`, which says so, but enough for `ccl.learn`.
        is_one_class = np.unique(arrays["y_train"]).size == 1
        found = catalog.imported(stored, Reading(like=Recipe((8, 8))) if is_one_class else Reading())
    except UserError:
        uploads.remove(stored)
        raise
    for warning in found.warnings:
        warnings.warn(warning, stacklevel=2)
    return stored


def _array(values: Any) -> NDArray[Any]:
    try:
        array = values.numpy(force=True) if isinstance(values, torch.Tensor) else np.asarray(values)
    except ValueError:
        raise UserError("The images differ in size. Resize them to one, or give the path of their folder.") from None
    if array.dtype == object and not all(isinstance(value, str) for value in array.flat):
        raise UserError(f"Images and labels must be arrays of numbers or names. {USAGE}")
    return array.astype(str) if array.dtype == object else array


def _from_datasets(parts: Sequence[Any], classes: list[str] | None) -> tuple[tuple[Any, ...], list[str] | None]:
    """Images and labels for each part, and the names of the labels."""
    splits = [list(_samples(part)) for part in parts]
    if not splits[0]:
        raise UserError("The training dataset is empty. Check its path, or the indices of its Subset.")
    listed = {str(name) for source in _sources(splits[0]) for name in getattr(source, "classes", ())}
    if listed and (new := sorted({s.name for s in splits[-1] if s.name} - listed)):
        raise UserError(f"The test dataset has classes that the training dataset does not list: {some(new)}.")
    labels, classes = _labels([sample for split in splits for sample in split], classes)
    arrays, start = [], 0
    for part, split in zip(parts, splits, strict=True):
        images = _array([sample.image for sample in split])
        if any(not np.array_equal(_array(part[row][0]), image) for row, image in enumerate(images[:COMPARED])):
            raise UserError("The dataset's transform is random. Leave that out: CCL Lab augments the images itself.")
        if images.dtype.kind == "f" and images.size and images.min() < 0:
            raise UserError("The dataset's images have negative values. Leave Normalize out of its transform.")
        arrays += [images, _array(labels[start : start + len(split)])]
        start += len(split)
    return tuple(arrays), classes


def _innermost(source: Any, row: int) -> tuple[Any, int]:
    if isinstance(source, Subset):
        return _innermost(source.dataset, int(source.indices[row]))
    if isinstance(source, ConcatDataset):
        part = bisect_right(source.cumulative_sizes, row := row % len(source))
        return _innermost(source.datasets[part], row - (source.cumulative_sizes[part - 1] if part else 0))
    return source, row


def _samples(part: Any) -> Iterator[LabelledImage]:
    for row in range(len(part)):
        image, label, *_ = part[row]
        source, inner = _innermost(part, row)
        name, names = None, getattr(source, "classes", ())
        if len(names):
            own = _array(_untransformed(source)[inner][1] if _has_target_transform(source) else label)
            if own.size == 1 and own.dtype.kind in "iuf" and own.item() in range(len(names)):
                name = str(names[int(own.item())])
        yield LabelledImage(source, _array(image), _plain(_array(label)), name)


def _sources(samples: list[LabelledImage]) -> list[Any]:
    return list({id(sample.source): sample.source for sample in samples}.values())


def _plain(label: NDArray[Any]) -> Any:
    return label.item() if label.size == 1 else tuple(label.ravel().tolist())


def _has_target_transform(source: Any) -> bool:
    return getattr(source, "target_transform", None) is not None


def _untransformed(source: Any) -> Any:
    """The dataset with the labels that its `classes` name. Some of torchvision's go through `transforms` instead."""
    source = copy.copy(source)
    source.target_transform = lambda label: label
    if hasattr(source, "transforms"):
        source.transforms = lambda image, label: (image, label)
    return source


def _labels(samples: list[LabelledImage], classes: list[str] | None) -> tuple[list[Any], list[str] | None]:
    """Each dataset numbers its classes from 0, so names join them, unless a target_transform says otherwise."""
    labels, names = [sample.label for sample in samples], [sample.name for sample in samples]
    sources = _sources(samples)
    lists = list(dict.fromkeys(tuple(map(str, getattr(source, "classes", ()))) for source in sources))
    is_transformed = any(map(_has_target_transform, sources))
    if None in names:
        if classes is None and (len(lists) > 1 or (is_transformed and lists[0])):
            raise UserError("It is unclear which class each label means. Name all, in label order, with classes=[…].")
        if not is_transformed and len(set(filter(None, lists))) > 1:
            raise UserError("The datasets list other classes, so one label would mean two things. Make them equal.")
        return labels, classes or list(lists[0]) or None
    if any(isinstance(label, str) or np.min(label) < 0 for label in set(labels)):
        return labels, classes  # names need none, and the reader explains a negative label

    merged = defaultdict(set)  # the classes that one dataset gives one label
    for sample in samples:
        merged[sample.label, id(sample.source)].add(str(sample.name))
    if classes is not None and set(classes) >= set(names) and all(len(group) == 1 for group in merged.values()):
        return names, classes
    if classes is not None and (is_transformed or len(lists) == 1):
        return labels, classes
    if not is_transformed:
        joined = list(dict.fromkeys(name for listed in lists for name in listed))
        if classes is not None:
            raise UserError(f"The datasets' classes are {some(joined)}. Give those as classes, or leave classes out.")
        # A list may hold one name twice, which the reader refuses and joining would hide.
        return (names, joined) if len(lists) > 1 else (labels, list(lists[0]))

    meaning: dict[Any, set[str]] = defaultdict(set)
    for (label, _), group in merged.items():
        meaning[label] |= group
    whole = {label for (label, _), group in merged.items() if group == meaning[label]}
    if len(whole) < len(meaning) or sum(map(len, meaning.values())) > len(set(names)):
        raise UserError(
            "With their target_transform, the datasets disagree on which label means which class. Leave it out to "
            "join the classes by name, or say what the labels mean, in their order, with classes=[…]."
        )
    order = sorted(meaning, key=lambda label: np.argmax(label) if isinstance(label, tuple) else label)
    named = {label: "+".join(sorted(meaning[label], key=natural)) for label in order}
    return [named[label] for label in labels], list(named.values())

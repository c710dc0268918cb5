"""Datasets from Python: arrays, or PyTorch datasets. The store keeps a copy, so their runs resume and open anywhere."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import Subset

from ccl.data import catalog, uploads
from ccl.errors import UserError

USAGE = "Call ccl.dataset(x_train, y_train, x_test, y_test), or ccl.dataset(train_dataset, test_dataset)."
COMPARED = 8  # images that are fetched twice, to notice a random transform


def dataset(*parts: Any, classes: Sequence[str] | None = None, name: str = "arrays") -> str:
    """The name to give as `RunConfig(dataset=...)`. Without test data, the split is made for you."""
    if parts and all(isinstance(part, torch.utils.data.Dataset) for part in parts):
        own_names = [_class_names(part) for part in parts]
        if own_names[0] != own_names[-1]:
            raise UserError("The two datasets list other classes, so one label would mean two things. Make them equal.")
        classes = own_names[0] if classes is None else classes
        parts = tuple(array for part in parts for array in _arrays(part))
    if len(parts) not in (2, 4):
        raise UserError(USAGE)
    arrays: dict[str, Any] = dict(zip(("x_train", "y_train", "x_test", "y_test"), map(_array, parts), strict=False))
    if classes is not None:
        arrays["classes"] = np.array([str(one) for one in classes])
    content = io.BytesIO()
    np.savez(content, **arrays)
    stored = uploads.keep(uploads.LOCAL, f"{name}.npz", content.getbuffer())
    try:
        found = catalog.imported(stored)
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


def _class_names(source: Any) -> list[str] | None:
    if isinstance(source, Subset):
        return _class_names(source.dataset)
    return list(source.classes) if hasattr(source, "classes") else None


def _arrays(source: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    items = [source[row] for row in range(len(source))]
    images, labels = (_array([_array(item[column]) for item in items]) for column in (0, 1))
    if any(not np.array_equal(_array(source[row][0]), image) for row, image in enumerate(images[:COMPARED])):
        raise UserError("The dataset's transform is random. Leave that out: CCL Lab augments the images itself.")
    if images.dtype.kind == "f" and images.size and images.min() < 0:
        raise UserError("The dataset's images have negative values. Leave Normalize out of its transform.")
    return images, labels

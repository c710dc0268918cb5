"""The form in which a built dataset is kept."""

import zipfile
from pathlib import Path

import numpy as np

from ccl.data.dataset import Dataset, Split
from ccl.paths import atomic_write

FORMAT = 1  # raise it when the file's layout, or the way an image is prepared, changes


def location(folder: Path, name: str) -> Path:
    return folder / f"{name}.built-v{FORMAT}.npz"


def save(path: Path, data: Dataset) -> None:
    with atomic_write(path) as file:
        np.savez(
            file,
            classes=np.array(data.classes),
            x_train=data.train.images,
            y_train=data.train.labels,
            x_test=data.test.images,
            y_test=data.test.labels,
        )


def load(path: Path) -> Dataset | None:
    """None if the file is missing or fails its CRCs."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            train, test = (Split(arrays[f"x_{name}"], arrays[f"y_{name}"]) for name in ("train", "test"))
            return Dataset(tuple(arrays["classes"].tolist()), train, test)
    except (FileNotFoundError, zipfile.BadZipFile, KeyError, ValueError, EOFError):
        return None

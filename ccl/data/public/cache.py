"""The form in which a built dataset is kept."""

import zipfile
from functools import lru_cache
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


def is_whole(path: Path) -> bool:
    """False if the file is missing, is cut off or fails its CRCs."""
    if not path.is_file():
        return False
    status = path.stat()
    return _passes_crcs(path, (status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(maxsize=64)
def _passes_crcs(path: Path, version: tuple[int, ...]) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except (zipfile.BadZipFile, NotImplementedError, RuntimeError, ValueError, EOFError, OSError):
        return False


def load(path: Path) -> Dataset:
    with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        train, test = (Split(arrays[f"x_{name}"], arrays[f"y_{name}"]) for name in ("train", "test"))
        return Dataset(tuple(arrays["classes"].tolist()), train, test)

"""Arrays of images that may be larger than memory. A large one lies in a file, which is mapped."""

import math
import mmap
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ccl.errors import UserError
from ccl.paths import home

Images = NDArray[np.uint8]

MAX_BYTES_IN_MEMORY = 400_000_000
CHUNK_BYTES = 32_000_000


class OnDisk(np.memmap[Any, np.dtype[np.uint8]]):
    """Gives its pages back as it is used. Left mapped, they would all count as the process's memory."""

    touched = 0

    def __getitem__(self, rows: Any) -> Any:
        found = super().__getitem__(rows)
        self._count(found.nbytes)
        return found

    def __setitem__(self, rows: Any, images: Any) -> None:
        super().__setitem__(rows, images)
        self._count(np.asarray(images).nbytes)

    def _count(self, size: int) -> None:
        self.touched += size
        mapping = getattr(self, "_mmap", None)
        if self.touched >= CHUNK_BYTES / 4 and mapping is not None and hasattr(mmap, "MADV_DONTNEED"):
            mapping.madvise(mmap.MADV_DONTNEED)  # the file keeps what was written
            self.touched = 0


def folder() -> Path:
    path = home() / "images"
    path.mkdir(parents=True, exist_ok=True)
    return path


def is_large(images: Images) -> bool:
    return images.nbytes > MAX_BYTES_IN_MEMORY


def allocate(shape: tuple[int, ...]) -> Images:
    """Black images. A large array's file has no name, so it goes when the array does, even after a crash."""
    size = math.prod(shape)
    if size <= MAX_BYTES_IN_MEMORY:
        return np.zeros(shape, np.uint8)
    if size > (free := shutil.disk_usage(folder()).free):  # on a full disk, writing to a map kills the process
        raise UserError(
            f"The images take {size / 1e9:,.1f} GB at training size, and {home()} has {free / 1e9:,.1f} GB free. "
            "Make room, choose a smaller image size, or set CCL_HOME to a folder on a larger disk."
        )
    with tempfile.TemporaryFile(dir=folder()) as file:
        return OnDisk(file, np.uint8, "w+", shape=shape)


def chunks(images: Images, count: int | None = None) -> Iterator[slice]:
    """Stretches of `count` images like these, or of all of them, each small enough for memory."""
    step = max(CHUNK_BYTES // max(math.prod(images.shape[1:]), 1), 1)
    return (slice(start, start + step) for start in range(0, len(images) if count is None else count, step))


def take(images: Images, rows: NDArray[Any] | slice) -> Images:
    """`images[rows]`. If they lie on disk and the result is large, so does that."""
    if not isinstance(images, OnDisk) or isinstance(rows, slice):
        return images[rows]
    rows = np.arange(len(images))[rows]
    taken = allocate((len(rows), *images.shape[1:]))
    for chunk in chunks(images, len(rows)):
        taken[chunk] = images[rows[chunk]]
    return taken

"""Own images as they were last read, kept on disk, so that the next command need not decode every photo again."""

import hashlib
import os
import pickle
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ccl.data import storage
from ccl.data.own import Import
from ccl.paths import atomic_write
from ccl.version import __version__

WORTH_KEEPING_SECONDS = 3.0
KEPT_DAYS = 30  # since a read was last used


def read_once(what: object, state: object, read: Callable[[], Import]) -> Import:
    """`what` says which files are read and how, and `state` changes with them. Both count by their repr."""
    path = storage.folder() / f"{_digest(what)}-{_digest((state, __version__))}.read"
    with suppress(Exception):  # a missing or damaged copy is only a reason to read again
        return _load(path)
    began = time.process_time()
    found = read()
    if time.process_time() - began > WORTH_KEEPING_SECONDS:
        with suppress(OSError):
            _clear(outdated_by=path)
            _save(found, path)
    return found


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode(errors="backslashreplace")).hexdigest()[:16]


def _clear(outdated_by: Path) -> None:
    for path in storage.folder().glob("*.read"):
        unused = time.time() - path.stat().st_mtime > KEPT_DAYS * 86_400
        if unused or path.name[:16] == outdated_by.name[:16]:
            path.unlink()


def _save(found: Import, path: Path) -> None:
    """The images as they are, then all else, then where that begins. Only this program writes and reads the file."""
    found.dataset.fingerprint  # noqa: B018  (computed now, so that it is kept too)

    class Writer(pickle.Pickler):
        def persistent_id(self, value: Any) -> tuple[int, tuple[int, ...]] | None:
            return places.get(id(value))

    with atomic_write(path) as file:
        places = {}
        for split in filter(None, (found.dataset.train, found.dataset.test, found.dataset.validation)):
            places[id(split.images)] = file.tell(), split.images.shape
            for chunk in storage.chunks(split.images):
                file.write(np.ascontiguousarray(split.images[chunk]).data)
        start = file.tell()
        Writer(file).dump(found)
        file.write(start.to_bytes(8))


def _load(path: Path) -> Import:
    class Reader(pickle.Unpickler):
        def persistent_load(self, place: tuple[int, tuple[int, ...]]) -> storage.Images:
            images = storage.OnDisk(path, np.uint8, "r", *place)
            return images if storage.is_large(images) else np.array(images)

    with path.open("rb") as file:
        file.seek(-8, os.SEEK_END)
        file.seek(int.from_bytes(file.read()))
        found: Import = Reader(file).load()
    path.touch()
    return found

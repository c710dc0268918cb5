"""Own images as they were last read, kept on disk, so that the next command need not decode every photo again."""

import hashlib
import pickle
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ccl.data import storage
from ccl.data.own import Import
from ccl.paths import drafting
from ccl.version import __version__

WORTH_KEEPING_SECONDS = 3.0
KEPT_DAYS = 30  # since a read was last used
SPLITS = ("train", "test", "validation")


def read_once(what: object, state: object, read: Callable[[], Import]) -> Import:
    """`what` says which files are read and how, and `state` changes with them. Both count by their repr."""
    path = storage.folder() / f"{_digest(what)}-{_digest((state, __version__))}"
    with suppress(Exception):  # a missing or damaged copy is only a reason to read again
        return _load(path)
    began = time.monotonic()
    found = read()
    if time.monotonic() - began > WORTH_KEEPING_SECONDS:
        with suppress(OSError):
            _clear(outdated_by=path)
            _save(found, path)
    return found


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode(errors="backslashreplace")).hexdigest()[:16]


def _clear(outdated_by: Path) -> None:
    for path in storage.folder().glob("[!.]*"):
        unused = time.time() - path.stat().st_mtime > KEPT_DAYS * 86_400
        if unused or path.name[:16] == outdated_by.name[:16]:
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def _save(found: Import, path: Path) -> None:
    """Each split's images as an .npy, and all else as a pickle. Only this program writes and reads the folder."""
    splits = {name: split for name in SPLITS if (split := getattr(found.dataset, name))}
    emptied: dict[str, Any] = {name: replace(split, images=None) for name, split in splits.items()}
    with drafting(path) as draft:
        draft.mkdir()
        for name, split in splits.items():
            with (draft / f"{name}.npy").open("wb") as file:  # numpy.save would pull a mapped array into memory
                np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(split.images))
                file.writelines(split.images[chunk].tobytes() for chunk in storage.chunks(split.images))
        rest = replace(found, dataset=replace(found.dataset, **emptied))
        (draft / "rest.pickle").write_bytes(pickle.dumps((rest, found.dataset.fingerprint)))
        draft.rename(path)


def _load(path: Path) -> Import:
    rest, fingerprint = pickle.loads((path / "rest.pickle").read_bytes())
    splits = {}
    for name in SPLITS:
        if split := getattr(rest.dataset, name):
            images = np.load(path / f"{name}.npy", mmap_mode="r").view(storage.OnDisk)
            splits[name] = replace(split, images=images if storage.is_large(images) else np.array(images))
    found: Import = replace(rest, dataset=replace(rest.dataset, **splits))
    if found.dataset.fingerprint != fingerprint:
        raise ValueError("The images are damaged.")
    path.touch()
    return found

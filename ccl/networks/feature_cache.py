"""A frozen backbone's features, kept on disk.

They are found by an image's pixels and the view of it, so any subset, split, order or copy of a dataset finds its own.
Each row carries a checksum, and what is damaged is computed again. The features of a user's uploads are kept apart
from all others, so that they can be deleted with the images.
"""

import hashlib
import sqlite3
import zlib
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from filelock import FileLock
from numpy.typing import NDArray

from ccl.errors import UserError
from ccl.networks.transfer import Transfer
from ccl.paths import home, patiently
from ccl.vision.augment import as_inputs
from ccl.vision.shape import filter_version, shape_view

Images = NDArray[np.uint8]
T = TypeVar("T")

FORMAT = 1  # raise it when the way an image is prepared changes
CPU_BATCH, GPU_BATCH = 16, 128
NOT_DAMAGE = ("SQLITE_FULL", "SQLITE_BUSY", "SQLITE_IOERR")


def folder() -> Path:
    return home() / "features"


def forget(owner: str) -> None:
    """Delete the features of this user's uploads. Those that are needed again are computed again."""
    for path in folder().glob(f"*-of-{owner}.v*.sqlite"):
        patiently(partial(path.unlink, missing_ok=True))


class FeatureCache:
    def __init__(self, transfer: Transfer, device: torch.device, precision: str, edges: str | None = None) -> None:
        """With `edges`, the features are those of each image's shape view."""
        self.transfer, self.device, self.precision, self.edges = transfer, device, precision, edges
        self.batch_size = CPU_BATCH if device.type == "cpu" else GPU_BATCH
        self.computed = 0  # images, by this object
        key = [transfer.about.model, transfer.weights.checksum()[:16], transfer.side, edges or "rgb"]
        key += [f"{version:x}"] if (version := filter_version(edges)) else []
        key += [device.type, precision, *([f"of-{transfer.owner}"] if transfer.owner else [])]
        self.path = folder() / f"{'-'.join(map(str, key))}.v{FORMAT}.sqlite"

    def features(self, images: Images) -> NDArray[np.float32]:
        """One row for each uint8 (H, W, C) image. Those that are new are computed and kept."""
        keys = [_key(image) for image in images]
        found = self._with_table(lambda table: self._fill(table, keys, images))
        joined = bytearray().join(found[key] for key in keys)
        return np.frombuffer(joined, np.float32).reshape(len(keys), self.transfer.about.features)

    def missing(self, images: Images) -> int:
        keys = {_key(image) for image in images}
        return len(keys) - len(self._with_table(lambda table: _look_up(table, list(keys))))

    def compute(self, images: Images) -> NDArray[np.float32]:
        body = self.transfer.int8_body() if self.precision == "int8" else self.transfer.body(self.device)
        self.computed += len(images)
        images = shape_view(images, self.edges)[..., None] if self.edges else images
        # A batch's size decides how its sums are rounded, so short ones are filled up.
        filled = torch.as_tensor(np.resize(images, (self.batch_size, *images.shape[1:])), device=self.device)
        with torch.no_grad(), torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == "bf16"):
            return body(as_inputs(filled))[: len(images)].float().contiguous().cpu().numpy()

    def _fill(self, table: sqlite3.Connection, keys: list[bytes], images: Images) -> dict[bytes, bytes]:
        found = _look_up(table, keys)
        new = list({key: row for row, key in enumerate(keys) if key not in found}.items())
        for start in range(0, len(new), self.batch_size):
            with FileLock(self.path.with_suffix(".lock")):  # runs that start together share the work
                batch = dict(new[start : start + self.batch_size])
                found |= _look_up(table, list(batch))
                if rows := {key: row for key, row in batch.items() if key not in found}:
                    computed = dict(zip(rows, map(bytes, self.compute(images[list(rows.values())])), strict=True))
                    sealed = ((key, _sealed(key, vector)) for key, vector in computed.items())
                    with table:
                        table.executemany("INSERT OR REPLACE INTO features VALUES (?, ?)", sealed)
                    found |= computed
        return found

    def _with_table(self, action: Callable[[sqlite3.Connection], T], may_renew: bool = True) -> T:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.touch()  # a host deletes the files that have not been used for long
        try:
            with closing(sqlite3.connect(self.path, timeout=60)) as table:
                table.execute("CREATE TABLE IF NOT EXISTS features (image BLOB PRIMARY KEY, vector BLOB)")
                return action(table)
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:  # SQLite's message may quote damaged bytes
            if not may_renew or getattr(error, "sqlite_errorname", "").startswith(NOT_DAMAGE):
                raise UserError(
                    f"The kept features in {self.path} cannot be used: {error}. Check the free disk space, "
                    "or delete the file to have them computed again."
                ) from error
        patiently(lambda: self.path.unlink(missing_ok=True))
        return self._with_table(action, may_renew=False)


def _key(image: Images) -> bytes:
    digest = hashlib.sha256(repr(image.shape).encode())
    digest.update(np.ascontiguousarray(image).data)
    return digest.digest()[:16]


def _sealed(key: bytes, vector: bytes) -> bytes:
    """The sum covers the key too, so that one image cannot get another's features."""
    return vector + zlib.crc32(key + vector).to_bytes(4)


def _look_up(table: sqlite3.Connection, keys: list[bytes]) -> dict[bytes, bytes]:
    """The rows that are there and whole."""
    found: dict[bytes, bytes] = {}
    for start in range(0, len(keys), 900):  # SQLite limits a statement's values
        some = keys[start : start + 900]
        for key, row in table.execute(f"SELECT * FROM features WHERE image IN ({','.join('?' * len(some))})", some):
            if type(key) is type(row) is bytes and row == _sealed(key, row[:-4]):
                found[key] = row[:-4]
    return found

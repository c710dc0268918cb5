"""A frozen backbone's features, kept on disk.

They are found by an image's pixels and the view of it, so any subset, split, order or copy of a dataset finds its own.
"""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock
from numpy.typing import NDArray

from ccl.errors import UserError
from ccl.networks.transfer import Transfer
from ccl.paths import home
from ccl.vision.augment import as_inputs
from ccl.vision.shape import EdgeFilter, shape_view

Images = NDArray[np.uint8]

FORMAT = 1  # raise it when the table, or the way an image is prepared, changes
CPU_BATCH, GPU_BATCH = 16, 128


def folder() -> Path:
    return home() / "features"


class FeatureCache:
    def __init__(self, transfer: Transfer, device: torch.device, bf16: bool, edges: EdgeFilter | None = None) -> None:
        """With `edges`, the features are those of each image's shape view."""
        self.transfer, self.device, self.bf16, self.edges = transfer, device, bf16, edges
        self.batch_size = CPU_BATCH if device.type == "cpu" else GPU_BATCH
        self.computed = 0  # images, by this object
        precision = "bf16" if bf16 else "fp32"
        key = [transfer.about.model, transfer.weights.checksum()[:16], transfer.side, edges or "rgb"]
        key += [device.type, precision]
        self.path = folder() / f"{'-'.join(map(str, key))}.v{FORMAT}.sqlite"

    def features(self, images: Images) -> NDArray[np.float32]:
        """One row for each uint8 (H, W, C) image. Those that are new are computed and kept."""
        keys = [_key(image) for image in images]
        with self._table() as table:
            found = _look_up(table, keys)
            new = list({key: row for row, key in enumerate(keys) if key not in found}.items())
            for start in range(0, len(new), self.batch_size):
                with FileLock(self.path.with_suffix(".lock")):  # runs that start together share the work
                    batch = dict(new[start : start + self.batch_size])
                    found |= _look_up(table, list(batch))
                    if rows := {key: row for key, row in batch.items() if key not in found}:
                        computed = dict(zip(rows, map(bytes, self.compute(images[list(rows.values())])), strict=True))
                        with table:
                            table.executemany("INSERT OR IGNORE INTO features VALUES (?, ?)", computed.items())
                        found |= computed
        joined = bytearray().join(found[key] for key in keys)
        return np.frombuffer(joined, np.float32).reshape(len(keys), self.transfer.about.features)

    def missing(self, images: Images) -> int:
        keys = {_key(image) for image in images}
        with self._table() as table:
            return len(keys) - len(_look_up(table, list(keys)))

    def compute(self, images: Images) -> NDArray[np.float32]:
        body = self.transfer.body(self.device)
        self.computed += len(images)
        images = shape_view(images, self.edges)[..., None] if self.edges else images
        # A batch's size decides how its sums are rounded, so short ones are filled up.
        filled = torch.as_tensor(np.resize(images, (self.batch_size, *images.shape[1:])), device=self.device)
        with torch.no_grad(), torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16):
            return body(as_inputs(filled))[: len(images)].float().contiguous().cpu().numpy()

    @contextmanager
    def _table(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.touch()  # a host deletes the files that have not been used for long
        try:
            with closing(sqlite3.connect(self.path, timeout=60)) as table:
                table.execute("CREATE TABLE IF NOT EXISTS features (image BLOB PRIMARY KEY, vector BLOB)")
                yield table
        except sqlite3.DatabaseError as error:
            raise UserError(
                f"The kept features in {self.path} cannot be used: {error}. Check the free disk space, "
                "or delete the file to have them computed again."
            ) from error


def _key(image: Images) -> bytes:
    digest = hashlib.sha256(repr(image.shape).encode())
    digest.update(np.ascontiguousarray(image).data)
    return digest.digest()[:16]


def _look_up(table: sqlite3.Connection, keys: list[bytes]) -> dict[bytes, bytes]:
    found: dict[bytes, bytes] = {}
    for start in range(0, len(keys), 900):  # SQLite limits a statement's values
        some = keys[start : start + 900]
        found.update(table.execute(f"SELECT * FROM features WHERE image IN ({','.join('?' * len(some))})", some))
    return found

"""Labelled images, as every source delivers them."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ccl.data import storage

Images = NDArray[np.uint8]
Indices = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Split:
    images: Images  # (N, H, W, C), where C is 1 or 3
    labels: Indices  # positions in Dataset.classes
    domains: Indices | None = None  # positions in Dataset.domains

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Indices | NDArray[np.bool_]) -> "Split":
        domains = None if self.domains is None else self.domains[rows]
        return Split(storage.take(self.images, rows), self.labels[rows], domains)


@dataclass(frozen=True)
class Dataset:
    classes: tuple[str, ...]
    train: Split
    test: Split
    validation: Split | None = None
    domains: tuple[str, ...] = ()
    # Set where every task shows the same images under a transformation of its own.
    shift: Literal["permuted", "rotated"] | None = None
    leaks: tuple[str, ...] = ()  # sentences on what the user's own split has on both sides

    @cached_property
    def fingerprint(self) -> str:
        """Changes whenever a pixel, a label or a name does."""
        digest = hashlib.sha256(repr((self.classes, self.domains, self.shift)).encode())
        for split in filter(None, (self.train, self.test, self.validation)):
            digest.update(repr(split.images.shape).encode())
            for chunk in storage.chunks(split.images):
                digest.update(np.ascontiguousarray(split.images[chunk]).data)
            for array in (split.labels, split.domains):
                if array is not None:
                    digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:16]

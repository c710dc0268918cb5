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
Mask = NDArray[np.bool_]
Span = tuple[float, float]  # the values that stand for black and for white
Fit = Literal["pad", "crop", "stretch"]
FourthBand = Literal["ignore", "opacity"]


@dataclass(frozen=True)
class Recipe:
    """All that it takes to turn a new picture into an input like a dataset's images."""

    size: tuple[int, int]  # width, height
    channels: int = 3
    fit: Fit = "pad"
    pixel_range: Span | None = None  # of pictures with more than 8 bits
    fourth_band: FourthBand | None = None


@dataclass(frozen=True, eq=False)
class Split:
    images: Images  # (N, H, W, C), where C is 1 or 3
    labels: Indices  # positions in Dataset.classes
    domains: Indices | None = None  # positions in Dataset.domains
    groups: Indices | None = None  # images with one number stay on one side of a split

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Indices | Mask) -> "Split":
        domains, groups = (None if values is None else values[rows] for values in (self.domains, self.groups))
        return Split(storage.take(self.images, rows), self.labels[rows], domains, groups)


@dataclass(frozen=True)
class Dataset:
    classes: tuple[str, ...]
    train: Split
    test: Split
    validation: Split | None = None
    domains: tuple[str, ...] = ()
    # Set where every task shows the same images under a transformation of its own.
    shift: Literal["permuted", "rotated"] | None = None
    leaks: tuple[str, ...] = ()  # sentences on what is both trained on and scored
    read_with: Recipe | None = None  # for the user's own images

    @property
    def recipe(self) -> Recipe:
        height, width, channels = self.train.images.shape[1:]
        return self.read_with or Recipe((width, height), channels, "crop")  # a named dataset's images have no bars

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

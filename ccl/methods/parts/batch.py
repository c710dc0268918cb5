"""Images on the training device, before and after augmentation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ccl.data.dataset import Indices, Split
from ccl.vision.augment import Augmentation, as_inputs
from ccl.vision.shape import shape_view

SecondView = str  # a shape filter's name, or "rgb" for the image itself


@dataclass(frozen=True)
class Examples:
    """Unaugmented images and what goes with each."""

    images: Tensor  # uint8 (N, H, W, C)
    labels: Tensor
    tasks: Tensor
    shapes: Tensor | None = None  # the second view, for the methods that learn from one
    logits: Tensor | None = None  # for the methods that store their past answers
    # A frozen backbone's features of the two views. The networks then read these, and `images` are only thumbnails.
    features: Tensor | None = None
    shape_features: Tensor | None = None

    @staticmethod
    def of(split: Split, task: int, view: SecondView | None, device: torch.device) -> "Examples":
        images = torch.as_tensor(split.images, device=device)
        labels = torch.as_tensor(split.labels, device=device)
        if view is None or view == "rgb":
            shapes = images if view else None
        else:
            shapes = torch.as_tensor(shape_view(split.images, view)[..., None], device=device)
        return Examples(images, labels, torch.full_like(labels, task), shapes)

    @staticmethod
    def join(parts: Sequence["Examples"]) -> "Examples":
        if len(parts) == 1:
            return parts[0]
        if any(isinstance(part, LazyExamples) for part in parts):
            return LazyExamples.joining(parts)
        columns = [part.columns() for part in parts]
        return Examples(**{name: torch.cat([part[name] for part in columns]) for name in columns[0]})

    def columns(self) -> dict[str, Tensor]:
        return {name: column for name, column in vars(self).items() if column is not None}

    def __len__(self) -> int:
        return self.labels.shape[0]

    def __getitem__(self, rows: Tensor | slice) -> "Examples":
        if isinstance(rows, slice):
            return Examples(**{name: column[rows] for name, column in self.columns().items()})
        return Examples(**{name: column.index_select(0, rows) for name, column in self.columns().items()})


class LazyExamples(Examples):
    """Examples that are too large for memory. Their images stay on disk until up to `most` are picked."""

    read: Callable[[Indices], Examples]
    most: int

    def __init__(self, labels: Tensor, tasks: Tensor, read: Callable[[Indices], Examples], most: int) -> None:
        vars(self).update(labels=labels, tasks=tasks, read=read, most=most)

    @staticmethod
    def joining(parts: Sequence[Examples]) -> "LazyExamples":
        starts = np.cumsum([0, *map(len, parts)])

        def pick(part: Examples, rows: Indices) -> Examples:
            return part.read(rows) if isinstance(part, LazyExamples) else part[torch.from_numpy(rows).to(labels.device)]

        def read(rows: Indices) -> Examples:
            owners = starts.searchsorted(rows, side="right") - 1
            picked = Examples.join([pick(part, rows[owners == n] - starts[n]) for n, part in enumerate(parts)])
            return pick(picked, owners.argsort(stable=True).argsort())

        labels, tasks = torch.cat([part.labels for part in parts]), torch.cat([part.tasks for part in parts])
        return LazyExamples(labels, tasks, read, min(part.most for part in parts if isinstance(part, LazyExamples)))

    def __getitem__(self, rows: Tensor | slice) -> Examples:
        picked = np.arange(len(self))[rows if isinstance(rows, slice) else rows.cpu().numpy()]
        if len(picked) <= self.most:
            return self.read(picked)
        return LazyExamples(self.labels[rows], self.tasks[rows], lambda some: self.read(picked[some]), self.most)

    def columns(self) -> dict[str, Tensor]:
        return self.whole.columns()

    @cached_property
    def whole(self) -> Examples:
        """For a method that insists on all images at once."""
        return self.read(np.arange(len(self)))

    images = property(lambda self: self.whole.images)
    shapes = property(lambda self: self.whole.shapes)


@dataclass(frozen=True)
class Batch:
    """Examples as the networks see them. An image and its shape view share one crop and flip."""

    examples: Examples
    variants: Tensor | None = None  # None leaves the images as they are
    augmentation: Augmentation = Augmentation(crop=0, flip=False)  # noqa: RUF009

    @property
    def labels(self) -> Tensor:
        return self.examples.labels

    @cached_property
    def inputs(self) -> Tensor:
        """(N, C, H, W) images in [0, 1] or, under a frozen backbone, (N, D) features."""
        features = self.examples.features
        return self._view(self.examples.images) if features is None else features

    @cached_property
    def shapes(self) -> Tensor:
        """The second view, with as many channels as the image so that the networks can start alike."""
        if self.examples.shape_features is not None:
            return self.examples.shape_features
        assert self.examples.shapes is not None
        view = self._view(self.examples.shapes).expand(-1, self.examples.images.shape[3], -1, -1)
        return view.contiguous(memory_format=torch.channels_last)

    def _view(self, images: Tensor) -> Tensor:
        return as_inputs(images) if self.variants is None else self.augmentation.apply(images, self.variants)

    def __len__(self) -> int:
        return len(self.examples)

    def __add__(self, other: "Batch | None") -> "Batch":
        if other is None:
            return self
        variants = None
        if self.variants is not None and other.variants is not None:
            variants = torch.cat([self.variants, other.variants])
        return Batch(Examples.join([self.examples, other.examples]), variants, self.augmentation)

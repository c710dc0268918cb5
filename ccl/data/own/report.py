"""What an import hands back."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ccl.data.dataset import Dataset
from ccl.data.own import leaks
from ccl.data.own.names import some
from ccl.data.own.review import review
from ccl.errors import UserError

Span = tuple[float, float]  # the values that stand for black and for white


@dataclass(frozen=True)
class Skipped:
    path: str
    reason: str


@dataclass
class Choices:
    """How the data was read, and what else the user could ask for."""

    levels: list[list[str]] = field(default_factory=list)  # the names at each folder level
    layout: str | None = None
    name_patterns: dict[str, list[str]] = field(default_factory=dict)  # with the classes that each would give
    tables: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    encodings: dict[str, str] = field(default_factory=dict)  # with a name as each would spell it
    pixel_range: Span | None = None
    has_fourth_band: bool = False


class Unclear(UserError):
    """The data was found, but not understood. Another reading may help."""

    def __init__(self, message: str, choices: Choices | None = None) -> None:
        super().__init__(message)
        self.choices = choices or Choices()


@dataclass
class Notes:
    """Collects what the user must be told while an import is under way."""

    skipped: list[Skipped] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    choices: Choices = field(default_factory=Choices)
    classes_from: str = ""
    domains_from: str = ""

    def skip(self, path: str, reason: str) -> None:
        self.skipped.append(Skipped(path, reason))

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)

    def leave_out(self, paths: Sequence[str], what: str, reason: str) -> None:
        for path in paths:
            self.skip(path, reason)
        if paths:
            self.warn(f"{what} are left out: {some(paths, 3)}.")

    def first_skipped(self) -> str:
        """A sentence to append to an error that skipped files may explain."""
        examples = [f"{skipped.path} ({skipped.reason})" for skipped in self.skipped]
        return f" Skipped: {some(examples, 3)}." if examples else ""


@contextmanager
def unclear(notes: Notes) -> Iterator[None]:
    """Around the steps whose refusals another reading may cure."""
    try:
        yield
    except UserError as error:
        raise Unclear(str(error), notes.choices) from error


@dataclass(frozen=True)
class Import:
    dataset: Dataset
    origins: Mapping[str, Sequence[str]]  # for each split, what its images are called in a message
    sentence: str
    skipped: tuple[Skipped, ...]
    remarks: tuple[str, ...]  # the warnings that arose in reading
    choices: Choices

    # These two look at every image, which a process that only trains has no need of.
    @cached_property
    def near_copies(self) -> list[leaks.Pair]:
        return leaks.find(self.dataset)

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        return *self.remarks, *review(self.dataset), *leaks.warnings(self.dataset, self.near_copies, self.origins)

    def as_json(self) -> dict[str, Any]:
        data = self.dataset
        splits = {"train": data.train, "validation": data.validation, "test": data.test}
        labels = np.concatenate([split.labels for split in splits.values() if split])
        return {
            "reading": self.sentence,
            "layout": self.choices.layout,
            "classes": list(data.classes),
            "counts": dict(zip(data.classes, np.bincount(labels).tolist(), strict=True)),
            "skipped": [asdict(skipped) for skipped in self.skipped],
            "warnings": list(self.warnings),
            "domains": list(data.domains),
            "splits": {name: len(split) if split else 0 for name, split in splits.items()},
            "image_shape": list(data.train.images.shape[1:]),
            "pixel_range": self.choices.pixel_range and list(self.choices.pixel_range),
            "near_copies": [
                {
                    "train": self.origins["train"][pair.trained],
                    pair.split: self.origins[pair.split][pair.row],
                    "similarity": round(pair.similarity, 4),
                }
                for pair in self.near_copies
            ],
        }

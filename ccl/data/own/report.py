"""What an import hands back."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from ccl.data.dataset import Dataset


@dataclass(frozen=True)
class Skipped:
    path: str
    reason: str


@dataclass(frozen=True)
class Import:
    dataset: Dataset
    skipped: tuple[Skipped, ...]
    warnings: tuple[str, ...]

    def as_json(self) -> dict[str, Any]:
        data = self.dataset
        splits = {"train": data.train, "validation": data.validation, "test": data.test}
        labels = np.concatenate([split.labels for split in splits.values() if split])
        return {
            "classes": list(data.classes),
            "counts": dict(zip(data.classes, np.bincount(labels).tolist(), strict=True)),
            "skipped": [asdict(skipped) for skipped in self.skipped],
            "warnings": list(self.warnings),
            "domains": list(data.domains),
            "splits": {name: len(split) if split else 0 for name, split in splits.items()},
            "image_shape": list(data.train.images.shape[1:]),
        }


@dataclass
class Notes:
    """Collects what the user must be told while an import is under way."""

    skipped: list[Skipped] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def skip(self, path: str, reason: str) -> None:
        self.skipped.append(Skipped(path, reason))

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)

    def first_skipped(self) -> str:
        """A sentence to append to an error that skipped files may explain."""
        examples = [f"{skipped.path} ({skipped.reason})" for skipped in self.skipped]
        return f" Skipped: {some(examples, 3)}." if examples else ""


def some(names: Sequence[str], shown: int = 5) -> str:
    rest = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + rest

"""run.json: what is known of a run before it trains. It never changes."""

import hashlib
import json
from itertools import pairwise
from typing import Any

from pydantic import BaseModel

from ccl.data.scenario import DataSummary
from ccl.migration import RUN_FORMAT
from ccl.settings.fields import Settings, with_role


class Manifest(BaseModel):
    format: int = RUN_FORMAT
    created: str
    config: dict[str, Any]
    fingerprint: str
    revision: int
    classes: list[str]
    tasks: list[list[int]]
    task_names: list[str]
    task_ends: list[int | None]  # the step at which each task is scored
    networks: list[str]
    predictor: str
    stream_bytes: int
    data: DataSummary | None = None  # with it, the method can be built when the images are gone
    leaks: list[str] = []  # what the user's own split has on both sides
    ancestors: list["Manifest"] = []  # the runs that it goes on from, oldest first, each without its own ancestors
    weights: dict[str, str] | None = None  # a pretrained backbone's: its model, source and sha256

    @property
    def steps(self) -> int:
        return self.task_ends[-1] or 0

    @property
    def task_steps(self) -> tuple[int, ...]:
        return tuple(end - start for start, end in pairwise([0, *filter(None, self.task_ends)]))

    @property
    def task_gives_answer(self) -> bool:
        """Told a task of one class, any network has 100%. Such a Class-IL run reports no Task-IL accuracy."""
        return self.config["scenario"] == "class" and any(len(classes) == 1 for classes in self.tasks)

    @property
    def protocol(self) -> str:
        """Equal for runs that differ only in method, buffer and hardware."""
        return self._digests()[0]

    @property
    def key(self) -> str:
        """Equal for runs that would give the same result."""
        return self._digests()[1]

    def _digests(self) -> tuple[str, str]:
        return digests(Settings.model_validate(self.config), self.fingerprint, self.revision, self.weights)


def digests(settings: Settings, fingerprint: str, revision: int, weights: dict[str, str] | None) -> tuple[str, str]:
    """A run's `protocol` and `key`. They are never stored, so a new setting does not set old runs apart."""
    values, inputs = settings.model_dump(mode="json"), [fingerprint, weights and weights["sha256"]]
    protocol = {name: values[name] for name in with_role("condition", "reading", "repeat", "transfer")}
    return _digest([protocol, inputs]), _digest([values, inputs, revision])


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]

"""A run is a directory. Training writes it, and everything else only reads it."""

import json
from collections.abc import Iterable
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from filelock import BaseFileLock, FileLock, Timeout
from pydantic import BaseModel, Field, ValidationError

from ccl import migration
from ccl.analysis.heatmap import heatmap_html
from ccl.analysis.history import History, Matrix
from ccl.analysis.metrics import average_accuracy
from ccl.analysis.summary import measure
from ccl.errors import Damaged, UserError
from ccl.events import Event
from ccl.paths import patiently, write_whole
from ccl.settings.config import RunConfig
from ccl.settings.fields import Settings
from ccl.store import event_file
from ccl.store.checkpoints import Checkpoints
from ccl.store.manifest import Manifest

if TYPE_CHECKING:
    import pandas
    import torch

    from ccl.data.own.inputs import Source

REFERENCE, DATASET_PATH = "reference.json", "whereabouts.json"
Status = Literal["queued", "running", "paused", "stopped", "interrupted", "failed", "finished"]
ACTIVE: tuple[Status, ...] = ("queued", "running", "paused")


class RunStatus(BaseModel):
    """status.json: how training last stood, with what a list of runs shows."""

    status: Status = "interrupted"
    error: str | None = None
    average_accuracy: float | None = None
    diverged: bool = False

    @property
    def is_final(self) -> bool:
        """Whether training on would be of no use."""
        return self.status == "finished" or self.diverged

    @property
    def is_resumable(self) -> bool:
        return not self.is_final and self.status not in ACTIVE


class Reference(BaseModel):
    """reference.json: the JOINT run that the Ω scores are measured against, and its accuracy on the first task."""

    run: str = Field(pattern=r"^[A-Za-z0-9_-]{1,100}$")
    accuracy: float = Field(ge=0, le=100.001)


class DatasetPath(BaseModel):
    """whereabouts.json: where the run's own images are now, if they have moved since it was made."""

    format: Literal[1] = 1
    dataset: str
    labels: str | None


class Run:
    """One training run.

    Its public face is `id`, `path`, `config`, `status`, `accuracy`, `metrics`, `as_json`, `frame`, `network`
    and `predict`.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.id = path, path.name
        self.checkpoints = Checkpoints(path)
        self.events_file = path / "events.jsonl"
        try:
            stored = migration.manifest(json.loads((path / "run.json").read_bytes()), f"Run {self.id}")
            self.manifest = Manifest.model_validate(stored)
            Settings.model_validate(self.manifest.config)
        except (
            OSError,
            json.JSONDecodeError,
            UnicodeDecodeError,
            KeyError,
            TypeError,
            AttributeError,
            ValidationError,
        ) as error:
            raise Damaged(
                f"Run {self.id} cannot be opened: its run.json is missing or damaged. `ccl resume {self.id}` "
                "restores it from a saved state; if there is none, delete the run's folder."
            ) from error

    def __repr__(self) -> str:
        return f"Run({self.id!r}, {self.status})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Run) and (self.path, self.manifest.created) == (other.path, other.manifest.created)

    def __hash__(self) -> int:
        return hash(self.path)

    @cached_property
    def config(self) -> RunConfig:
        try:
            moved = DatasetPath.model_validate_json((self.path / DATASET_PATH).read_bytes())
        except (OSError, ValidationError):
            return RunConfig.stored(self.manifest.config)
        return RunConfig.stored(self.manifest.config | moved.model_dump(exclude={"format"}))

    def set_dataset_path(self, moved: DatasetPath) -> None:
        write_whole(self.path / DATASET_PATH, moved.model_dump_json().encode())
        vars(self).pop("config", None)

    @property
    def status(self) -> Status:
        return self.read_status().status

    @property
    def accuracy(self) -> Matrix:
        return self.history().matrix(self.manifest.predictor)

    @property
    def metrics(self) -> dict[str, float | None]:
        about, reference = self.manifest, self.reference
        ideal = reference.accuracy if reference else None
        epochs = None if self.config.has_budget else self.config.epochs
        found = measure(self.history(), about.predictor, epochs, about.stream_bytes, ideal)
        return found | {"task_il_accuracy": None} if about.task_gives_answer else found

    @property
    def reference(self) -> Reference | None:
        try:
            return Reference.model_validate_json((self.path / REFERENCE).read_bytes())
        except (OSError, ValidationError):
            return None

    def set_reference(self, reference: Reference) -> None:
        write_whole(self.path / REFERENCE, reference.model_dump_json().encode())

    def frame(self) -> "pandas.DataFrame":
        """Every measured accuracy, one to a row: network, after_task, task, accuracy. Tasks count from 1."""
        import pandas

        history = self.history()
        rows = [
            (network, after, task, accuracy)
            for network in self.manifest.networks
            for after, row in enumerate(history.matrix(network), 1)
            for task, accuracy in enumerate(row, 1)
            if accuracy is not None
        ]
        return pandas.DataFrame(rows, columns=["network", "after_task", "task", "accuracy"])

    def network(self, name: str | None = None) -> "torch.nn.Module":
        """A trained network, from uint8 (N, H, W, C) images to logits. By default, the one that predicts."""
        from ccl.store.restore import restore_classifier  # here, since listing runs needs no PyTorch

        return restore_classifier(self, name)

    def predict(
        self, pictures: "Source | Iterable[Source]", *, network: str | None = None, task: int | None = None
    ) -> "pandas.DataFrame":
        """Label files, folders, archives, Pillow images and arrays: a row of path, label and probability for each.

        An unreadable picture keeps its row, without a label, and is named in a warning. `task` counts from 1.
        """
        from ccl.store.labeller import Labeller

        return Labeller.of(self).frame(pictures, network, task)

    def _repr_html_(self) -> str:
        """What a notebook shows."""
        return heatmap_html(f"{self.id}: {self.status}", self.manifest.task_names, self.accuracy)

    def as_json(self) -> dict[str, Any]:
        about, history, run_status = self.manifest, self.history(), self.read_status()
        final = history.final["networks"][about.predictor] if history.final else None
        matrices = {name: history.matrix(name) for name in about.networks}
        return {
            "run": self.id,
            **({"parent": self.config.parent} if self.config.parent else {}),
            "status": run_status.status,
            "error": run_status.error,
            "created": about.created,
            "config": self.config.model_dump(mode="json"),
            "environment": history.environment,
            "weights": about.weights,
            "leaks": about.leaks,
            "classes": about.classes,
            "tasks": about.tasks,
            "task_names": about.task_names,
            "steps": history.step,
            "total_steps": about.steps,
            "train_seconds": history.seconds,
            "accuracy": matrices[about.predictor],
            "task_probabilities": final["task_probabilities"] if final else None,
            "metrics": self.metrics,
            "omega_reference": reference.model_dump() if (reference := self.reference) else None,
            "predictor": about.predictor,
            "networks": {
                name: {
                    "accuracy": matrix,
                    "average_accuracy": average_accuracy(matrix),
                    "task_il_accuracy": (
                        None if about.task_gives_answer else average_accuracy(history.matrix(name, "task_il"))
                    ),
                }
                for name, matrix in matrices.items()
            },
        }

    def history(self) -> History:
        return _history(self.events_file, self._outline, _version(self.events_file))

    def events(self) -> list[Event]:
        return event_file.read(self.events_file, self._outline)

    def damaged_line(self) -> int | None:
        return event_file.damaged_line(self.events_file, self._outline)

    @property
    def _outline(self) -> event_file.Outline:
        return event_file.Outline(len(self.manifest.tasks), frozenset(self.manifest.networks))

    def read_status(self) -> RunStatus:
        run_status = self._stored_status()
        if run_status.status == "finished" and not self._has_every_result():
            damage = f"Its record {self.events_file.name} is cut short or damaged. `ccl resume {self.id}` repairs it."
            return RunStatus(status="interrupted", error=damage)
        if run_status.status not in ACTIVE:
            return run_status
        try:
            with self.lock().acquire(timeout=0):
                run_status = self._stored_status()  # it may have ended since the first look
        except Timeout:
            return run_status
        return RunStatus(status="interrupted") if run_status.status in ACTIVE else run_status

    def _has_every_result(self) -> bool:
        ends = self.manifest.task_ends
        scored = _scored_tasks(self.events_file, self._outline, _version(self.events_file))
        return all(task in scored for task, end in enumerate(ends) if end)

    def _stored_status(self) -> RunStatus:
        try:
            return RunStatus.model_validate_json(patiently((self.path / "status.json").read_bytes))
        except (OSError, ValidationError):
            return RunStatus()

    def write_status(self, run_status: RunStatus) -> None:
        write_whole(self.path / "status.json", run_status.model_dump_json().encode())

    def lock(self) -> BaseFileLock:
        """Held by whoever has the run queued or training. The system frees it when that process dies."""
        return FileLock(self.path / "lock", thread_local=False)


def runs_at(paths: Iterable[Path]) -> list[Run]:
    """The runs that can be opened, newest first. One damaged run does not hide the others."""
    found = []
    for path in paths:
        try:
            found += [] if path.name.startswith(".") else [Run(path)]
        except UserError:
            continue
    return sorted(found, key=lambda run: run.manifest.created, reverse=True)


def named_runs(folder: Path, pattern: str, **wanted: str) -> list[Run]:
    """The runs whose names fit `pattern`, and that have this `key` or `protocol`. Newest first."""

    def matches(path: Path) -> bool:
        try:
            return wanted.items() <= _digests(path).items()
        except UserError:
            return False

    return runs_at(filter(matches, folder.glob(pattern)))


@lru_cache(maxsize=65_536)  # a run's name holds its digests, so a name never comes to stand for another run
def _digests(path: Path) -> dict[str, str]:
    manifest = Run(path).manifest
    return {"key": manifest.key, "protocol": manifest.protocol}


def _version(path: Path) -> tuple[int, int] | None:
    stat = path.stat() if path.exists() else None
    return stat and (stat.st_size, stat.st_mtime_ns)


@lru_cache(maxsize=4096)  # small enough to keep for every run of a list
def _scored_tasks(path: Path, outline: event_file.Outline, version: object) -> frozenset[int]:
    return frozenset(_history(path, outline, version).results)


@lru_cache(maxsize=128)
def _history(path: Path, outline: event_file.Outline, version: object) -> History:
    return History.of(event_file.read(path, outline), outline.tasks)

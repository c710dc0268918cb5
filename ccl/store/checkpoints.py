"""A run's saved states: one after each task, and the latest within a task."""

import logging
import zipfile
from pathlib import Path

import torch

from ccl.errors import UserError
from ccl.paths import atomic_write
from ccl.training.states import State


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.running = folder / "checkpoint.pt"

    def after(self, task: int) -> Path:
        return self.folder / f"task-{task + 1:03}.pt"

    def newest_first(self) -> list[Path]:
        return [*self.folder.glob(self.running.name), *sorted(self.folder.glob("task-*.pt"), reverse=True)]

    def save(self, state: State, finished_task: int | None = None) -> None:
        with atomic_write(self.running if finished_task is None else self.after(finished_task)) as file:
            torch.save(state, file)
        if finished_task is not None:
            self.running.unlink(missing_ok=True)

    def latest(self) -> State | None:
        """The newest state that is whole. Training on from an older one gives the same result."""
        for path in self.newest_first():
            try:
                return load(path)
            except UserError as damage:
                logging.getLogger("ccl").warning("%s Going back to an earlier state.", damage)
        return None


def load(path: Path) -> State:
    with path.open("rb") as file:
        try:
            if zipfile.ZipFile(file).testzip():  # torch.load does not check the sums
                raise zipfile.BadZipFile
            file.seek(0)
            return torch.load(file, map_location="cpu", weights_only=True)
        except Exception as error:  # damaged bytes can fail in any layer
            raise UserError(f"The saved state {path.name} of run {path.parent.name} is damaged.") from error

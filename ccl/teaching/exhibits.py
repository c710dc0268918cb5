"""What a lesson shows of a run that only its weights can tell. A recording keeps these in place of the weights."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ccl.inspection.snapshot import Snapshot, snapshot
from ccl.store.run import Run
from ccl.training.evaluation import spread_rows

Exhibit = dict[str, NDArray[Any]]

STORED_IMAGES = 50


@lru_cache(maxsize=4)
def _stored(state: Snapshot) -> Exhibit:
    images, tasks = state.stored()
    shown = np.argsort(tasks, kind="stable")[spread_rows(len(tasks), STORED_IMAGES)]
    return {"images": images[shown], "tasks": tasks[shown], "counts": np.bincount(tasks, minlength=state.task + 1)}


def _file(folder: Path, task: int) -> Path:
    return folder / f"exhibit-{task + 1}.npz"


def after(run: Run, task: int) -> Exhibit | None:
    """The images that a run holds at the end of a task. None until it has got that far."""
    if _file(run.path, task).exists():
        with np.load(_file(run.path, task)) as arrays:
            return dict(arrays)
    state = snapshot(run, task) if run.config.buffer_size else None
    return _stored(state) if state else None


def save(run: Run, folder: Path) -> None:
    for task in range(len(run.manifest.tasks)):
        if exhibit := after(run, task):
            np.savez_compressed(_file(folder, task), allow_pickle=False, **exhibit)

"""What a lesson shows of a run that only its weights can tell. A recording keeps these in place of the weights."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ccl.inspection.snapshot import Snapshot, snapshot
from ccl.methods.dgr import DGR
from ccl.randomness import stream
from ccl.settings.config import RunConfig
from ccl.store.run import Run
from ccl.training.evaluation import spread_rows

Exhibit = dict[str, NDArray[Any]]

STORED_IMAGES, IMAGINED_IMAGES = 50, 40


def _stored(state: Snapshot) -> Exhibit:
    images, tasks = state.stored()
    shown = np.argsort(tasks, kind="stable")[spread_rows(len(tasks), STORED_IMAGES)]
    return {"images": images[shown], "tasks": tasks[shown], "counts": np.bincount(tasks, minlength=state.task + 1)}


def _imagined(state: Snapshot) -> Exhibit:
    """Each sample is filed under the task of the class that the classifier takes it for."""
    assert isinstance(state.method, DGR)
    images = state.method.imagine(IMAGINED_IMAGES, stream(0, "imagined"))
    outputs = state.scenario.task_outputs[: state.task + 1]
    probabilities = state.probabilities(images, state.task, state.method.predictor)
    tasks = np.array([probabilities[:, own].max(1) for own in outputs]).argmax(0)
    return {"images": images, "tasks": tasks, "counts": np.bincount(tasks, minlength=state.task + 1)}


def _maker(config: RunConfig) -> Callable[[Snapshot], Exhibit] | None:
    if (config.dataset, config.scenario, config.backbone) != ("fashion", "class", "mlp"):
        return None
    return {"er": _stored, "dgr": _imagined}.get(config.method)


def _file(folder: Path, task: int) -> Path:
    return folder / f"exhibit-{task + 1}.npz"


def after(run: Run, task: int) -> Exhibit | None:
    """The images that a run holds or makes up at the end of a task. None until it has got that far."""
    if _file(run.path, task).exists():
        with np.load(_file(run.path, task)) as arrays:
            return dict(arrays)
    state = snapshot(run, task)
    return _made(state, make) if state and (make := _maker(run.config)) else None


@lru_cache(maxsize=4)
def _made(state: Snapshot, make: Callable[[Snapshot], Exhibit]) -> Exhibit:
    return make(state)


def save(run: Run, folder: Path) -> None:
    for task in range(len(run.manifest.tasks)) if _maker(run.config) else ():
        if exhibit := after(run, task):
            np.savez_compressed(_file(folder, task), allow_pickle=False, **exhibit)

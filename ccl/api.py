"""Training from Python, in the caller's thread."""

import time
import warnings
from collections.abc import Callable
from os import PathLike
from typing import Any

from ccl import store
from ccl.data import catalog
from ccl.data.dataset import Dataset
from ccl.errors import UserError
from ccl.events import Event
from ccl.jobs.backend import claim
from ccl.jobs.control import Control
from ccl.jobs.threads import Threads
from ccl.settings import tuned
from ccl.settings.config import RunConfig
from ccl.settings.experiment import Experiment, fetch_weights
from ccl.store import damage
from ccl.store.create import continuation, find_or_create, relocate
from ccl.store.restore import is_outdated, resumable
from ccl.store.run import Run, RunStatus

Callback = Callable[[Event], object]


def train(config: RunConfig, *, again: bool = False, callback: Callback | None = None) -> Run:
    """Train to the end and return the run. `callback` gets each event, as a dict, when it happens.

    A run with the same configuration and data is reused, joined or resumed, unless `again` is set. A pretrained
    backbone's weights are downloaded if they are not here.
    """
    fetch_weights(config)
    experiment = Experiment(config)
    for note in [] if config.dataset in catalog.SOURCES else tuned.passed_over([config]):
        warnings.warn(note, stacklevel=2)
    return _finish(find_or_create(experiment, again)[0], callback, experiment.dataset)


def learn(run: Run | str, dataset: str | PathLike[str], *, callback: Callback | None = None, **settings: Any) -> Run:
    """A new run that goes on from a finished one, with `dataset` as one more task. The old images are not needed."""
    experiment = continuation(store.open_run(run) if isinstance(run, str) else run, str(dataset), **settings)
    return _finish(find_or_create(experiment)[0], callback, experiment.dataset)


def resume(run: Run | str, *, callback: Callback | None = None) -> Run:
    """Train a run on from its last whole state, which also repairs damage. The result is that of an unbroken run."""
    return _finish(reopen(run), callback)


def reopen(run: Run | str, dataset: str | None = None) -> Run:
    """The run, no longer marked as finished if it has lost files that training can make again.

    `dataset` is where its images are now, if they have moved.
    """
    if isinstance(run, str):
        damage.restore_manifest(run)
        run = store.open_run(run)
    run = relocate(run, dataset)
    last = run.checkpoints.after(len(run.manifest.tasks) - 1)
    if run.status == "finished" and (not last.exists() or damage.survey(run).damage):
        resumable(run)  # if it cannot be trained, it keeps its results
        run.write_status(RunStatus(status="interrupted"))
    elif run.read_status().is_resumable and is_outdated(run):
        resumable(run)  # it says why, and how to train again
    return run


def _finish(run: Run, callback: Callback | None, dataset: Dataset | None = None) -> Run:
    while not run.read_status().is_final:
        if lock := claim(run):
            Threads(dataset).train(run, lock, Control(listener=callback))
            break
        time.sleep(0.1)  # another thread or process is training it
    if (ending := run.read_status()).status != "finished":
        raise UserError(ending.error or f"Run {run.id} could not be saved. Is the disk full?")
    return run

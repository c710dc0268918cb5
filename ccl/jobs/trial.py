"""A run that is thrown away once it has been looked at, for tuning, contests and checks."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

from ccl import store
from ccl.errors import Diverged, UserError
from ccl.jobs.backend import Backend
from ccl.jobs.control import Control, Progress
from ccl.jobs.quota import UNLIMITED, Quota
from ccl.paths import drafting
from ccl.settings.experiment import Experiment
from ccl.store.create import create, manifest_of
from ccl.store.run import Run

POLL_SECONDS = 0.1


@contextmanager
def scratch_run(experiment: Experiment) -> Iterator[Run]:
    """An untrained run that no list shows."""
    with drafting(store.folder() / "trial") as path:
        yield create(manifest_of(experiment), path)


@contextmanager
def trial(experiment: Experiment, backend: Backend, progress: Progress, quota: Quota = UNLIMITED) -> Iterator[Run]:
    """The finished run. `progress` is told the steps taken and the steps in all, and raises to stop it."""
    with scratch_run(experiment) as run:
        control = Control(quota=quota)
        with ThreadPoolExecutor(1) as pool:
            training = pool.submit(backend.fit_to_end, run, control)
            try:
                while not wait([training], POLL_SECONDS).done:
                    progress(run.history().step, run.manifest.steps)
            finally:
                control.stop()
        ending = training.result()
        run.write_status(ending)
        if ending.diverged:
            raise Diverged(run.history().task, run.history().step)
        if ending.status != "finished":
            raise UserError(ending.error)
        progress(run.manifest.steps, run.manifest.steps)
        yield run

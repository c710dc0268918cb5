"""Training in the caller's thread."""

import time

from ccl import store
from ccl.errors import UserError
from ccl.jobs.control import Control
from ccl.jobs.execution import claim, execute
from ccl.settings.config import RunConfig
from ccl.store.run import Run


def train(config: RunConfig, *, again: bool = False) -> Run:
    """Train to the end and return the run.

    A run with the same configuration and data is reused, joined or resumed, unless `again` is set.
    """
    return resume(store.find_or_create(config, again)[0])


def resume(run: Run | str) -> Run:
    """Train a run on from its last saved state. The result is that of an unbroken run."""
    run = store.open_run(run) if isinstance(run, str) else run
    while run.status != "finished":
        if lock := claim(run):
            execute(run, lock, Control())
            if (ending := run.standing()).status != "finished":
                raise UserError(ending.error or f"Run {run.id} could not be saved. Is the disk full?")
        else:
            time.sleep(0.1)  # another thread or process is training it
    return run

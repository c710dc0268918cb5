"""Training from Python, in the caller's thread."""

import time
from collections.abc import Callable

from ccl import store
from ccl.errors import UserError
from ccl.events import Event
from ccl.jobs.backend import claim
from ccl.jobs.control import Control
from ccl.jobs.threads import Threads
from ccl.settings.config import RunConfig
from ccl.store.run import Run

Callback = Callable[[Event], object]


def train(config: RunConfig, *, again: bool = False, callback: Callback | None = None) -> Run:
    """Train to the end and return the run. `callback` gets each event, as a dict, when it happens.

    A run with the same configuration and data is reused, joined or resumed, unless `again` is set.
    """
    return resume(store.find_or_create(config, again)[0], callback=callback)


def resume(run: Run | str, *, callback: Callback | None = None) -> Run:
    """Train a run on from its last saved state. The result is that of an unbroken run."""
    run = store.open_run(run) if isinstance(run, str) else run
    while not run.standing().is_final:
        if lock := claim(run):
            Threads().train(run, lock, Control(listener=callback))
            break
        time.sleep(0.1)  # another thread or process is training it
    if (ending := run.standing()).status != "finished":
        raise UserError(ending.error or f"Run {run.id} could not be saved. Is the disk full?")
    return run

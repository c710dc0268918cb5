"""Where a run trains. Every back end serves the same queue, and leaves the same run directory."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress

from filelock import BaseFileLock, Timeout

from ccl.jobs.control import Control
from ccl.store import reference
from ccl.store.run import Run, RunStatus

GPU_SHARE = 0.5  # of a GPU for each run: a small network leaves much of one idle
ATTEMPTS = 3  # a run that takes its worker down this often is given up


class WorkerDied(Exception):
    """The run can go on from its last saved state."""


class Backend(ABC):
    @abstractmethod
    def capacity(self, runs: Sequence[Run] = ()) -> int:
        """How many of these runs it can train at once."""

    @abstractmethod
    def fit(self, run: Run, control: Control) -> RunStatus:
        """Train a claimed run for a while. "stopped", unless `control` asked for that, means that there is more."""

    def close(self) -> None:  # noqa: B027
        """Free the workers, once no run is training."""

    def train(self, run: Run, lock: BaseFileLock, control: Control) -> None:
        """Train a claimed run until it ends or is stopped, record how it ended, and free it."""
        ending = RunStatus(status="interrupted")
        try:
            ending = self.fit_to_end(run, control)
            if ending.status == "finished":
                reference.settle(run)
        finally:
            with suppress(OSError):  # on a full disk, the freed lock alone marks the run as interrupted
                run.write_status(ending)
            lock.release()

    def fit_to_end(self, run: Run, control: Control) -> RunStatus:
        deaths = 0
        while not control.stopping:
            try:
                if (status := self.fit(run, control)).status != "stopped":
                    return status
            except WorkerDied:
                if (deaths := deaths + 1) == ATTEMPTS:
                    return RunStatus(status="failed", error=f"Its worker died {deaths} times, perhaps short of memory.")
            if control.paused or control.preempted:
                run.write_status(RunStatus(status="paused"))
                control.wait_while_paused()
        return RunStatus(status="stopped")


def claim(run: Run) -> BaseFileLock | None:
    """Take the run for training, unless there is nothing to train or someone else has it."""
    lock = run.lock()
    try:
        lock.acquire(timeout=0.2)  # a reader holds it for a moment to see whether it is free
    except Timeout:
        return None
    if run.read_status().is_final:
        lock.release()
        return None
    run.write_status(RunStatus(status="queued"))
    return lock

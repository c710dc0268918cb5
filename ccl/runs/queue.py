"""Background work: a first-come queue, served by a few threads. It never calls Streamlit."""

import atexit
import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import torch

from ccl.errors import UserError
from ccl.runs.control import Control, Stopped
from ccl.runs.execution import claim, execute
from ccl.runs.run import Run
from ccl.training import devices

MAX_CPU_WORKERS = 4  # more threads than this only wait for the interpreter's lock


@dataclass
class Job:
    key: str
    work: Callable[[Control], object]
    control: Control
    thread: threading.Thread | None = None
    done: threading.Event = field(default_factory=threading.Event)


class JobQueue:
    def __init__(self, workers: int | None = None) -> None:
        self.workers = workers or max(2, min(devices.cores(), MAX_CPU_WORKERS), torch.cuda.device_count())
        self._jobs: dict[str, Job] = {}  # unfinished, in order of arrival
        self._failures: dict[str, str] = {}
        self._guard = threading.RLock()

    def submit(self, key: str, work: Callable[[Control], object], control: Control | None = None) -> Job:
        """Queue `work`, or join the unfinished job that has this key."""
        with self._guard:
            self._failures.pop(key, None)
            job = self._jobs.setdefault(key, Job(key, work, control or Control()))
            self._start_waiting()
            return job

    def train(self, run: Run, seconds_per_task: float = 0) -> Job | None:
        """Queue a run or join it. None means that it is finished, or that another process has it."""
        with self._guard:
            if run.id in self._jobs:
                return self._jobs[run.id]
            lock = claim(run)
            if lock is None:
                return None
            return self.submit(run.id, lambda control: execute(run, lock, control), Control(seconds_per_task))

    def job(self, key: str) -> Job | None:
        return self._jobs.get(key)

    def failure(self, key: str) -> str | None:
        """Why the last job with this key failed, if it did."""
        return self._failures.get(key)

    def stop(self, key: str) -> None:
        with self._guard:
            if job := self._jobs.get(key):
                job.control.stop()
                self._start_waiting()

    def shut_down(self) -> None:
        """Stop every job at its next step, with its state saved, and wait for that."""
        with self._guard:
            jobs = list(self._jobs.values())
            for job in jobs:
                job.control.stop()
            never_started = [self._jobs.pop(job.key) for job in jobs if job.thread is None]
        for job in never_started:  # in this thread, since none can be started while Python exits
            self._serve(job)
        for job in jobs:
            job.done.wait()

    def _start_waiting(self) -> None:
        for job in [job for job in self._jobs.values() if job.thread is None]:
            busy = [other.control.gpu for other in self._jobs.values() if other.thread]
            if len(busy) < self.workers or job.control.stopping:  # a stopped job only needs to clear up
                job.control.gpu = min(range(torch.cuda.device_count()), key=busy.count, default=0)
                # A daemon that is joined at exit: any other kind hangs or aborts on Ctrl-C.
                job.thread = threading.Thread(target=self._serve, args=[job], name=job.key, daemon=True)
                job.thread.start()

    def _serve(self, job: Job) -> None:
        try:
            with suppress(Stopped):
                job.work(job.control)
        except UserError as error:
            self._failures[job.key] = str(error)
        except Exception as error:
            logging.getLogger("ccl").exception("Job %s failed", job.key)
            self._failures[job.key] = f"It failed unexpectedly ({type(error).__name__}). The log has the details."
        with self._guard:
            self._jobs.pop(job.key, None)
            self._start_waiting()
        job.done.set()


# One for the process. Streamlit's resource cache would lose it, and its jobs, when a user clears that.
QUEUE = JobQueue()
atexit.register(QUEUE.shut_down)

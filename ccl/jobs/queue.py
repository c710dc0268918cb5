"""Background work: a queue in which its users take turns, served by a few threads. It never calls Streamlit."""

import itertools
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

import torch
from cachetools import LRUCache

from ccl.errors import UserError
from ccl.events import Event
from ccl.jobs.backend import Backend, claim
from ccl.jobs.control import Control, Stopped
from ccl.jobs.quota import UNLIMITED, Quota
from ccl.jobs.threads import Threads
from ccl.networks.catalog import is_large
from ccl.store.run import Run
from ccl.training import devices

Listener = Callable[[Event], object]
Ended = Callable[[Run], None]

LONG_LINE = 8  # waiting jobs, which make up for the seconds that a process takes to start


@dataclass(eq=False)
class Job:
    key: str
    work: Callable[[Control], object]
    control: Control
    turn: int
    seconds: float  # its expected cost, where that is known
    owners: set[str] = field(default_factory=set)  # it stops when the last of them leaves
    started: float | None = None
    paused_seconds: float = 0
    done: threading.Event = field(default_factory=threading.Event)

    @property
    def has_worker(self) -> bool:
        return self.started is not None and not (self.control.preempted and self.control.idle)

    @property
    def needs_worker(self) -> bool:
        return self.started is None or (self.control.preempted and self.control.wants_to_go_on)


class JobQueue:
    def __init__(
        self, backend: Backend | None = None, workers: int | None = None, overflow: Backend | None = None
    ) -> None:
        """`overflow` trains the small CPU runs of a long line, and its workers are freed when nothing waits."""
        self._overflow, self._is_overflowing = overflow, False
        self.backend, self._asked_workers = backend or Threads(), workers
        self.workers = workers or self.backend.capacity()
        self._jobs: list[Job] = []  # unfinished, oldest first
        self._failures = LRUCache[str, str](maxsize=1000)
        self._turn = 0  # of the job that started last
        self._guard = threading.RLock()

    def submit(
        self,
        key: str,
        work: Callable[[Control], object],
        owner: str = "local",
        seconds: float = 0,
        pace: float = 0,
        listener: Listener | None = None,
        quota: Quota = UNLIMITED,
    ) -> Job:
        """Queue `work`, or join the unfinished job that has this key. If that one is stopping, `work` follows it."""
        with self._guard:
            self._failures.pop(key, None)
            if (job := self.job(key)) is None or job.control.stopping:
                # One job a turn for each owner, so that a long list of one's jobs holds up nobody else.
                turn = max([self._turn, *(other.turn + 1 for other in self._jobs if owner in other.owners)])
                self._jobs.append(job := Job(key, work, Control(pace, listener=listener, quota=quota), turn, seconds))
                job.control.on_idle = self.schedule
            job.owners.add(owner)
            self.schedule()
            return job

    def train(
        self,
        run: Run,
        seconds_per_task: float = 0,
        owner: str = "local",
        seconds: float = 0,
        listener: Listener | None = None,
        quota: Quota = UNLIMITED,
    ) -> Job | None:
        """Queue a run or join it. None means that it has nothing left to train, or that another process has it."""

        def work(control: Control) -> None:
            if held := lock or claim(run):  # a job that was stopping had the lock until now
                self._backend_for(run).train(run, held, control)

        with self._guard:
            lock = None
            if not self.job(run.id) and not (lock := claim(run)):
                return None
            return self.submit(run.id, work, owner, seconds, seconds_per_task, listener, quota)

    def _backend_for(self, run: Run) -> Backend:
        """A small network's step is mostly Python, of which threads can run only one at a time."""
        backbone, device = run.config.backbone, run.config.device
        is_on_cpu = device == "cpu" or (device == "auto" and devices.pick(device, backbone=backbone).type == "cpu")
        overflows = self._is_overflowing and is_on_cpu and not is_large(backbone)
        return self._overflow if self._overflow and overflows else self.backend

    def train_all(self, runs: Sequence[Run], ended: Ended = lambda run: None) -> None:
        """Train the runs and wait for them. They are queued as workers come free, since each holds an open file."""
        self.workers = self._asked_workers or self.backend.capacity(runs)
        waiting, training = deque(runs), dict[Run, Job]()
        while waiting or training:
            for run in [waiting.popleft() for _ in range(min(self.workers - len(training), len(waiting)))]:
                if job := self.train(run):
                    training[run] = job
                elif run.read_status().is_final:
                    ended(run)
                else:
                    waiting.append(run)  # another process is training it
            time.sleep(0.02)
            for run in [run for run, job in training.items() if job.done.is_set()]:
                del training[run]
                ended(run)

    def jobs(self) -> list[Job]:
        """The unfinished jobs, in the order in which they are served."""
        with self._guard:
            return sorted(self._jobs, key=lambda job: (job.started is None, job.turn))

    def place(self, job: Job) -> tuple[int, float]:
        """A waiting job's place in line, from 1, and the seconds that the jobs before it should take."""
        before = list(itertools.takewhile(lambda other: other is not job, self.jobs()))
        left = sum(
            max(other.seconds - (time.monotonic() - other.started if other.started else 0), 0) for other in before
        )
        return 1 + sum(other.needs_worker for other in before), left / self.workers

    def others_wait_for(self, job: Job) -> bool:
        return any(other.needs_worker and other.owners - job.owners for other in self.jobs())

    def leave(self, key: str, owner: str) -> None:
        """Stop the job, unless someone else wants it too."""
        with self._guard:
            if (job := self.job(key)) and owner in job.owners:
                job.owners.remove(owner)
                if not job.owners:
                    self.stop(key)

    def job(self, key: str) -> Job | None:
        """The newest with this key."""
        with self._guard:
            return next((job for job in reversed(self._jobs) if job.key == key), None)

    def failure(self, key: str) -> str | None:
        """Why the last job with this key failed, if it did."""
        with self._guard:
            return self._failures.get(key)

    def stop(self, key: str) -> None:
        with self._guard:
            if job := self.job(key):
                job.control.stop()
                self.schedule()

    def shut_down(self) -> None:
        """Stop every job at its next step, with its state saved, and wait for that."""
        with self._guard:
            jobs = list(self._jobs)
            never_started = [job for job in jobs if job.started is None]
            for job in jobs:
                job.control.stop()
                job.started = job.started or time.monotonic()
        for job in never_started:  # in this thread, since none can be started while Python exits
            self._serve(job)
        for job in jobs:
            job.done.wait()
        self.backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.shut_down()

    def schedule(self) -> None:
        """Give the free workers to the jobs whose turn it is. A paused job lends its own to one that would wait."""
        with self._guard:
            self._is_overflowing |= self._waiting() >= LONG_LINE
            for job in filter(lambda job: job.needs_worker, self.jobs()):
                if sum(other.has_worker for other in self._jobs if other is not job) >= self.workers:
                    for other in self._jobs:
                        if other.started and not other.control.wants_to_go_on:
                            other.control.preempt(True)
                busy = [other.control.gpu for other in self._jobs if other.has_worker and other is not job]
                if len(busy) >= self.workers and not job.control.stopping:  # a stopped job only needs to clear up
                    continue
                if job.started:
                    job.control.preempt(False)
                elif job is next(twin for twin in self._jobs if twin.key == job.key):
                    job.control.gpu = min(range(torch.cuda.device_count()), key=busy.count, default=0)
                    job.started = time.monotonic()
                    self._turn = self._turn if job.control.stopping else job.turn
                    # A daemon that is joined at exit: any other kind hangs or aborts on Ctrl-C.
                    threading.Thread(target=self._serve, args=[job], name=job.key, daemon=True).start()

    def _serve(self, job: Job) -> None:
        failure = None
        try:
            with suppress(Stopped):
                job.work(job.control)
        except UserError as error:
            failure = str(error)
        except Exception as error:
            logging.getLogger("ccl").exception("Job %s failed", job.key)
            failure = f"It failed unexpectedly ({type(error).__name__}). The log has the details."
        with self._guard:
            if failure and job is self.job(job.key):
                self._failures[job.key] = failure
            self._jobs.remove(job)
            if is_drained := not self._waiting():
                self._is_overflowing = False
            self.schedule()
        if self._overflow and is_drained:
            self._overflow.close()
        job.done.set()

    def _waiting(self) -> int:
        return sum(job.started is None for job in self._jobs)

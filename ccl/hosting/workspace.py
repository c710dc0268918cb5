"""All that the app may do with runs, datasets and the queue, for a user on their own machine."""

import atexit
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import BinaryIO, Literal

from ccl import store
from ccl.data import catalog, uploads
from ccl.export import archive
from ccl.hosting import rooms
from ccl.jobs.control import Progress
from ccl.jobs.queue import JobQueue
from ccl.networks.catalog import NAMES
from ccl.settings.config import RunConfig
from ccl.store import damage
from ccl.store.run import Run

# One for the process. Streamlit's resource cache would lose it, and its jobs, when a user clears that.
QUEUE = JobQueue()
atexit.register(QUEUE.shut_down)

Work = Callable[[Progress], object]  # its progress callback ends it once it is asked to stop
Command = Literal["pause", "play", "step"]


@dataclass(frozen=True)
class JobStatus:
    """What a page may know of an unfinished job."""

    place: int | None  # in line, from 1, while it waits
    wait_seconds: float
    progress: float
    paused: bool
    seconds_per_task: float
    shared: bool  # with other users


class Workspace:
    hosted = False
    owner = uploads.LOCAL

    @property
    def workers(self) -> int:
        return QUEUE.workers

    def runs(self) -> list[Run]:
        return store.list_runs()

    def unreadable(self) -> list[str]:
        """Why some of this user's runs are not in the list."""
        return [str(error) for error in damage.unreadable().values()]

    def open(self, name: str) -> Run:
        return store.open_run(name)

    def owns(self, run: Run) -> bool:
        return True

    def datasets(self) -> list[str]:
        return [*catalog.SOURCES, *uploads.stored(self.owner)]

    def may_use(self, dataset: str) -> bool:
        return True

    def backbones(self) -> list[str]:
        return list(NAMES)

    def check_backbone(self, backbone: str | None, weights: str | None) -> None:
        """Raise if this user may not name them. Ask before a configuration is made, which already costs time."""

    def check_cost(self, seconds: float) -> None:
        """Raise if this user may not ask for so much work."""

    def check(self, config: RunConfig) -> None:
        """Raise if this run may not be started."""

    def start(self, configs: Sequence[RunConfig], again: bool = False, pace: float = 0) -> list[tuple[Run, bool]]:
        """Train, join or reuse a run for each configuration. Each comes with whether it is new."""
        found = [store.find_or_create(config, again) for config in configs]
        self.resume([run for run, _ in found], pace)
        return found

    def resume(self, runs: Sequence[Run], pace: float = 0) -> None:
        for run in runs:
            QUEUE.train(run, pace, self.owner)

    def submit(self, key: str, work: Work, seconds: float = 0) -> None:
        QUEUE.submit(key, lambda control: work(control.report), owner=self.owner, seconds=seconds)

    def status(self, key: str) -> JobStatus | None:
        """None once the job has ended."""
        if (job := QUEUE.job(key)) is None:
            return None
        place, wait = (None, 0.0) if job.started else QUEUE.place(job)
        control, shared = job.control, bool(job.owners - {self.owner})
        return JobStatus(place, wait, control.progress, control.paused, control.seconds_per_task, shared)

    def failure(self, key: str) -> str | None:
        """Why the last job with this key failed, if it did."""
        return QUEUE.failure(key)

    def wants(self, key: str) -> bool:
        """Whether this user asked for an unfinished job, and has not stopped it."""
        job = QUEUE.job(key)
        return job is not None and self.owner in job.owners

    def steers(self, key: str) -> bool:
        """Whether this user may pause, step and slow the job."""
        return self.wants(key)

    def steer(self, keys: Sequence[str], command: Command) -> None:
        for job in filter(None, map(QUEUE.job, filter(self.steers, keys))):
            {"pause": job.control.pause, "play": job.control.play, "step": job.control.step}[command]()

    def set_pace(self, keys: Sequence[str], seconds_per_task: float) -> None:
        for job in filter(None, map(QUEUE.job, filter(self.steers, keys))):
            job.control.seconds_per_task = seconds_per_task

    def stop(self, key: str) -> None:
        QUEUE.leave(key, self.owner)

    def delete(self, run: Run) -> None:
        store.delete(run)

    def room(self) -> rooms.Room | None:
        """The open room that this user leads."""
        return rooms.led_by(self.owner)

    def open_room(self) -> rooms.Room:
        return rooms.create(self.owner)

    def upload(self, file_name: str, content: bytes | memoryview) -> str:
        return uploads.keep(self.owner, file_name, content)

    def import_run(self, file: BinaryIO) -> Run:
        return archive.import_run(file)

    def remove_upload(self, name: str) -> None:
        if name in uploads.stored(self.owner):
            uploads.remove(name)

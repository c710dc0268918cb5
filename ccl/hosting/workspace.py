"""All that the app may do with runs, datasets and the queue, for a user on their own machine."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, BinaryIO, Literal

from ccl import store
from ccl.data import catalog, uploads
from ccl.errors import UserError
from ccl.export import archive
from ccl.hosting import readings, rooms
from ccl.jobs.control import Progress
from ccl.jobs.queue import JobQueue
from ccl.jobs.trial import trial
from ccl.networks import feature_cache
from ccl.networks.catalog import NAMES
from ccl.settings.config import LEARN_SETTINGS, RunConfig
from ccl.settings.experiment import Experiment
from ccl.store import damage
from ccl.store.create import continuation, find, find_or_create
from ccl.store.run import Run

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


class Workspace:
    hosted = False
    owner = uploads.LOCAL
    threads: int | None = None  # for each job. None leaves it to the backbone

    def __init__(self, queue: JobQueue) -> None:
        self.queue = queue

    @property
    def workers(self) -> int:
        return self.queue.workers

    def runs(self) -> list[Run]:
        return store.list_runs()

    def unreadable(self) -> list[str]:
        """Why some of this user's runs are not in the list."""
        return [str(error) for error in damage.unreadable().values()]

    def open(self, name: str) -> Run:
        return store.open_run(name)

    def owns(self, run: Run) -> bool:
        return True

    def shares(self, run: Run) -> bool:
        """Whether someone else asked for this run too."""
        return False

    def find(self, config: RunConfig) -> Run | None:
        """This user's newest run with these settings."""
        return find(Experiment(config))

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

    def as_trained(self, config: RunConfig) -> RunConfig:
        """With the threads that its job would get, for timing it."""
        return config.model_copy(update={"threads": config.threads or self.threads})

    def start(
        self, configs: Sequence[RunConfig], again: bool = False, pace: float = 0, alone: bool = False
    ) -> list[tuple[Run, bool]]:
        """Train, join or reuse a run for each configuration. Each comes with whether it is new.

        With `alone`, no other user's run is joined.
        """
        found = [find_or_create(Experiment(config), again) for config in configs]
        self.resume([run for run, _ in found], pace)
        return found

    def learn(self, parents: Sequence[Run], dataset: str, again: bool = False, **settings: Any) -> list[Run]:
        """For each finished run, start one that goes on from it with these images."""
        experiments = [continuation(parent, dataset, **settings) for parent in parents]
        self.resume(runs := [find_or_create(experiment, again)[0] for experiment in experiments])
        return runs

    def train_again(self, run: Run, pace: float = 0) -> Run:
        """A new run with the settings of this one."""
        config = run.config
        if not config.parent:
            return self.start([config], again=True, pace=pace)[0][0]
        try:
            parent = self.open(config.parent)
        except UserError:
            raise UserError(f"Run {run.id} went on from {config.parent}, which is no longer here.") from None
        return self.learn([parent], config.dataset, again=True, **config.model_dump(include=set(LEARN_SETTINGS)))[0]

    def resume(self, runs: Sequence[Run], pace: float = 0) -> None:
        for run in runs:
            self.queue.train(run, pace, self.owner)

    def submit(self, key: str, work: Work, seconds: float = 0) -> None:
        self.queue.submit(key, lambda control: work(control.report), owner=self.owner, seconds=seconds)

    def trial(self, experiment: Experiment, progress: Progress) -> AbstractContextManager[Run]:
        """Within a job, train a run that is then thrown away."""
        return trial(experiment, self.queue.backend, progress)

    def status(self, key: str) -> JobStatus | None:
        """None once the job has ended."""
        if (job := self.queue.job(key)) is None:
            return None
        place, wait = self.queue.place(job) if job.needs_worker else (None, 0.0)
        return JobStatus(place, wait, job.control.progress, job.control.paused, job.control.seconds_per_task)

    def failure(self, key: str) -> str | None:
        """Why the last job with this key failed, if it did."""
        return self.queue.failure(key)

    def wants(self, key: str) -> bool:
        """Whether this user asked for an unfinished job, and has not stopped it."""
        job = self.queue.job(key)
        return job is not None and self.owner in job.owners

    def steers(self, key: str) -> bool:
        """Whether this user may pause, step and slow the job."""
        return self.wants(key)

    def steer(self, keys: Sequence[str], command: Command) -> None:
        for job in filter(None, map(self.queue.job, filter(self.steers, keys))):
            {"pause": job.control.pause, "play": job.control.play, "step": job.control.step}[command]()
        self.queue.schedule()

    def set_pace(self, keys: Sequence[str], seconds_per_task: float) -> None:
        for job in filter(None, map(self.queue.job, filter(self.steers, keys))):
            job.control.seconds_per_task = 0 if self.hosted and self.queue.others_wait_for(job) else seconds_per_task

    def stop(self, key: str) -> None:
        self.queue.leave(key, self.owner)

    def stop_run(self, run: Run) -> Run:
        """Gives the run as it has stopped for this user."""
        self.stop(run.id)
        return run

    def delete(self, run: Run) -> bool:
        """False means that it has only left this user's list."""
        self._require_stopped(run)
        store.delete(run)
        return True

    def room(self) -> rooms.Room | None:
        """The open room that this user leads."""
        return rooms.led_by(self.owner)

    def open_room(self) -> rooms.Room:
        return rooms.create(self.owner)

    def require_disk(self, size: int) -> None:
        """Raise unless this user may store so many more bytes."""

    def upload(self, file_name: str, content: bytes | memoryview) -> str:
        return uploads.keep(self.owner, file_name, content)

    def import_run(self, file: BinaryIO) -> Run:
        return archive.import_run(file)

    def reading(self, dataset: str) -> dict[str, str]:
        """How this user has said that the dataset is to be read."""
        return readings.load(self.owner, dataset)

    def keep_reading(self, dataset: str, settings: dict[str, str]) -> None:
        readings.save(self.owner, dataset, settings)

    def runs_on(self, upload: str) -> list[Run]:
        """Those that have it as their images or their label table, or go on from a run that did."""

        def uses(run: Run) -> bool:
            earlier = (about.config.get(key) for about in run.manifest.ancestors for key in ("dataset", "labels"))
            return upload in (run.config.dataset, run.config.labels, *earlier)

        return list(filter(uses, self.runs()))

    def remove_upload(self, name: str) -> None:
        """Its label table goes too, unless other images are read with it."""
        if name not in uploads.stored(self.owner):
            return
        runs = self.runs_on(name)
        for run in runs:
            self._require_stopped(run)
        tables = {self.reading(name).get("labels"), *(run.config.labels for run in runs)}
        uploads.remove(name)
        feature_cache.forget(self.owner)
        self.keep_reading(name, {})
        left = uploads.stored(self.owner)
        tables -= {self.reading(other).get("labels") for other in left}
        for table in filter(tables.__contains__, left):
            if all(run.config.dataset == name for run in self.runs_on(table)):
                uploads.remove(table)

    def _require_stopped(self, run: Run) -> None:
        if self.wants(run.id):
            raise UserError(f"Run {run.id} is still training. Stop it first.")

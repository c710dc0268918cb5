"""All that the app may do with runs, datasets and the queue, for a user on their own machine."""

from collections.abc import Callable, Sequence
from typing import BinaryIO

from ccl import store
from ccl.data import catalog, uploads
from ccl.export import archive
from ccl.jobs.control import Control
from ccl.jobs.threads import QUEUE
from ccl.settings.config import RunConfig
from ccl.store.run import Run


class Desk:
    hosted = False
    owner = uploads.LOCAL

    def runs(self) -> list[Run]:
        return store.list_runs()

    def open(self, name: str) -> Run:
        return store.open_run(name)

    def owns(self, run: Run) -> bool:
        return True

    def datasets(self) -> list[str]:
        return [*catalog.SOURCES, *uploads.stored(self.owner)]

    def may_use(self, dataset: str) -> bool:
        return True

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

    def submit(self, key: str, work: Callable[[Control], object], seconds: float = 0) -> None:
        QUEUE.submit(key, work, owner=self.owner, seconds=seconds)

    def wants(self, key: str) -> bool:
        """Whether this user asked for an unfinished job, and has not stopped it."""
        job = QUEUE.job(key)
        return job is not None and self.owner in job.owners

    def steers(self, key: str) -> bool:
        """Whether this user may pause, step and slow the job."""
        return self.wants(key)

    def stop(self, key: str) -> None:
        QUEUE.leave(key, self.owner)

    def delete(self, run: Run) -> None:
        store.delete(run)

    def upload(self, file_name: str, content: bytes | memoryview) -> str:
        return uploads.keep(self.owner, file_name, content)

    def import_run(self, file: BinaryIO) -> Run:
        return archive.import_run(file)

    def remove_upload(self, name: str) -> None:
        if name in uploads.stored(self.owner):
            uploads.remove(name)

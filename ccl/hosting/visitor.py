"""One of many users of a hosted app: sees only what is theirs, and stays within the host's limits."""

import hashlib
import os
import threading
import time
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from ccl import store
from ccl.data import catalog, uploads
from ccl.errors import UserError
from ccl.hosting import rooms
from ccl.hosting.limits import Limits, check_sizes, training_seconds
from ccl.hosting.workspace import QUEUE, Work, Workspace
from ccl.networks import feature_cache
from ccl.paths import home
from ccl.settings.config import RunConfig
from ccl.store import damage
from ccl.store.run import ACTIVE, Run, runs_at

OWNERS = "owners"  # a folder in each run, with an empty file for everyone who asked for it
HOST = "host"
ROOMS_EACH = 20
last_seen: dict[str, float] = {}
admission = threading.RLock()  # so that two requests cannot both take the last place


def visitors_folder() -> Path:
    return home() / "visitors"


def megabytes(paths: Iterable[Path]) -> float:
    def size(entry: Path | os.DirEntry[str]) -> int:
        try:
            if not entry.is_dir():
                return entry.stat().st_size
            with os.scandir(entry) as inside:
                return sum(map(size, inside))
        except FileNotFoundError:  # a running job has just replaced it
            return 0

    return sum(map(size, paths)) / 1e6


class Visitor(Workspace):
    hosted = True

    def __init__(self, owner: str, limits: Limits) -> None:
        self.owner, self.limits = owner, limits

    @staticmethod
    def with_token(token: str, limits: Limits) -> "Visitor":
        """Only a digest of the browser's secret is stored or shown."""
        return Visitor(hashlib.sha256(token.encode()).hexdigest()[:16], limits)

    def is_here(self) -> None:
        last_seen[self.owner] = time.monotonic()
        if (visitors_folder() / self.owner).exists():
            (visitors_folder() / self.owner).touch()

    def runs(self) -> list[Run]:
        return runs_at(self._run_folders())

    def unreadable(self) -> list[str]:
        return [str(error) for error in damage.unreadable(self._run_folders()).values()]

    def open(self, name: str) -> Run:
        """A link opens any run, but only by its whole id, so that runs cannot be listed by guessing."""
        return store.open_run(name, whole=True)

    def owns(self, run: Run) -> bool:
        return (run.path / OWNERS / self.owner).exists()

    def datasets(self) -> list[str]:
        return [*filter(catalog.is_ready, catalog.SOURCES), *uploads.stored(self.owner)]

    def may_use(self, dataset: str) -> bool:
        return catalog.is_ready(dataset) if dataset in catalog.SOURCES else dataset in uploads.stored(self.owner)

    def backbones(self) -> list[str]:
        return self.limits.offered_backbones()

    def check_backbone(self, backbone: str | None, weights: str | None) -> None:
        if backbone and backbone not in self.backbones():
            raise UserError(f"This server offers only these backbones: {', '.join(self.backbones())}.")
        if weights:
            raise UserError("On this server, a pretrained backbone has the weights that its host gave it.")

    def check_cost(self, seconds: float) -> None:
        self.limits.check_cost(seconds)

    def check(self, config: RunConfig) -> None:
        self.check_backbone(config.backbone, config.weights)
        if not self.may_use(config.dataset):
            raise UserError("That dataset is not available to you on this server.")
        check_sizes(config)
        self.limits.check_cost(training_seconds(config))

    def start(self, configs: Sequence[RunConfig], again: bool = False, pace: float = 0) -> list[tuple[Run, bool]]:
        for config in configs:
            self.check(config)
        with admission:
            known = [store.find(config) for config in configs]
            # Someone else's finished run is as good as new to this visitor.
            anew = [again and run is not None and self.owns(run) for run in known]
            pairs = zip(known, anew, strict=True)
            self._admit(
                sum(not run or new or not (run.status == "finished" or self.wants(run.id)) for run, new in pairs)
            )
            found = [store.find_or_create(config, new) for config, new in zip(configs, anew, strict=True)]
            for run, is_new in found:
                owners = run.path / OWNERS
                made_by_host = not is_new and not owners.exists()
                owners.mkdir(exist_ok=True)
                for owner in [self.owner, HOST] if made_by_host else [self.owner]:
                    (owners / owner).touch()
                self._train(run, pace)
        return found

    def resume(self, runs: Sequence[Run], pace: float = 0) -> None:
        for run in runs:
            self._require_own(run)
            self.check(run.config)
        with admission:
            self._admit(len(runs))
            for run in runs:
                self._train(run, pace)

    def submit(self, key: str, work: Work, seconds: float = 0) -> None:
        self.limits.check_cost(seconds)
        with admission:
            self._admit(1)
            super().submit(key, work, seconds)

    def steers(self, key: str) -> bool:
        """Not a job that others share, nor while others wait for its worker."""
        job = QUEUE.job(key)
        return job is not None and job.owners == {self.owner} and not QUEUE.others_wait_for(job)

    def delete(self, run: Run) -> None:
        """The run itself goes with its last owner."""
        self._require_own(run)
        with admission:
            if [marker.name for marker in (run.path / OWNERS).iterdir()] == [self.owner]:
                store.delete(run)
            else:
                self.stop(run.id)
                (run.path / OWNERS / self.owner).unlink()

    def open_room(self) -> rooms.Room:
        self._admit(0)
        return rooms.create(self.owner, ROOMS_EACH)

    def upload(self, file_name: str, content: bytes | memoryview) -> str:
        if len(content) > self.limits.upload_mb * 2**20:
            raise UserError(f"The file is over this server's limit on uploads, {self.limits.upload_mb} MB.")
        with admission:
            self._admit(1, len(content) / 1e6)
            return super().upload(file_name, content)

    def import_run(self, file: BinaryIO) -> Run:
        raise UserError("A hosted app imports no runs, because its limits never applied to them.")

    def forget(self) -> None:
        """Remove all that this visitor has stored."""
        for run in self.runs():
            if run.status not in ACTIVE or not self.wants(run.id):
                self.delete(run)
        for name in uploads.stored(self.owner):
            uploads.remove(name)
        for room in rooms.owned_by(self.owner):
            rooms.delete(room)
        (visitors_folder() / self.owner).unlink(missing_ok=True)

    def _run_folders(self) -> list[Path]:
        return [marker.parent.parent for marker in store.folder().glob(f"*/{OWNERS}/{self.owner}")]

    def _train(self, run: Run, pace: float) -> None:
        QUEUE.train(run, pace, self.owner, training_seconds(run.config))

    def _require_own(self, run: Run) -> None:
        if not self.owns(run):
            raise UserError("This run was shared with you as a link, so you can only look at it.")

    def _admit(self, jobs: int, extra_mb: float = 0) -> None:
        visitors_folder().mkdir(parents=True, exist_ok=True)
        (visitors_folder() / self.owner).touch()
        self.is_here()
        if not jobs:
            return
        limits, unfinished = self.limits, QUEUE.jobs()
        if jobs + sum(self.owner in job.owners for job in unfinished) > limits.visitor_jobs:
            raise UserError(
                f"This server's limit on jobs per visitor is {limits.visitor_jobs} at a time, and this needs {jobs}. "
                "Ask for less, or wait for your other jobs."
            )
        if jobs + len(unfinished) > limits.queue_jobs:
            raise UserError(f"This server's queue is at its limit of {limits.queue_jobs} jobs. Try again shortly.")
        own_uploads = filter(None, map(uploads.location, uploads.stored(self.owner)))
        if extra_mb + megabytes([*self._run_folders(), *own_uploads]) > limits.visitor_disk_mb:
            raise UserError(
                f"You are at this server's limit on disk per visitor, {limits.visitor_disk_mb:g} MB. "
                "Delete some runs or uploads."
            )
        if (
            extra_mb
            + megabytes([home() / "uploads", feature_cache.folder()])
            + _runs_megabytes(store.folder(), time.time() // 10)
            > limits.disk_mb
        ):
            raise UserError(f"This server is at its limit on disk, {limits.disk_mb:g} MB. Tell its host.")


@lru_cache(maxsize=1)
def _runs_megabytes(folder: Path, period: float) -> float:
    """Measured once a period, because a class can leave thousands of runs."""
    return megabytes([folder])

"""One of many users of a hosted app: sees only what is theirs, and stays within the host's limits."""

import hashlib
import itertools
import shutil
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import BinaryIO

from filelock import FileLock

from ccl import store
from ccl.data import catalog, uploads
from ccl.errors import UserError
from ccl.hosting import rooms
from ccl.hosting.host import OWNERS, THREADS, Host, owners_of, run_folders
from ccl.hosting.limits import check_sizes, disk_bytes, feature_bytes, training_seconds
from ccl.hosting.workspace import Command, Work, Workspace
from ccl.jobs.quota import Quota, size_on_disk
from ccl.paths import drafting, write_whole
from ccl.settings.config import RunConfig
from ccl.settings.experiment import Experiment
from ccl.store import damage
from ccl.store.create import admit, find_all, find_or_create
from ccl.store.run import ACTIVE, Run, RunStatus, runs_at

HOST = "host"  # the owner of a run that was made with the `ccl` command
ROOMS_EACH = 20
HEADROOM = 3  # times a run's counted size, while there is disk to spare: a plug-in's state may grow


class Visitor(Workspace):
    hosted = True
    threads = THREADS

    def __init__(self, owner: str, host: Host) -> None:
        super().__init__(host.queue)
        self.owner, self.host, self.limits = owner, host, host.limits

    @staticmethod
    def with_token(token: str, host: Host) -> "Visitor":
        """Only a digest of the browser's secret is stored or shown."""
        return Visitor(hashlib.sha256(token.encode()).hexdigest()[:16], host)

    def runs(self) -> list[Run]:
        return runs_at(run_folders(self.owner))

    def unreadable(self) -> list[str]:
        return [str(error) for error in damage.unreadable(run_folders(self.owner)).values()]

    def open(self, name: str) -> Run:
        """A link opens any run, but only by its whole id, so that runs cannot be listed by guessing."""
        return store.open_run(name, whole=True)

    def owns(self, run: Run) -> bool:
        return (run.path / OWNERS / self.owner).exists()

    def shares(self, run: Run) -> bool:
        return bool(owners_of(run.path) - {self.owner})

    def find(self, config: RunConfig) -> Run | None:
        return next(filter(self.owns, _find_all(config)), None)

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

    def start(
        self, configs: Sequence[RunConfig], again: bool = False, pace: float = 0, alone: bool = False
    ) -> list[tuple[Run, bool]]:
        for config in configs:
            self.check(config)
            disk_bytes(Experiment(config))  # it builds the networks, which the lock should not wait for
        with self.host.lock:
            known = [self._reusable(config, again, alone) for config in configs]
            found = []
            for config, run, quota in zip(configs, known, self._admit(configs, known), strict=True):
                mine = run or _create(config)
                owners = [self.owner, HOST] if run and not owners_of(run.path) else [self.owner]
                self._own(mine, *owners)
                self._train(mine, pace, quota)
                found.append((mine, run is None))
        return found

    def resume(self, runs: Sequence[Run], pace: float = 0) -> None:
        for run in runs:
            self._require_own(run)
            self.check(run.config)
        with self.host.lock:
            for run, quota in zip(runs, self._admit([run.config for run in runs], runs), strict=True):
                self._train(run, pace, quota)

    def submit(self, key: str, work: Work, seconds: float = 0) -> None:
        self.limits.check_cost(seconds)
        with self.host.lock:
            self.host.admit(self.owner, [key])
            super().submit(key, work, seconds)

    def steers(self, key: str) -> bool:
        """Only a run that is this visitor's alone."""
        return self.wants(key) and owners_of(store.folder() / key) == {self.owner}

    def steer(self, keys: Sequence[str], command: Command) -> None:
        with self.host.lock:  # so that nobody joins a run as it is paused
            super().steer(keys, command)

    def stop_run(self, run: Run) -> Run:
        """A shared run goes on for the others, so this visitor gets a stopped copy of it."""
        with self.host.lock:
            if self.wants(run.id) and self.shares(run):
                with suppress(UserError):  # with no disk for a copy, they can still leave the job
                    self.host.admit(self.owner, new_bytes=size_on_disk(run.path))
                    self._own(copy := _copy(run), self.owner)
                    self.host.disown(run.path, self.owner)
                    return copy
            return super().stop_run(run)

    def delete(self, run: Run) -> bool:
        self._require_own(run)
        with self.host.lock:
            if self.shares(run):
                return self.host.disown(run.path, self.owner)
            return super().delete(run)

    def open_room(self) -> rooms.Room:
        self.host.admit(self.owner)
        return rooms.create(self.owner, ROOMS_EACH)

    def upload(self, file_name: str, content: bytes | memoryview) -> str:
        if len(content) > self.limits.upload_mb * 2**20:
            raise UserError(f"The file is over this server's limit on uploads, {self.limits.upload_mb} MB.")
        with self.host.lock:
            self.host.admit(self.owner, own_bytes=len(content), new_bytes=len(content))
            return super().upload(file_name, content)

    def import_run(self, file: BinaryIO) -> Run:
        raise UserError("A hosted app imports no runs, because its limits never applied to them.")

    def _reusable(self, config: RunConfig, again: bool, alone: bool) -> Run | None:
        """This visitor's own run or else another's, if joining that changes nothing for its owner."""
        alike = _find_all(config)
        own = next(filter(self.owns, alike), None)
        if own and (not again or own.status in ACTIVE):
            return own
        for run in [] if alone else itertools.filterfalse(self.owns, alike):
            job, status = self.queue.job(run.id), run.status
            held = job and (job.control.paused or job.control.stopping)
            if (status in ("queued", "running") and not held) or (status == "finished" and not own):
                return run
        return None

    def _admit(self, configs: Sequence[RunConfig], runs: Sequence[Run | None]) -> list[Quota]:
        """All of them or none. None stands for a run that is yet to be made."""
        keys, sizes, own_bytes, new_bytes = [], [], 0, 0
        for number, (config, run) in enumerate(zip(configs, runs, strict=True)):
            written, job = (size_on_disk(run.path), self.queue.job(run.id)) if run else (0, None)
            if job and not job.control.stopping:
                size = job.control.quota.disk_bytes or 0
                own_bytes += 0 if self.owner in job.owners else size - written * bool(run and self.owns(run))
            else:
                size = max(disk_bytes(Experiment(config)), _projected(run) if run and run.status == "failed" else 0)
                size = written if run and run.read_status().is_final else max(size, written)
                own_bytes += size - written * bool(run and self.owns(run))
                new_bytes += size - written + (feature_bytes(config) if size > written else 0)
            keys += [] if run and run.read_status().is_final else [run.id if run else f"new run {number}"]
            sizes.append(size)
        spare = self.host.admit(self.owner, keys, own_bytes, new_bytes)
        growth = min(HEADROOM - 1, spare / 4 / max(sum(sizes), 1))
        return [Quota(THREADS, int(size * (1 + growth))) for size in sizes]

    def _own(self, run: Run, *owners: str) -> None:
        (run.path / OWNERS).mkdir(exist_ok=True)
        for owner in owners:
            (run.path / OWNERS / owner).touch()

    def _train(self, run: Run, pace: float, quota: Quota) -> None:
        self.queue.train(run, pace, self.owner, training_seconds(run.config), quota=quota)

    def _require_own(self, run: Run) -> None:
        if not self.owns(run):
            raise UserError("This run was shared with you as a link, so you can only look at it.")


def _projected(run: Run) -> int:
    """A run that failed may have outgrown the count. This is its size if its states are twice the largest so far."""
    largest = max(map(size_on_disk, run.checkpoints.newest_first()), default=0)
    return size_on_disk(run.path) + 2 * largest * (len(run.manifest.tasks) - len(run.history().results) + 2)


def _find_all(config: RunConfig) -> list[Run]:
    return find_all(Experiment(config))


def _create(config: RunConfig) -> Run:
    run, is_new = find_or_create(Experiment(config), again=True)
    return run if is_new else _copy(run, trained=False)


def _copy(run: Run, trained: bool = True) -> Run:
    with drafting(run.path) as draft:
        draft.mkdir()
        for path in [run.path / "run.json", *run.checkpoints.newest_first(), run.events_file] if trained else []:
            with suppress(FileNotFoundError):
                shutil.copyfile(path, draft / path.name)
        if not trained:
            manifest = run.manifest.model_copy(update={"created": datetime.now(UTC).isoformat()})
            write_whole(draft / "run.json", manifest.model_dump_json(indent=1).encode())
        Run(draft).write_status(RunStatus(status="stopped"))
        with FileLock(store.folder() / ".lock"):
            return admit(Run(draft))

"""One of many users of a hosted app: sees only what is theirs, and stays within the host's limits."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

from ccl import store
from ccl.data import catalog, uploads
from ccl.errors import UserError
from ccl.hosting import rooms
from ccl.hosting.host import OWNERS, THREADS, Host, owners_of, run_folders
from ccl.hosting.limits import SMALL_FILES_BYTES, check_sizes, disk_bytes, feature_bytes, training_seconds
from ccl.hosting.workspace import Command, Work, Workspace
from ccl.jobs.control import Progress
from ccl.jobs.quota import Quota, size_on_disk
from ccl.jobs.trial import trial
from ccl.settings.config import RunConfig
from ccl.settings.experiment import Experiment
from ccl.store import damage
from ccl.store.create import continuation, create_another, find_all, stopped_copy
from ccl.store.restore import experiment_of
from ccl.store.run import ACTIVE, Run, runs_at

HOST = "host"  # the owner of a run that was made with the `ccl` command
ROOMS_EACH = 20
HEADROOM = 2  # times a run's counted size is added, while there is disk to spare: a plug-in's state may grow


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
        return next(filter(self.owns, find_all(Experiment(config))), None)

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
        self._check_settings(config)
        self.check_cost(training_seconds(Experiment(config)))

    def start(
        self, configs: Sequence[RunConfig], again: bool = False, pace: float = 0, alone: bool = False
    ) -> list[tuple[Run, bool]]:
        for config in configs:
            self._check_settings(config)
        return self._start(list(map(Experiment, configs)), again, pace, alone)

    def learn(self, parents: Sequence[Run], dataset: str, again: bool = False, **settings: Any) -> list[Run]:
        for parent in parents:
            self._require_own(parent)
            self._check_settings(
                parent.config.model_copy(update=settings | {"dataset": dataset, "tasks": parent.config.tasks + 1})
            )
        return [run for run, _ in self._start([continuation(parent, dataset, **settings) for parent in parents], again)]

    def _start(
        self, experiments: Sequence[Experiment], again: bool = False, pace: float = 0, alone: bool = False
    ) -> list[tuple[Run, bool]]:
        for experiment in experiments:
            self.check_cost(training_seconds(experiment))
            disk_bytes(experiment)  # it builds the networks, which the lock should not wait for
        with self.host.lock:
            known = [self._reusable(experiment, again, alone) for experiment in experiments]
            found = []
            for experiment, run, quota in zip(experiments, known, self._admit(experiments, known), strict=True):
                mine = run or create_another(experiment)
                if run and not owners_of(run.path):
                    _own(run, HOST)
                _own(mine, self.owner)
                self.queue.train(mine, pace, self.owner, training_seconds(experiment), quota=quota)
                found.append((mine, run is None))
        return found

    def resume(self, runs: Sequence[Run], pace: float = 0) -> None:
        for run in runs:
            self._require_own(run)
            self._check_settings(run.config)
        experiments = list(map(experiment_of, runs))
        costs = list(map(training_seconds, experiments))
        self.check_cost(max(costs, default=0))
        with self.host.lock:
            for run, cost, quota in zip(runs, costs, self._admit(experiments, runs), strict=True):
                self.queue.train(run, pace, self.owner, cost, quota=quota)

    @contextmanager
    def trial(self, experiment: Experiment, progress: Progress) -> Iterator[Run]:
        size = disk_bytes(experiment)
        with self.host.lock:
            spare = self.host.require_disk(self.owner, size, size + feature_bytes(experiment))
            size += min(HEADROOM * size, spare // 4)
            self.host.trial_bytes[self.owner] += size
        try:
            with trial(experiment, self.queue.backend, progress, Quota(THREADS, size)) as run:
                yield run
        finally:
            with self.host.lock:
                self.host.trial_bytes -= Counter({self.owner: size})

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
                    self.host.require_disk(self.owner, 0, size_on_disk(run.path))
                    _own(copy := stopped_copy(run), self.owner)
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

    def require_disk(self, size: int) -> None:
        with self.host.lock:
            self.host.admit(self.owner)
            if size:
                self.host.require_disk(self.owner, size, size)

    def upload(self, file_name: str, content: bytes | memoryview) -> str:
        if len(content) > self.limits.upload_mb * 2**20:
            raise UserError(f"The file is over this server's limit on uploads, {self.limits.upload_mb} MB.")
        with self.host.lock:
            self.require_disk(len(content))
            return super().upload(file_name, content)

    def import_run(self, file: BinaryIO) -> Run:
        raise UserError("A hosted app imports no runs, because its limits never applied to them.")

    def _check_settings(self, config: RunConfig) -> None:
        """It comes before any image is read."""
        self.check_backbone(config.backbone, config.weights)
        if not self.may_use(config.dataset):
            raise UserError("That dataset is not available to you on this server.")
        check_sizes(config)

    def _reusable(self, experiment: Experiment, again: bool, alone: bool) -> Run | None:
        """This visitor's own run or else another's, if joining that changes nothing for its owner."""
        alike = find_all(experiment)
        own = next(filter(self.owns, alike), None)
        if own and (not again or own.status in ACTIVE):
            return own
        for run in [] if alone else itertools.filterfalse(self.owns, alike):
            job, status = self.queue.job(run.id), run.status
            held = job and (job.control.paused or job.control.stopping)
            if (status in ("queued", "running") and not held) or (status == "finished" and not own):
                return run
        return None

    def _admit(self, experiments: Sequence[Experiment], runs: Sequence[Run | None]) -> list[Quota]:
        """All of them or none. None stands for a run that is yet to be made."""
        keys, sizes, own_bytes, new_bytes = [], [], 0, 0
        for number, (experiment, run) in enumerate(zip(experiments, runs, strict=True)):
            written, job = (size_on_disk(run.path), self.queue.job(run.id)) if run else (0, None)
            if run and run.read_status().is_final:
                size = written
            else:
                keys.append(run.id if run else f"new run {number}")
                if job and not job.control.stopping:
                    size = job.control.quota.disk_bytes or written
                else:
                    size = max(disk_bytes(experiment), written + SMALL_FILES_BYTES)
                    new_bytes += size - written + feature_bytes(experiment)
            if not (run and self.wants(run.id)):
                own_bytes += size - written if run and self.owns(run) else size
            sizes.append(size)
        self.host.admit(self.owner, keys)
        share = self.host.require_disk(self.owner, own_bytes, new_bytes) // (4 * max(len(keys), 1))
        # A run that failed may have outgrown its count, so it gets its whole share of what is to spare.
        return [
            Quota(THREADS, size + (share if run and run.status == "failed" else min(share, HEADROOM * size)))
            for run, size in zip(runs, sizes, strict=True)
        ]

    def _require_own(self, run: Run) -> None:
        if not self.owns(run):
            raise UserError("This run was shared with you as a link, so you can only look at it.")


def _own(run: Run, owner: str) -> None:
    (run.path / OWNERS).mkdir(exist_ok=True)
    (run.path / OWNERS / owner).touch()

"""A server that visitors share: it admits their work within its limits, and keeps its workers and its disk free."""

import itertools
import logging
import threading
import time
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import torch
from cachetools import TTLCache

from ccl import store
from ccl.data import uploads
from ccl.errors import UserError
from ccl.hosting import readings, rooms
from ccl.hosting.limits import Limits
from ccl.hosting.teach import record as teach
from ccl.jobs.processes import Processes
from ccl.jobs.queue import JobQueue
from ccl.jobs.quota import size_on_disk
from ccl.jobs.threads import Threads
from ccl.networks import feature_cache
from ccl.paths import clear_drafts, home, remove_folder
from ccl.research import past_studies
from ccl.training import devices

OWNERS = "owners"  # a folder in each run, with an empty file for everyone who asked for it
ROUND_SECONDS, ROUNDS_BETWEEN_CLEARINGS = 0.5, 20
THREADS = 1  # for each job and each page
NICENESS = 10  # of the workers: pages go first when the cores are short
OVERTIME = 5  # times the limit on a job's cost, which is only an estimate, on a server that may be busy
SAFE_DAYS = 30  # a full disk takes nothing from a visitor who was here within this time


class Host:
    def __init__(self, limits: Limits, queue: JobQueue) -> None:
        self.limits, self.queue = limits, queue
        self.lock = threading.RLock()  # so that two requests cannot both take the last place
        self.trial_bytes = Counter[str]()  # set aside for each visitor's throw-away runs
        self._present: TTLCache[str, bool] = TTLCache(maxsize=100_000, ttl=limits.abandon_seconds)
        self._noting = threading.Lock()

    @staticmethod
    def start(limits: Limits) -> "Host":
        """Runs train in processes, since threads stand still while any visitor's page is drawn.

        On CUDA each process would hold its own part of the GPU's memory, so there they train in threads.
        """
        torch.set_num_threads(THREADS)
        backend = (
            Threads() if "cuda" in devices.available() else Processes(niceness=NICENESS, warm=Threads().capacity())
        )
        host = Host(limits, JobQueue(backend, Threads().capacity()))
        threading.Thread(target=host._patrol, name="janitor", daemon=True).start()
        return host

    def note_visit(self, owner: str) -> None:
        with self._noting:
            self._present[owner] = True
        if _marker(owner).exists():
            _marker(owner).touch()

    def admit(self, owner: str, keys: Collection[str] = ()) -> None:
        """Raise unless the visitor may have these jobs. Hold the lock until they are in the queue."""
        _marker(owner).parent.mkdir(parents=True, exist_ok=True)
        _marker(owner).touch()
        self.note_visit(owner)
        limits, jobs = self.limits, self.queue.jobs()
        if keys and len({*keys, *(job.key for job in jobs if owner in job.owners)}) > limits.visitor_jobs:
            raise UserError(
                f"This server's limit on jobs per visitor is {limits.visitor_jobs} at a time, and this needs "
                f"{len(keys)}. Ask for less, or wait for your other jobs."
            )
        if len({*keys, *(job.key for job in jobs)}) > max(limits.queue_jobs, len(jobs)):
            raise UserError(f"This server's queue is at its limit of {limits.queue_jobs} jobs. Try again shortly.")

    def require_disk(self, owner: str, own_bytes: int, new_bytes: int) -> int:
        """Raise unless the visitor may hold `own_bytes` more, and the server `new_bytes`. Gives the bytes to spare."""
        limits = self.limits
        left = max(round(1e6 * limits.visitor_disk_mb) - self._bytes_held(owner), 0)
        if own_bytes > left:
            raise UserError(
                f"This needs {own_bytes / 1e6:,.1f} MB, and you have {left / 1e6:,.1f} MB left of this "
                f"server's limit on disk per visitor, {limits.visitor_disk_mb:g} MB. Delete some runs or uploads, "
                "or use fewer tasks or a smaller network."
            )
        if not new_bytes:
            return 0
        if new_bytes > (free := self._free_up(new_bytes)):
            raise UserError(f"This server is at its limit on disk, {limits.disk_mb:g} MB. Tell its host.")
        return min(left - own_bytes, free - new_bytes)

    def disown(self, folder: Path, owner: str) -> bool:
        """A run goes with its last owner. True if it has gone."""
        with self.lock:
            if owners_of(folder) == {owner}:
                remove_folder(folder)
                return True
            self.queue.leave(folder.name, owner)
            (folder / OWNERS / owner).unlink()
            return False

    def free_workers(self) -> None:
        """No job outlives its visitors or its time, and none that is paused or slowed keeps another waiting."""
        most_seconds = OVERTIME * self.limits.run_seconds
        for job in self.queue.jobs():
            with self._noting:
                absent = [owner for owner in list(job.owners) if owner not in self._present]
            for owner in absent:
                self.queue.leave(job.key, owner)
            if (job.started and job.control.paused) or job.control.preempted:
                job.paused_seconds += ROUND_SECONDS
            elif job.started and time.monotonic() - job.started - job.paused_seconds > most_seconds:
                job.control.stop()
            if job.started and self.queue.others_wait_for(job):
                job.control.seconds_per_task = 0
        self.queue.schedule()

    def clear_old_data(self) -> None:
        with self.lock:
            term = 3600 * self.limits.keep_hours
            for path in [*_unused(_features(), term), *_unused(_markers(), term)]:
                self._remove(path)
            self._free_up(0)  # views add to the kept features

    def _patrol(self) -> None:
        for round_number in itertools.count(1):
            time.sleep(ROUND_SECONDS)
            try:
                self.free_workers()
                if round_number % ROUNDS_BETWEEN_CLEARINGS == 0:
                    clear_drafts()
                    self.clear_old_data()
            except Exception:  # one bad round must not end the patrol
                logging.getLogger("ccl").exception("Clearing up failed")

    def _bytes_held(self, owner: str | None = None) -> int:
        """By one visitor, or by all. A job holds all that it may yet write."""
        jobs = [job for job in self.queue.jobs() if owner is None or owner in job.owners]
        held = {job.key: job.control.quota.disk_bytes or 0 for job in jobs}
        for folder in run_folders(owner) if owner else store.folder().iterdir():
            with suppress(FileNotFoundError):
                if folder.name in held:
                    held[folder.name] = max(held[folder.name], size_on_disk(folder))
                else:
                    held[folder.name] = _size_at(folder, folder.stat().st_mtime_ns)
        others = uploads.folders(owner) if owner else [home() / "uploads", feature_cache.folder()]
        others.append(teach.folder(owner or ""))
        trials = self.trial_bytes[owner] if owner else self.trial_bytes.total()
        return trials + sum(held.values()) + sum(map(size_on_disk, others))

    def _free_up(self, wanted: int) -> int:
        """The server's free bytes. If they are too few, features go first, and then those who were here longest ago."""
        spare = [*_unused(_features(), 0), *_unused(_markers(), 86_400 * SAFE_DAYS)]
        limit = round(1e6 * self.limits.disk_mb)
        while (free := limit - self._bytes_held()) < wanted <= limit and spare:
            self._remove(spare.pop(0))
        return free

    def _remove(self, path: Path) -> None:
        """A file of features, or a visitor's marker with all that they have stored."""
        if path == _marker(owner := path.name):
            for folder in run_folders(owner):
                self.disown(folder, owner)
            for folder in filter(Path.exists, [*uploads.folders(owner), teach.folder(owner)]):
                remove_folder(folder)
            for room in rooms.owned_by(owner):
                rooms.delete(room)
            feature_cache.forget(owner)
            readings.forget_all(owner)
            past_studies.forget(owner)
        path.unlink(missing_ok=True)


def run_folders(owner: str) -> list[Path]:
    return [marker.parent.parent for marker in store.folder().glob(f"[!.]*/{OWNERS}/{owner}")]


def owners_of(folder: Path) -> set[str]:
    return {marker.name for marker in (folder / OWNERS).glob("*")}


def _marker(owner: str) -> Path:
    """An empty file, whose time is that of the visitor's last visit."""
    return home() / "visitors" / owner


def _markers() -> Iterable[Path]:
    return home().glob("visitors/*")


def _features() -> Iterable[Path]:
    return feature_cache.folder().glob("*.sqlite")


def _unused(paths: Iterable[Path], seconds: float) -> list[Path]:
    """Those not touched for so long, oldest first."""
    touched = sorted((path.stat().st_mtime, path) for path in paths)
    return [path for when, path in touched if time.time() - when >= seconds]


@lru_cache(maxsize=50_000)
def _size_at(folder: Path, changed: int) -> int:
    """A class can leave thousands of runs. Each save renames a file, which changes its folder's time."""
    return size_on_disk(folder)

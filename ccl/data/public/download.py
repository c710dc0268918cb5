"""Gets a public dataset onto this machine, one part at a time, and reads it back."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from ccl.data.dataset import Dataset
from ccl.data.public import cache
from ccl.data.public.remote import Remote, TransferFailed, transfer
from ccl.errors import UserError
from ccl.paths import home

LOCK_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Part:
    """Files that are built into one cache file. Finished parts outlive an interruption."""

    name: str
    size_bytes: int
    files: Callable[[], tuple[Remote, ...]]  # a function, because asking torchvision imports torch
    build: Callable[[Path, Callable[[float], None]], Dataset]  # given the folder; reports the share done


@dataclass(frozen=True)
class Download:
    name: str
    parts: tuple[Part, ...]
    note: str = ""

    @property
    def size_bytes(self) -> int:
        return sum(part.size_bytes for part in self.parts)

    @property
    def folder(self) -> Path:
        return home() / "data" / self.name

    def is_ready(self) -> bool:
        """Whether the dataset loads without a download."""
        return self.folder.is_dir() and not any(self._missing(part) for part in self.parts)

    def lack(self) -> str:
        """Why the dataset is not ready, as the end of a sentence about it."""
        needed = [
            path
            for part in self.parts
            for file in self._missing(part)
            for path in (self._cache(part), self.folder / file.name)
        ]
        damaged = ", ".join(dict.fromkeys(path.name for path in needed if path.exists()))
        return f"has files that are cut off or fail their checksum: {damaged}" if damaged else "is not downloaded yet"

    def instructions(self) -> str:
        """Which file to put where, in place of a download."""
        missing = [file for part in self.parts for file in self._missing(part)]
        files = missing or [file for part in self.parts for file in part.files()]
        lines = [f"  {file.name} from {' or '.join(file.urls)}" for file in files]
        return "\n".join(
            [f"To supply the data by hand, put these files into {self.folder}:", *lines, self.note]
        ).strip()

    def fetch(self, progress: Callable[[int, int], None]) -> None:
        """Download and build what is missing. `progress` gets done and total bytes; it raises to cancel."""
        done = finished = 0

        def report(within_part: float) -> None:
            nonlocal done
            done = min(self.size_bytes, max(done, finished + int(within_part)))
            progress(done, self.size_bytes)

        with self._locked(lambda: report(0)):
            for part in self.parts:
                if not self._is_built(part):
                    self._fetch_part(part, report)
                finished += part.size_bytes
                report(0)

    def load_parts(self) -> Iterator[Dataset]:
        """Each part, built first if its files were supplied by hand. Never uses the network."""
        if not self.is_ready():
            raise self._not_here()
        for part in self.parts:
            yield cache.load(self._cache(part)) if self._is_built(part) else self._load_unbuilt(part)

    def _cache(self, part: Part) -> Path:
        return cache.location(self.folder, part.name)

    def _is_built(self, part: Part) -> bool:
        return cache.is_whole(self._cache(part))

    def _missing(self, part: Part) -> list[Remote]:
        return [] if self._is_built(part) else [f for f in part.files() if not f.is_in(self.folder)]

    def _not_here(self) -> UserError:
        return UserError(
            f"The dataset {self.name} {self.lack()}. "
            f"Run `ccl data fetch {self.name}` ({self.size_bytes / 1e6:,.0f} MB). {self.instructions()}"
        )

    def _fetch_part(self, part: Part, report: Callable[[float], None]) -> None:
        arrived = 0

        def report_file(size: int) -> None:
            report(min(part.size_bytes, arrived + size))

        for file in self._missing(part):
            report_file(0)
            try:
                transfer(file, self.folder, report_file)
            except TransferFailed as error:
                raise UserError(
                    f"{file.name} could not be downloaded: {error}. Check the connection and run "
                    f"`ccl data fetch {self.name}` again; it goes on where it stopped. {self.instructions()}"
                ) from error
            arrived += (self.folder / file.name).stat().st_size
        cache.save(self._cache(part), part.build(self.folder, lambda share: report(share * part.size_bytes)))

    def _load_unbuilt(self, part: Part) -> Dataset:
        with self._locked(lambda: None):
            if self._is_built(part):  # by another process, meanwhile
                return cache.load(self._cache(part))
            if self._missing(part):
                raise self._not_here()
            data = part.build(self.folder, lambda share: None)
            cache.save(self._cache(part), data)
            return data

    @contextmanager
    def _locked(self, while_waiting: Callable[[], None]) -> Iterator[None]:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.folder / ".lock")
            while not lock.is_locked:
                while_waiting()
                with suppress(Timeout):
                    lock.acquire(timeout=LOCK_POLL_SECONDS)
            try:
                yield
            finally:
                lock.release()
        except OSError as error:
            if error.errno is None:  # not the system's: the caller's way to cancel
                raise
            raise UserError(
                f"{self.folder} cannot be written ({error.strerror}). Make room, or set CCL_HOME to another folder."
            ) from error

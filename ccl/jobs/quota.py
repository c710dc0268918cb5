"""What a job may use of a machine that it shares."""

import os
from dataclasses import dataclass
from pathlib import Path

from ccl.errors import UserError


@dataclass(frozen=True)
class Quota:
    threads: int | None = None
    disk_bytes: int | None = None  # in its run's folder

    def check_disk(self, folder: Path, more_bytes: int) -> None:
        """Call it before writing."""
        if self.disk_bytes is not None and size_on_disk(folder) + more_bytes > self.disk_bytes:
            raise UserError(
                f"This run has outgrown the {self.disk_bytes / 1e6:,.1f} MB of disk that this server set aside for "
                "it. Resume asks for more."
            )


UNLIMITED = Quota()


def size_on_disk(entry: Path | os.DirEntry[str]) -> int:
    try:
        if not entry.is_dir():
            return entry.stat().st_size
        with os.scandir(entry) as inside:
            return sum(map(size_on_disk, inside))
    except FileNotFoundError:  # a running job has just replaced it
        return 0

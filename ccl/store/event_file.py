"""The append-only event file: one JSON object a line."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ccl.events import Event


def read(path: Path) -> Iterator[Event]:
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with suppress(ValueError):  # a line that is still being written, or that a crash cut off
            yield json.loads(line)


class EventWriter:
    def __init__(self, path: Path) -> None:
        cut_off = path.exists() and path.read_bytes()[-1:] not in (b"", b"\n")
        self._file = path.open("a", encoding="utf-8", buffering=1)
        if cut_off:
            self._file.write("\n")

    def append(self, event: Event) -> None:
        self._file.write(json.dumps(event, allow_nan=False) + "\n")

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()

"""The append-only event file: one JSON object a line."""

import json
import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ccl.events import Event
from ccl.paths import patiently


def read(path: Path) -> list[Event]:
    """All events so far, of which only the new ones are parsed. Readers share them, so none may change one."""
    return _reader(path).read()


class _Reader:
    _last_line: bytes

    def __init__(self, path: Path) -> None:
        self.path, self._reading = path, threading.Lock()
        self._forget()

    def read(self) -> list[Event]:
        with self._reading:
            try:
                unended = self._catch_up()
            except FileNotFoundError:
                self._forget()
                return []
            return [*self._events, *_parse(unended)]

    def _catch_up(self) -> bytes:
        """Take in the whole lines that are new, and give what follows them."""
        with patiently(lambda: self.path.open("rb")) as file:
            # Every line has its own step and time, so a file that was cut or replaced has another one here.
            file.seek(self._offset - len(self._last_line))
            if file.read(len(self._last_line)) != self._last_line:
                self._forget()
                file.seek(0)
            lines, newline, unended = file.read().rpartition(b"\n")
        if newline:
            self._events += _parse(lines)
            self._offset += len(lines) + 1
            self._last_line = lines.rpartition(b"\n")[2] + newline
        return unended

    def _forget(self) -> None:
        self._events: list[Event] = []
        self._offset, self._last_line = 0, b""


_reader = lru_cache(maxsize=128)(_Reader)


def _parse(lines: bytes) -> Iterator[Event]:
    for line in lines.splitlines():
        with suppress(ValueError):  # a line that is still being written, or that a crash cut off
            yield json.loads(line)


class EventWriter:
    def __init__(self, path: Path) -> None:
        cut_off = path.exists() and path.read_bytes()[-1:] not in (b"", b"\n")
        self._file = path.open("a", encoding="utf-8", newline="\n", buffering=1)
        if cut_off:
            self._file.write("\n")

    def append(self, event: Event) -> None:
        self._file.write(json.dumps(event, allow_nan=False) + "\n")

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()

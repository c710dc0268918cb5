"""The append-only event file: one JSON object a line.

A line that is no event is passed over if the metrics cannot depend on it. Any other is damage: what follows it is
not believed, until training has gone back to before it.
"""

import json
import os
import threading
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ccl.events import EVENT, Event
from ccl.paths import patiently

FOR_SHOW = ("start", "environment", "loss", "probe", "mechanism")


class Outline(NamedTuple):
    """What every event of a run must agree with."""

    tasks: int
    networks: frozenset[str]

    def parse(self, line: bytes) -> Event:
        event = EVENT.validate_json(line)
        if event["task"] >= self.tasks or (event["event"] == "task" and event["networks"].keys() != self.networks):
            raise ValueError("The event is of no task or network of this run.")
        return event


def read(path: Path, outline: Outline) -> list[Event]:
    """All events so far, of which only the new ones are parsed. Readers share them, so none may change one."""
    return _reader(path, outline).read()


def damaged_line(path: Path, outline: Outline) -> int | None:
    """The number of the line after which nothing is believed."""
    (reader := _reader(path, outline)).read()
    return reader.damaged_line


class _Reader:
    _offset: int
    _count: int
    _last_line: bytes
    damaged_line: int | None

    def __init__(self, path: Path, outline: Outline) -> None:
        self.path, self.outline, self._reading = path, outline, threading.Lock()
        self._forget()

    def read(self) -> list[Event]:
        with self._reading:
            try:
                unended = self._catch_up()
            except FileNotFoundError:
                self._forget()
                return []
            with suppress(ValueError):  # a line that is still being written, or that a crash cut off
                if unended and not self.damaged_line:
                    return [*self._events, self.outline.parse(unended)]
            return list(self._events)

    def _catch_up(self) -> bytes:
        """Take in the whole lines that are new, and give what follows them."""
        with patiently(lambda: self.path.open("rb")) as file:
            # Every line has its own step and time, so a file that was cut or replaced has another one here.
            file.seek(self._offset - len(self._last_line))
            if file.read(len(self._last_line)) != self._last_line:
                self._forget()
                file.seek(0)
            *lines, unended = file.read().split(b"\n")
        for line in lines:
            self._offset, self._last_line, self._count = self._offset + len(line) + 1, line + b"\n", self._count + 1
            if line.strip():
                self._take(line)
        return unended

    def _take(self, line: bytes) -> None:
        try:
            event = self.outline.parse(line)
        except ValueError:
            if not self.damaged_line and (kind := _kind(line)) not in FOR_SHOW:
                self.damaged_line, self._is_cut = self._count, kind is None
            return
        if self.damaged_line and event["event"] == "start":
            follows_crash = self._is_cut and self.damaged_line == self._count - 1
            if follows_crash or event["step"] <= (self._events[-1]["step"] if self._events else 0):
                self.damaged_line = None
        if not self.damaged_line:
            self._events.append(event)

    def _forget(self) -> None:
        self._events: list[Event] = []
        self._offset, self._last_line, self._count = 0, b"", 0
        self.damaged_line, self._is_cut = None, False


_reader = lru_cache(maxsize=128)(_Reader)


def _kind(line: bytes) -> object:
    """What a line says that it is, or None if it is not even JSON."""
    try:
        stored = json.loads(line)
    except ValueError:
        return None
    return isinstance(stored, dict) and stored.get("event", "")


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

"""One room: a file that is written whole on every change, so that a restart loses nothing."""

import hashlib
import json
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from ccl.errors import UserError
from ccl.hosting.rooms.record import FORMAT, Question, RoomRecord, Scene
from ccl.paths import write_whole

MOST_SEATS = 500
PRESENT_SECONDS = 15


class Room:
    def __init__(self, path: Path) -> None:
        self.path, self.code = path, path.stem
        self.record = self._read()  # replaced and never altered, so any thread may read it
        self.stage: Callable[[], Any] | None = None  # draws the scene; the lecturer's page sets it anew after a restart
        self._changing = threading.Lock()
        self._seen: dict[int, float] = {}

    @property
    def is_open(self) -> bool:
        return not self.record.closed

    @contextmanager
    def changing(self) -> Iterator[RoomRecord]:
        """Gives a record to alter. It counts only once it is on disk, and not at all after an error."""
        with self._changing, FileLock(self.path.with_name(".lock")):
            record = self._read()
            yield record
            write(self.path, record)
            self.record = record

    def seat_of(self, secret: str) -> int | None:
        """Also notes that the phone is here."""
        if seat := self.record.seats.get(_digest(secret)):
            self._seen[seat] = time.monotonic()
        return seat

    def take_seat(self, secret: str) -> int:
        if seat := self.seat_of(secret):
            return seat
        with self.changing() as record:
            if len(record.seats) >= MOST_SEATS:
                raise UserError(f"This room is full: it has {MOST_SEATS} seats.")
            return record.seats.setdefault(_digest(secret), len(record.seats) + 1)

    def present(self) -> int:
        return sum(time.monotonic() - seen < PRESENT_SECONDS for seen in list(self._seen.values()))

    def show(self, scene: Scene, stage: Callable[[], Any] | None = None) -> None:
        if scene != self.record.scene:
            self.stage = None
            with self.changing() as record:
                record.scene = scene.model_copy()
        self.stage = stage

    def ask(self, name: str, text: str, options: Sequence[str]) -> Question:
        """A room asks each question once, and keeps its guesses when the lecturer comes back to it."""
        if name not in self.record.questions:
            with self.changing() as record:
                record.questions.setdefault(name, Question(text=text, options=list(options)))
        return self.record.questions[name]

    def guess(self, seat: int, name: str, option: int) -> None:
        with self.changing() as record:
            question = record.questions.get(name)
            if question is None or option not in range(len(question.options)):
                raise UserError("That is not one of the answers.")
            if question.closed:
                raise UserError("Guessing has closed for this question.")
            if question.guesses.setdefault(seat, option) != option:
                raise UserError("You have had your one guess.")

    def close_question(self, name: str) -> None:
        with self.changing() as record:
            record.questions[name].closed = True

    def reveal_question(self, name: str) -> None:
        with self.changing() as record:
            record.questions[name].closed = record.questions[name].revealed = True

    def answer(self, name: str, answer: str, evidence: str) -> None:
        """The first answer stands, since later ones come from settings that nobody guessed about."""
        if self.record.questions[name].answer is None:
            with self.changing() as record:
                record.questions[name].answer, record.questions[name].evidence = answer, evidence

    def close(self) -> None:
        with self.changing() as record:
            record.closed = True
            for contest in record.contests:
                contest.closed = True
                for entry in contest.entries:
                    if entry.waiting:
                        entry.failed = "The room closed before its turn."

    def _read(self) -> RoomRecord:
        try:
            stored = json.loads(self.path.read_bytes())
            if stored["format"] <= FORMAT:
                return RoomRecord.model_validate(stored)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise UserError(f"Room {self.code} cannot be opened: its file is missing or damaged.") from error
        raise UserError(f"Room {self.code} was made by a newer CCL Lab. Upgrade to open it.")


def write(path: Path, record: RoomRecord) -> None:
    write_whole(path, record.model_dump_json().encode())


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()[:32]

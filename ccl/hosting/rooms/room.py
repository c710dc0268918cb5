"""One room: a file that is written whole on every change, so that a restart loses nothing."""

import hashlib
import json
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from ccl import migration
from ccl.errors import UserError
from ccl.hosting.rooms.record import Question, RoomRecord, Scene
from ccl.paths import write_whole

MOST_SEATS = 500
PRESENT_SECONDS = 15
# Of questions that are typed on the spot, which must fit a projector.
MOST_TYPED, MOST_OPTIONS, LONGEST_QUESTION, LONGEST_OPTION = 200, 8, 300, 100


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

    def ask(
        self, name: str, text: str, options: Sequence[str], right: Sequence[str] = (), evidence: str = ""
    ) -> Question:
        """The answer is stored with the question, and stands once it is revealed. Coming back keeps the guesses."""
        known = self.record.questions.get(name)
        settled = known and known.right and known.revealed
        if not known or not (settled or (known.right, known.evidence) == (list(right), evidence)):
            with self.changing() as record:
                question = record.questions.setdefault(name, Question(text=text, options=list(options)))
                question.right, question.evidence = list(right), evidence
        return self.record.questions[name]

    def ask_typed(self, text: str, options: Sequence[str], right: Sequence[str] = ()) -> str:
        """Gives its name. The same words may be asked again, as after a discussion."""
        if not 0 < len(text := text.strip()) <= LONGEST_QUESTION:
            raise UserError(f"Type a question of up to {LONGEST_QUESTION} characters.")
        if not 2 <= len(options) <= MOST_OPTIONS:
            raise UserError(f"Give 2 to {MOST_OPTIONS} choices, each on a line of its own.")
        for option in options:
            if len(option) > LONGEST_OPTION:
                raise UserError(f"The choice '{option[:20]}…' is longer than {LONGEST_OPTION} characters.")
            if options.count(option) > 1:
                raise UserError(f"The choice '{option}' is there twice.")
        if not set(right) <= set(options):
            raise UserError("The right answer is not one of the choices. Pick it again.")
        with self.changing() as record:
            for name, known in record.questions.items():
                if known.typed and not known.closed and (known.text, known.options) == (text, list(options)):
                    return name  # a double click
            if sum(question.typed for question in record.questions.values()) >= MOST_TYPED:
                raise UserError(f"A room holds {MOST_TYPED} typed questions. Open another room.")
            name = f"typed-{secrets.token_hex(4)}"
            record.questions[name] = Question(text=text, options=list(options), right=list(right), typed=True)
        return name

    def withdraw(self, name: str) -> None:
        with self.changing() as record:
            record.questions.pop(name, None)
            if record.scene.question == name:
                record.scene = Scene()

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

    def reveal_question(self, name: str, right: Sequence[str] | None = None) -> None:
        """With `right`, that replaces the answer."""
        with self.changing() as record:
            question = record.questions[name]
            question.closed = question.revealed = True
            question.right = question.right if right is None else list(right)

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
            if stored["format"] <= migration.ROOM_FORMAT:
                return RoomRecord.model_validate(migration.room(stored))
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise UserError(f"Room {self.code} cannot be opened: its file is missing or damaged.") from error
        raise UserError(f"Room {self.code} was made by a newer CCL Lab. Upgrade to open it.")


def write(path: Path, record: RoomRecord) -> None:
    write_whole(path, record.model_dump_json().encode())


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()[:32]

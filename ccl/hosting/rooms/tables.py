"""A room's guesses and entries, one to a row."""

from collections.abc import Callable

from ccl.analysis.tables import Cell, Table
from ccl.hosting.rooms.record import LECTURER, Choice, RoomRecord

Maker = Callable[[RoomRecord], Table]


def guesses(record: RoomRecord) -> Table:
    rows: list[list[Cell]] = []
    for question in record.questions.values():
        for seat, option in sorted(question.guesses.items()):
            guess, right = question.options[option], question.right
            rows.append(
                [question.text, seat, guess, " and ".join(right) or None, int(guess in right) if right else None]
            )
    return Table(["question", "player", "guess", "answer", "right"], rows)


def entries(record: RoomRecord) -> Table:
    rows: list[list[Cell]] = []
    for number, contest in enumerate(record.contests, 1):
        revealed = contest.stage == "revealed"
        for entry in contest.entries:
            player: Cell = "lecturer" if entry.seat == LECTURER else entry.seat
            scores = [entry.validation, entry.test if revealed else None]
            rows.append([number, player, *entry.choice.model_dump().values(), *scores, entry.failed, entry.command])
    return Table(["contest", "player", *Choice.model_fields, "validation", "test", "failed", "command"], rows)

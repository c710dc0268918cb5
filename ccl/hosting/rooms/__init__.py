"""The folder of rooms. A room holds a class's guesses and contests."""

import re
import secrets
import threading
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from ccl.errors import UserError
from ccl.hosting.rooms.record import RoomRecord
from ccl.hosting.rooms.room import Room, write
from ccl.paths import home

__all__ = ["Room", "create", "delete", "every", "find", "folder", "led_by", "owned_by", "unreadable"]

LETTERS, CODE_LENGTH = "23456789ABCDEFGHJKMNPQRSTUVWXYZ", 6  # none that a projector lets one mistake for another
MOST_ROOMS = 500  # open and closed

_guard = threading.RLock()
_rooms: dict[Path, Room] = {}  # one object for each file, which everyone shares


def folder() -> Path:
    return home() / "rooms"


def find(code: str) -> Room | None:
    """Raises if the room is there but cannot be read."""
    if not re.fullmatch(f"[{LETTERS}]{{{CODE_LENGTH}}}", code):
        return None
    path = folder() / f"{code}.json"
    if path not in _rooms and path.exists():
        _rooms.setdefault(path, Room(path))
    return _rooms.get(path)


def every() -> list[Room]:
    """Newest first."""
    found = []
    for path in folder().glob("*.json"):
        with suppress(UserError):  # see `unreadable`
            found += [room] if (room := find(path.stem)) else []
    return sorted(found, key=lambda room: room.record.created, reverse=True)


def owned_by(owner: str) -> list[Room]:
    return [room for room in every() if room.record.owner == owner]


def unreadable() -> list[str]:
    """What is wrong with each room that cannot be opened."""
    problems = []
    for path in folder().glob("*.json"):
        try:
            find(path.stem)
        except UserError as error:
            problems.append(str(error))
    return problems


def led_by(owner: str) -> Room | None:
    return next((room for room in owned_by(owner) if room.is_open), None)


def create(owner: str, most: int = MOST_ROOMS) -> Room:
    """Open a room, unless this owner has one open already. They may keep `most` rooms."""
    with _guard:
        if room := led_by(owner):
            return room
        folder().mkdir(parents=True, exist_ok=True)
        if len(owned_by(owner)) >= most:
            raise UserError(f"You may keep {most} rooms. Delete an earlier one.")
        if len(taken := {path.stem for path in folder().glob("*.json")}) >= MOST_ROOMS:
            raise UserError(f"This server is at its limit of {MOST_ROOMS} rooms. Tell its host.")
        while (code := "".join(secrets.choice(LETTERS) for _ in range(CODE_LENGTH))) in taken:
            pass
        path = folder() / f"{code}.json"
        write(path, RoomRecord(owner=owner, created=datetime.now(UTC).isoformat()))
        return _rooms.setdefault(path, Room(path))


def delete(room: Room) -> None:
    room.path.unlink(missing_ok=True)
    _rooms.pop(room.path, None)

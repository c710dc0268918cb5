"""Beat the lecturer: entries within a budget, ranked on the validation images, with their test scores held back."""

import logging
from contextlib import suppress
from functools import partial
from typing import Any

from ccl.errors import UserError
from ccl.hosting.rooms import trials
from ccl.hosting.rooms.record import Choice, Contest, Entry
from ccl.hosting.rooms.room import Room
from ccl.hosting.workspace import Workspace
from ccl.jobs.control import Progress, Stopped

ENTRIES_EACH, MOST_CONTESTS = 3, 10
BUFFER_BUDGETS, COMPUTE_BUDGETS = (20, 50, 100, 200, 500), (2, 4, 8, 12)
LR_FACTORS = (0.1, 0.3, 1.0, 3.0)


def current(room: Room) -> Contest | None:
    return room.record.contests[-1] if room.record.contests else None


def begin(room: Room, buffer_budget: int, compute_budget: int) -> None:
    if buffer_budget not in BUFFER_BUDGETS or compute_budget not in COMPUTE_BUDGETS:
        raise UserError("That budget is not on offer.")
    with room.changing() as record:
        if record.contests and record.contests[-1].stage != "revealed":
            raise UserError("Reveal the contest that is under way first.")
        if len(record.contests) >= MOST_CONTESTS:
            raise UserError(f"A room holds {MOST_CONTESTS} contests. Open another room.")
        record.contests.append(Contest(buffer_budget=buffer_budget, compute_budget=compute_budget))


def enter(leader: Workspace, room: Room, seat: int, choice: Choice) -> None:
    """An entry is a job of whoever leads the room, and is held to their limits."""
    if contest := current(room):
        leader.check(trials.config_of(choice := _within_budget(choice, contest)))
    with room.changing() as record:
        if not contest or (contest := record.contests[-1]).closed:
            raise UserError("No contest is taking entries.")
        own = [entry for entry in contest.entries if entry.seat == seat]
        if len(own) >= ENTRIES_EACH:
            raise UserError(f"You have had your {ENTRIES_EACH} tries.")
        if any(entry.waiting for entry in own):
            raise UserError("Your last try is still in training.")
        # Equal settings give an equal result, so they are trained once.
        alike = next((entry for entry in contest.entries if entry.choice == choice), Entry(seat=seat, choice=choice))
        contest.entries.append(alike.model_copy(update={"seat": seat}))
    advance(leader, room)


def reveal(room: Room) -> None:
    with room.changing() as record:
        record.contests[-1].closed = True


def ranking(contest: Contest) -> list[Entry]:
    """Each player's best entry by validation, best first. Among equals the earlier one leads."""
    best: dict[int, Entry] = {}
    for entry in sorted(contest.entries, key=lambda entry: -(entry.validation or 0)):
        if entry.validation is not None:
            best.setdefault(entry.seat, entry)
    return list(best.values())


def advance(leader: Workspace, room: Room) -> None:
    """Queue the next entries, also after a restart. Only a few at a time, so that other jobs get their turns."""
    with suppress(UserError):  # the leader is at a limit on jobs, and their board asks again each second
        for choice in _waiting(room)[: leader.workers]:
            if not leader.wants(key := f"contest {room.code} {choice}"):
                leader.submit(key, partial(_train, leader, room, choice))


def _within_budget(choice: Choice, contest: Contest) -> Choice:
    if choice.method not in trials.OFFERED or choice.lr_factor not in LR_FACTORS:
        raise UserError("That method or learning rate is not on offer.")
    if not 0 <= choice.buffer_size <= contest.buffer_budget:
        raise UserError(f"You may store from 0 to {contest.buffer_budget} images.")
    if not 1 <= choice.compute <= contest.compute_budget:
        raise UserError(f"You may spend from 1 to {contest.compute_budget} in compute.")
    return choice if trials.stores_images(choice.method) else choice.model_copy(update={"buffer_size": 0})


def _waiting(room: Room) -> list[Choice]:
    entries = contest.entries if (contest := current(room)) else []
    return list(dict.fromkeys(entry.choice for entry in entries if entry.waiting))


def _train(leader: Workspace, room: Room, choice: Choice, progress: Progress) -> None:
    if choice not in _waiting(room):
        return
    outcome: dict[str, Any]
    try:
        outcome = vars(trials.attempt(leader, choice, progress))
    except UserError as error:
        outcome = {"failed": str(error)}
    except Stopped:
        raise
    except Exception:  # it would otherwise be tried for ever, and hold up the rest
        logging.getLogger("ccl").exception("An entry failed")
        outcome = {"failed": "Its training failed unexpectedly."}
    with room.changing() as record:
        entries = record.contests[-1].entries
        entries[:] = [
            one.model_copy(update=outcome) if one.waiting and one.choice == choice else one for one in entries
        ]
    progress(1, 1)  # it raises if the server is shutting down
    advance(leader, room)

"""Beat the lecturer: entries within a budget, ranked on the validation images, with their test scores held back."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from ccl.analysis.summary import headline
from ccl.errors import UserError
from ccl.hosting.limits import flops_per_image
from ccl.hosting.rooms import Room
from ccl.hosting.rooms.record import Choice, Contest, Entry
from ccl.hosting.workspace import Workspace
from ccl.jobs.control import Progress, Stopped
from ccl.methods import METHODS
from ccl.methods.parts.batch import Examples
from ccl.settings.config import RunConfig
from ccl.settings.experiment import CPU, Experiment
from ccl.store.restore import final_state, restore
from ccl.training import devices
from ccl.training.evaluation import score

ENTRIES_EACH, MOST_CONTESTS = 3, 10
BUFFER_BUDGETS, COMPUTE_BUDGETS = (20, 50, 100, 200, 500), (2, 4, 8, 12)
LR_FACTORS = (0.1, 0.3, 1.0, 3.0)
PROTOCOL = {"dataset": "fashion", "scenario": "class", "backbone": "mlp", "split": "validation", "device": "cpu"}
# A budget counts the training steps, so methods that do most of their work between tasks are left out.
OFFERED = ("sgd", "oewc", "si", "lwf", "agem", "gem", "er", "er-ace", "der", "derpp", "icarl", "dgr", "cls-er", "ccl")


@dataclass(frozen=True)
class Scores:
    validation: float
    test: float
    command: str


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
        leader.check(config_of(choice := _within_budget(choice, contest)))
    with room.changing() as record:
        if not contest or (contest := record.contests[-1]).closed:
            raise UserError("No contest is taking entries.")
        own = [entry for entry in contest.entries if entry.seat == seat]
        if len(own) >= ENTRIES_EACH:
            raise UserError(f"You have had your {ENTRIES_EACH} tries.")
        if any(entry.waiting for entry in own):
            raise UserError("Your last try is still in training.")
        # Equal settings give an equal result, so they are trained once.
        alike = (entry for entry in contest.entries if entry.choice == choice and not entry.failed)
        contest.entries.append(next(alike, Entry(seat=seat, choice=choice)).model_copy(update={"seat": seat}))
    advance(leader, room)


def reveal(room: Room) -> None:
    with room.changing() as record:
        record.contests[-1].closed = True


def ranking(contest: Contest) -> list[Entry]:
    """Each player's best entry by validation, best first. Among equals the earlier one is listed first."""
    best: dict[int, Entry] = {}
    for entry in sorted(contest.entries, key=lambda entry: -(entry.validation or 0)):
        if entry.validation is not None:
            best.setdefault(entry.seat, entry)
    return list(best.values())


def advance(leader: Workspace, room: Room) -> None:
    """Queue the next entries, also after a restart. Only a few at a time, so that other jobs get their turns."""
    with suppress(UserError, OSError):  # the leader is at a limit; their board and the phones ask again each second
        for choice in _waiting(room)[: leader.workers]:
            if not leader.wants(key := f"contest {room.code} {choice}"):
                leader.submit(key, partial(_train, leader, room, choice))


def stores_images(method: str) -> bool:
    return bool(METHODS[method].buffer_use)


def config_of(choice: Choice) -> RunConfig:
    asked = {"method": choice.method, "buffer_size": choice.buffer_size, **PROTOCOL}
    rate = round(RunConfig(**asked).params["lr"] * choice.lr_factor, 8)
    return RunConfig(**asked, lr=rate, flops_per_task=choice.compute * _flops_of_an_sgd_epoch())


def attempt(leader: Workspace, choice: Choice, progress: Progress) -> Scores:
    """It takes seconds, so it leaves no run. The test images score the very network that validation did."""
    experiment = Experiment(config := config_of(choice))
    exam = Experiment(config.model_copy(update={"split": "test"}), experiment.dataset).scenario
    with leader.trial(experiment, progress) as run, devices.using(CPU, threads=1):
        method = restore(run, final_state(run))
        sets = [Examples.of(exam.test_set(task), task, method.second_view, CPU) for task in range(config.tasks)]
        test = score(method, method.predictor, exam, sets)["pooled_accuracy"] or 0
        return Scores(headline(run.metrics) or 0, test, config.command())


@cache
def _flops_of_an_sgd_epoch() -> int:
    """A backward pass counts as two forward ones."""
    data = Experiment(RunConfig(method="sgd", **PROTOCOL)).scenario.summary
    return 3 * flops_per_image(PROTOCOL["backbone"], data.image_shape) * data.task_sizes[0]


def _within_budget(choice: Choice, contest: Contest) -> Choice:
    if choice.method not in OFFERED or choice.lr_factor not in LR_FACTORS:
        raise UserError("That method or learning rate is not on offer.")
    if not 0 <= choice.buffer_size <= contest.buffer_budget:
        raise UserError(f"You may store from 0 to {contest.buffer_budget} images.")
    if not 1 <= choice.compute <= contest.compute_budget:
        raise UserError(f"You may spend from 1 to {contest.compute_budget} in compute.")
    return choice if stores_images(choice.method) else choice.model_copy(update={"buffer_size": 0})


def _waiting(room: Room) -> list[Choice]:
    entries = contest.entries if (contest := current(room)) else []
    return list(dict.fromkeys(entry.choice for entry in entries if entry.waiting))


def _train(leader: Workspace, room: Room, choice: Choice, progress: Progress) -> None:
    if choice not in _waiting(room):
        return
    outcome: dict[str, Any]
    try:
        outcome = vars(attempt(leader, choice, progress))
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

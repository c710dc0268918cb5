"""What a recording keeps in place of its weights, for the views that would have asked them."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from app.watch import images
from ccl.inspection import insides
from ccl.inspection.snapshot import snapshot
from ccl.methods.ccl import CCL
from ccl.settings.config import RunConfig
from ccl.store.run import Run
from ccl.teaching import exhibits
from ccl.vision.corruptions import CORRUPTIONS, SEVERITIES

DAMAGES = [("", 0), *((name, severity) for name in CORRUPTIONS for severity in (0, *SEVERITIES))]
_ANSWERS = TypeAdapter(dict[str, images.Answers])


class Extra(NamedTuple):
    file: str
    save: Callable[[Run, Path], None]
    suits: Callable[[RunConfig], bool] = lambda config: True


def _save_answers(run: Run, folder: Path) -> None:
    with images.inference():
        learner = snapshot(run, None)
        assert learner
        found = {f"{name} {severity}": images.answers_of(learner, name, severity) for name, severity in DAMAGES}
    (folder / ANSWERS.file).write_bytes(_ANSWERS.dump_json(found))


def answers(run: Run, corruption: str, severity: int) -> images.Answers:
    """What the recording's networks answered after the last task."""
    return _read(run)[f"{corruption} {severity}"]


@cache
def _read(run: Run) -> dict[str, images.Answers]:
    return _ANSWERS.validate_json((run.path / ANSWERS.file).read_bytes())


BUFFER = Extra("exhibit-1.npz", exhibits.save, lambda config: config.buffer_size > 0)
INSIDES = Extra(insides.FILE, insides.save, lambda config: issubclass(config.method_type, CCL))
ANSWERS = Extra("answers.json", _save_answers)
EXTRAS = (BUFFER, INSIDES, ANSWERS)

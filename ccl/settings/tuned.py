"""The values that `ccl tune` found. They belong to the images, whatever those are called and wherever they lie."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from ccl.data import catalog, uploads
from ccl.data.dataset import Dataset
from ccl.data.source import Source
from ccl.errors import UserError
from ccl.methods import METHODS
from ccl.paths import home, write_whole
from ccl.settings.fields import Settings

# Values that were tuned under one of these are of no use under another.
BINDING = ("scenario", "preset", "backbone", "frozen")
BINDING_PARAMS = ("optimiser", "momentum")


class Trial(BaseModel):
    params: dict[str, int | float]
    accuracy: float | None  # on the validation split; None if training diverged


class Tuning(BaseModel):
    format: Literal[1] = 1
    method: str
    buffer_size: int
    seeds: int
    trials: list[Trial]  # the first has the preset's values
    settings: dict[str, Any]  # of the first trial, for the record

    @property
    def best(self) -> Trial:
        return best_of(self.trials)

    @property
    def effort(self) -> tuple[int, int]:
        return len(self.trials), self.seeds


def best_of(trials: Sequence[Trial]) -> Trial:
    """The first of the highest, so that a value moves only for a gain."""
    return max(trials, key=lambda trial: -1 if trial.accuracy is None else trial.accuracy)


def save(tuning: Tuning, settings: Settings) -> Path:
    path = _folder(settings) / f"{_stem(settings, _images(settings))}-{settings.buffer_size}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, tuning.model_dump_json(indent=1).encode())
    return path


def find(settings: Settings, data: Dataset) -> Tuning | None:
    """What was tuned for this method and these images, at the nearest buffer size."""
    found = map(load, sorted(_folder(settings).glob(f"{_stem(settings, data)}-*.json")))
    return min(found, key=lambda tuning: abs(tuning.buffer_size - settings.buffer_size), default=None)


def load(path: Path) -> Tuning:
    try:
        return Tuning.model_validate_json(path.read_bytes())
    except ValidationError:
        raise UserError(
            f"The tuned values in {path} are damaged or from a later version. Delete the file, or set tuned=false."
        ) from None


def values(wish: Any, settings: Settings, source: Source) -> Mapping[str, int | float]:
    """The parameters for a run. `wish` is its `tuned` keyword: unless that says no, own images get what there is."""
    answer = str(wish).lower()
    if answer not in ("none", "true", "false"):
        raise UserError(f"tuned cannot be '{wish}'. Give true or false.")
    if answer == "false" or (answer == "none" and source.name in catalog.SOURCES):
        return {}
    tuning = find(settings, _images(settings) if source.name in catalog.SOURCES else source.load())
    if answer == "true" and not tuning:
        title = METHODS[settings.method].title
        raise UserError(f"{title} has not been tuned on these images, with this scenario and network. Run `ccl tune`.")
    return tuning.best.params if tuning else {}


def in_use(settings: Settings) -> Tuning | None:
    """The tuning that a run has its values from."""
    tuning = find(settings, _images(settings))
    return tuning if tuning and tuning.best.params.items() <= settings.params.items() else None


def notes(runs: Sequence[Settings]) -> list[str]:
    """For runs on own images that are to be compared: whose values were tuned on them, and whether that is fair."""
    own = {(run.dataset, run.method): run for run in reversed(runs) if run.dataset not in catalog.SOURCES}
    tunable = [run for run in reversed(own.values()) if METHODS[run.method].parameters_type.search_axes()]
    found = [(METHODS[run.method].title, in_use(run)) for run in tunable]
    with_, without = (", ".join(dict.fromkeys(t for t, f in found if bool(f) is has)) for has in (True, False))
    if with_ and without:
        return [f"Values were tuned on these images for {with_}, but not for {without}, so a comparison is unfair."]
    if len({tuning.effort for _, tuning in found if tuning}) > 1:
        return [f"{with_} were tuned with different numbers of trials or seeds, so a comparison is unfair."]
    return [f"The values for {with_} were tuned on these images."] if with_ else []


def _images(settings: Settings) -> Dataset:
    return catalog.load(settings.dataset, settings.reading, settings.tint_strength)


def _folder(settings: Settings) -> Path:
    """An upload's values lie beside it, so that they are its owner's alone and go when it does."""
    upload = uploads.location(settings.dataset)
    return upload.parent / ".tuned" if upload else home() / "tuned"


def _stem(settings: Settings, data: Dataset) -> str:
    case = [*(getattr(settings, key, None) for key in BINDING), *map(settings.params.get, BINDING_PARAMS)]
    return f"{settings.method}-{hashlib.sha256(json.dumps([data.fingerprint, case]).encode()).hexdigest()[:16]}"

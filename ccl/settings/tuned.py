"""The values that `ccl tune` found. They belong to the images, whatever those are called and wherever they lie."""

import hashlib
import json
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from ccl import migration
from ccl.data import catalog, uploads
from ccl.data.dataset import Dataset
from ccl.data.source import Source
from ccl.errors import UserError
from ccl.methods import METHODS
from ccl.paths import home, write_whole
from ccl.settings.fields import Settings, as_text, with_role

# Values that were tuned under one of these are of no use under another. They are part of a file's name.
BINDING = ("scenario", "preset", "backbone", "frozen")
BINDING_PARAMS = ("optimiser", "momentum")
# Values that were tuned under other conditions, such as fewer epochs, serve only where there are no better ones.
CONDITIONS = tuple(key for key in with_role("condition") if key not in ("dataset", "split", "test_per_class"))


class Trial(BaseModel):
    params: dict[str, int | float]
    accuracy: float | None  # the headline metric, on the validation split; None if training diverged


class Tuning(BaseModel):
    format: Literal[2] = 2
    method: str
    buffer_size: int
    seeds: int
    trials: list[Trial]  # the first has the preset's values
    settings: dict[str, Any]  # of the first trial, for the record
    held: dict[str, Any] = {}  # the parameters that the user gave, and that were not searched

    @property
    def best(self) -> Trial:
        return best_of(self.trials)

    @property
    def values(self) -> dict[str, int | float]:
        """The best trial's, with the held ones that it could have searched: the others suit only those."""
        names = (name for axis in METHODS[self.method].parameters_type.search_axes() for name in axis)
        first = self.settings.get("params", {})
        return {name: first[name] for name in names if first.get(name) is not None} | self.best.params

    @property
    def is_search(self) -> bool:
        """With every parameter held there is one trial, and nothing was tuned."""
        return len(self.trials) > 1

    @property
    def effort(self) -> tuple[int, int]:
        return len(self.trials), self.seeds

    def unlike(self, settings: Settings) -> list[str]:
        """The conditions of this tuning that a run does not share."""
        now = settings.model_dump(mode="json")
        return [key for key in CONDITIONS if self.settings.get(key, now[key]) != now[key]]


def best_of(trials: Sequence[Trial]) -> Trial:
    """The first of the highest, so that a value moves only for a gain."""
    return max(trials, key=lambda trial: -1 if trial.accuracy is None else trial.accuracy)


def save(tuning: Tuning, settings: Settings) -> Path:
    """It replaces only a tuning under the same conditions that held the same parameters."""
    stem = f"{_stem(settings, _images(settings))}-{settings.buffer_size}"
    case = [sorted(tuning.held.items()), [as_text(getattr(settings, key)) for key in CONDITIONS]]
    path = _folder(settings) / f"{stem}-{_digest(case)}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, tuning.model_dump_json(indent=1).encode())
    for other in set(path.parent.glob(f"{stem}*.json")) - {path}:
        with suppress(UserError):
            earlier = load(other)
            if (earlier.held, earlier.buffer_size, earlier.unlike(settings)) == (tuning.held, tuning.buffer_size, []):
                other.unlink()
    return path


def find(settings: Settings, data: Dataset, asked: Collection[str] = ()) -> list[Tuning]:
    """What was tuned for this method and these images, the most fitting first.

    That is one which held just what the run asks for, or else the freest, at the nearest buffer size and
    under the most similar conditions.
    """

    def misfit(tuning: Tuning) -> tuple[int, ...]:
        agrees = all(key in asked and settings.params.get(key) == value for key, value in tuning.held.items())
        distance = abs(tuning.buffer_size - settings.buffer_size), len(tuning.unlike(settings))
        return not agrees, len(tuning.held) * (-1 if agrees else 1), *distance

    found = map(load, sorted(_folder(settings).glob(f"{_stem(settings, data)}-*.json")))
    return sorted((tuning for tuning in found if tuning.is_search), key=misfit)


def load(path: Path) -> Tuning:
    try:
        return Tuning.model_validate(migration.tuning(json.loads(path.read_bytes())))
    except (ValueError, KeyError, TypeError, AttributeError):
        raise UserError(
            f"The tuned values in {path} are damaged or from a later version. Delete the file, or set tuned=false."
        ) from None


def values(wish: Any, settings: Settings, source: Source, asked: Collection[str]) -> Mapping[str, int | float]:
    """The parameters for a run. `wish` is its `tuned` keyword: unless that says no, own images get what there is."""
    answer = str(wish).lower()
    if answer not in ("none", "true", "false"):
        raise UserError(f"tuned cannot be '{wish}'. Give true or false.")
    if answer == "false" or (answer == "none" and source.name in catalog.SOURCES):
        return {}
    found = find(settings, _images(settings) if source.name in catalog.SOURCES else source.load(), asked)
    if answer == "true" and not found:
        title = METHODS[settings.method].title
        untuned = f"{title} has not been tuned on these images, with this scenario and network."
        raise UserError(f"{untuned} {' '.join(passed_over([settings])) or 'Run `ccl tune`.'}")
    return found[0].values if found else {}


def in_use(settings: Settings) -> Tuning | None:
    """The tuning that a run has its values from."""
    found = find(settings, _images(settings), settings.params)
    return next((tuning for tuning in found if tuning.values.items() <= settings.params.items()), None)


def notes(runs: Sequence[Settings]) -> list[str]:
    """For runs on own images that are to be compared: whose values were tuned on them, and whether that is fair."""
    own = {run.model_dump_json(exclude={"seed", "order_seed"}): run for run in runs}.values()
    own_tunable = [
        run for run in own if run.dataset not in catalog.SOURCES and METHODS[run.method].parameters_type.search_axes()
    ]
    found = [(METHODS[run.method].title, in_use(run)) for run in own_tunable]
    tuned = list(dict.fromkeys(title for title, tuning in found if tuning))
    untuned = dict.fromkeys(f"some runs of {t}" if t in tuned else t for t, tuning in found if not tuning)
    with_, without, said = ", ".join(tuned), ", ".join(untuned), passed_over(own_tunable)
    if with_ and without:
        said.append(f"Values were tuned on these images for {with_}, but not for {without}, so a comparison is unfair.")
    elif len({tuning.effort for _, tuning in found if tuning}) > 1:
        said.append(f"{with_} were tuned with different numbers of trials or seeds, so a comparison is unfair.")
    elif with_:
        said.append(f"The values for {with_} were tuned on these images.")
    return said


def passed_over(runs: Sequence[Settings]) -> list[str]:
    """Why values that were tuned on a run's dataset do not apply to it, and how to have them back."""
    titles: dict[str, list[str]] = {}
    for run in runs:
        changes = min(_changes_since_tuning(run), key=len, default=None)
        if changes is not None and not find(run, _images(run)):
            reason = "the images have changed since. Run `ccl tune` again"
            if changes:
                reason = f"they were tuned with {', '.join(changes)}. Give those settings, or run `ccl tune` again"
            titles.setdefault(reason, []).append(METHODS[run.method].title)
    return [
        f"The values tuned for {', '.join(dict.fromkeys(methods))} on this dataset are not used: {reason}."
        for reason, methods in titles.items()
    ]


def _changes_since_tuning(run: Settings) -> list[list[str]]:
    """For each tuning of this method on a dataset of this name, its settings that the run does not share."""
    found, now = [], run.model_dump(mode="json") | run.params
    for path in _folder(run).glob(f"{run.method}-*.json"):
        with suppress(UserError):  # a damaged file stops only the runs that it is for
            if (tuning := load(path)).is_search and tuning.method == run.method:
                then = tuning.settings | tuning.settings.get("params", {})
                keys = [key for key in (*BINDING, *BINDING_PARAMS, "image_size", *with_role("reading")) if key in then]
                changes = [f"{key}={as_text(then[key])}" for key in keys if then[key] != now.get(key)]
                found += [changes] if then.get("dataset") == run.dataset else []
    return found


def _images(settings: Settings) -> Dataset:
    return catalog.load(settings.dataset, settings.reading, settings.tint_strength)


def methods_on_upload(name: str) -> list[str]:
    """The titles of the methods that have values beside this upload."""
    upload = uploads.location(name)
    methods = (
        {re.sub(r"-[0-9a-f]{16}-.*", "", path.name) for path in upload.parent.glob(".tuned/*.json")} if upload else ()
    )
    return sorted(METHODS[method].title if method in METHODS else method for method in methods)


def _folder(settings: Settings) -> Path:
    """An upload's values lie beside it, so that they are its owner's alone and go when it does."""
    upload = uploads.location(settings.dataset)
    return upload.parent / ".tuned" if upload else home() / "tuned"


def _stem(settings: Settings, data: Dataset) -> str:
    case = [*(getattr(settings, key, None) for key in BINDING), *map(settings.params.get, BINDING_PARAMS)]
    return f"{settings.method}-{_digest([data.fingerprint, case])}"


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]

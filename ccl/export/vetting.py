"""Checking a run that came from elsewhere, so that whatever reads the store may trust it like its own."""

import json
import re
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any

from pydantic import Field, FiniteFloat, TypeAdapter

from ccl import migration
from ccl.analysis.calibration import BINS
from ccl.analysis.history import History
from ccl.events import Event, Measure, Name, Score
from ccl.methods import METHODS
from ccl.methods.registry import NAME
from ccl.settings.config import RunConfig
from ccl.settings.fields import marked
from ccl.store.manifest import Manifest

NETWORK_NAME = re.compile(r"[A-Za-z_]\w{0,99}", re.ASCII)

_EVENTS: TypeAdapter[list[Event]] = TypeAdapter(list[Annotated[Event, Field(discriminator="event")]])
_PARAMS: TypeAdapter[dict[str, Any]] = TypeAdapter(
    dict[Annotated[str, Field(pattern=r"^\w{1,100}$")], bool | int | FiniteFloat | Name | None]
)


def require(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(what)


def vet_manifest(stored: Any) -> Manifest:
    about = Manifest.model_validate_json(json.dumps(migration.manifest(stored)), strict=True)
    about.model_dump_json()  # fails on text that is not Unicode
    config = RunConfig.stored(about.config)
    require(NAME.fullmatch(config.method), "its method's name is malformed")
    if config.method in METHODS.built_in:
        params = METHODS[config.method].parameters_type.model_validate(config.params).model_dump()
    else:  # a plug-in may be missing here, or have changed
        params = _PARAMS.validate_python(config.params)
    parsed = config.model_dump(mode="json") | {"params": {key: params[key] for key in config.params}}
    is_whole = about.config.keys() >= set(marked("filled", True)) and all(
        parsed[key] == about.config[key] for key in about.config
    )
    require(is_whole, "its settings are incomplete")
    created = datetime.fromisoformat(about.created)
    require(created.tzinfo and 2000 < created.year < 3000, "its date is out of range")
    require(all(text.isalnum() for text in (about.fingerprint, about.key, about.protocol)), "a digest is malformed")
    require(config.tasks == len(about.tasks) == len(about.task_names) == len(about.task_ends), "its tasks disagree")
    labels = range(len(about.classes))
    require(all(task and all(label in labels for label in task) for task in about.tasks), "a task has no such class")
    ends = [end for end in about.task_ends if end is not None]
    require(
        about.steps and ends == sorted(set(ends)) and 0 < ends[0] <= ends[-1] < 10**12, "its steps are not in order"
    )
    require(about.predictor in about.networks, "its predicting network is missing")
    require(all(map(NETWORK_NAME.fullmatch, about.networks)), "a network's name is malformed")
    require((about.weights is not None) == config.pretrained, "its record of the backbone's weights is malformed")
    require(about.stream_bytes > 0, "it has no data")
    return about


def vet_events(stored: Sequence[Any], about: Manifest) -> list[Event]:
    """The events of a finished run, with the known fields alone."""
    tasks, scenario = len(about.tasks), about.config["scenario"]
    measures: dict[Measure, bool] = {
        "accuracy": True,
        "task_il": scenario in ("class", "task"),
        "task_probabilities": scenario == "class",
    }
    events = _EVENTS.validate_python(stored)
    for event in events:
        require(event["task"] < tasks and event["step"] <= about.steps, "an event lies outside the run")
        scores: list[Score] = [event] if event["event"] == "probe" or event["event"] == "evaluation" else []
        if event["event"] == "task":
            require(set(event["networks"]) == set(about.networks), "a result lacks a network")
            scores += event["networks"].values()
        elif event["event"] == "untrained":
            require(len(event["accuracy"]) == tasks, "a result has the wrong length")
        elif event["event"] == "start" or event["event"] == "environment":
            texts = (value for key, value in event["environment"].items() if key != "threads")
            require(all(isinstance(text, str) for text in texts), "its environment is malformed")
        for score in scores:
            if (bins := score.get("reliability")) is not None:
                is_sound = all(len(sums) == 3 and max(sums) <= 1.001 * sums[0] for sums in bins)
                require(is_sound and len(bins) == BINS and any(map(any, bins)), "its calibration is malformed")
            for measure, defined in measures.items():
                values = score[measure]
                fits = values is not None and len(values) == event["task"] + 1 if defined else values is None
                require(fits, "a result has the wrong length")

    ends = {task: result["step"] for task, result in History.of(events, tasks).results.items()}
    require([ends.get(task) for task in range(tasks)] == about.task_ends, "results are missing")
    return events

"""Checking a run that came from elsewhere, so that whatever reads the store may trust it like its own."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from ccl.analysis.history import Event, History
from ccl.settings.config import RunConfig, method_named
from ccl.store.run import Manifest

Percent = Annotated[float, Field(ge=0, le=100.001)]
Share = Annotated[float, Field(ge=0, le=1.001)]
Count = Annotated[int, Field(ge=0, le=10**24)]
Positive = Annotated[int, Field(gt=0, le=10**24)]
Name = Annotated[str, Field(max_length=300)]

NETWORK_NAME_LETTERS = set("abcdefghijklmnopqrstuvwxyz_")


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)


class _Score(_Strict):
    accuracy: list[Percent]
    task_il: list[Percent] | None
    task_probabilities: list[Share] | None
    pooled_accuracy: Percent


class _Event(_Strict):
    step: Count
    task: Count
    seconds: Annotated[float, Field(ge=0, le=1e9)]


class _Environment(_Event):
    event: Literal["start", "environment"]
    environment: dict[Name, Name | Count]


class _Untrained(_Event):
    event: Literal["untrained"]
    accuracy: list[Percent | None]


class _Loss(_Event):
    event: Literal["loss"]
    losses: dict[Name, float]


class _Probe(_Event, _Score):
    event: Literal["probe"]


class _Task(_Event):
    event: Literal["task"]
    networks: dict[Name, _Score]
    next_accuracy: Percent | None
    flops: Positive
    single_pass_flops: Count
    parameters: Positive
    stored_bytes: Count


_EVENTS: TypeAdapter[list[Any]] = TypeAdapter(
    list[Annotated[_Environment | _Untrained | _Loss | _Probe | _Task, Field(discriminator="event")]]
)


def require(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(what)


def vet_manifest(stored: Any) -> Manifest:
    about = Manifest.model_validate(stored, strict=True)
    about.model_dump_json()  # fails on text that is not Unicode
    config = RunConfig.stored(about.config)
    params = method_named(config.method).parameters_type.model_validate(config.params).model_dump()
    require(config.model_dump(mode="json") | {"params": params} == about.config, "its settings are incomplete")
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
    require(all(name and set(name) <= NETWORK_NAME_LETTERS for name in about.networks), "a network's name is malformed")
    require(about.stream_bytes > 0, "it has no data")
    return about


def vet_events(stored: Sequence[Any], about: Manifest) -> list[Event]:
    """The events of a finished run, with the known fields alone."""
    tasks, scenario = len(about.tasks), about.config["scenario"]
    optional = {"task_il": scenario in ("class", "task"), "task_probabilities": scenario == "class"}
    events = _EVENTS.validate_python(stored)
    for event in events:
        require(event.task < tasks and event.step <= about.steps, "an event lies outside the run")
        scores: list[_Score] = [event] if isinstance(event, _Probe) else []
        if isinstance(event, _Task):
            require(set(event.networks) == set(about.networks), "a result lacks a network")
            scores += event.networks.values()
        elif isinstance(event, _Untrained):
            require(len(event.accuracy) == tasks, "a result has the wrong length")
        elif isinstance(event, _Environment):
            texts = (value for key, value in event.environment.items() if key != "threads")
            require(all(isinstance(text, str) for text in texts), "its environment is malformed")
        for score in scores:
            for measure, defined in {"accuracy": True, **optional}.items():
                values = getattr(score, measure)
                fits = values is not None and len(values) == event.task + 1 if defined else values is None
                require(fits, "a result has the wrong length")

    checked = [event.model_dump() for event in events]
    results = History.of(checked, tasks).results
    require([results.get(task, {}).get("step") for task in range(tasks)] == about.task_ends, "results are missing")
    return checked

"""Checking a run that came from elsewhere, so that whatever reads the store may trust it like its own."""

import json
import math
import re
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any

from pydantic import Field, FiniteFloat, TypeAdapter

from ccl import migration
from ccl.analysis.calibration import BINS
from ccl.analysis.history import History
from ccl.data.scenario import DataSummary
from ccl.events import EVENT, Count, Event, Measure, Name, Score
from ccl.methods import METHODS
from ccl.methods.registry import NAME
from ccl.methods.setup import Clock
from ccl.settings.config import RunConfig
from ccl.settings.fields import marked
from ccl.store.manifest import Manifest
from ccl.training.serialization import State

NETWORK_NAME = re.compile(r"[A-Za-z_]\w{0,99}", re.ASCII)
MAX_BUILT_BYTES = 4_000_000_000  # of a buffer or a layer, which are made before a state is loaded into them

_CLOCK, _PROGRESS = TypeAdapter(Clock), TypeAdapter(tuple[Count, Count, FiniteFloat])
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
    for ancestor in about.ancestors:
        is_earlier = ancestor.task_ends == about.task_ends[: len(ancestor.tasks)] and not ancestor.ancestors
        same = all(ancestor.config.get(key) == about.config.get(key) for key in ("method", "backbone", "weights"))
        require(is_earlier and same and ancestor.data and about.data, "it does not go on from the runs that it names")
        vet_manifest(ancestor.model_dump(mode="json"))
    if about.data:
        _vet_data(about.data, about, config)
    return about


def _vet_data(data: DataSummary, about: Manifest, config: RunConfig) -> None:
    outputs, image_bytes = len(data.outputs), math.prod(data.image_shape)
    require(len(data.task_outputs) == len(data.task_sizes) == len(about.tasks), "its tasks disagree")
    require(0 < outputs <= min(len(about.classes), 10_000), "its outputs disagree with its classes")
    require(all(task and max(task) < outputs for task in data.task_outputs), "a task has no such output")
    require(sum(data.task_sizes) * image_bytes == about.stream_bytes, "its sizes disagree")
    # A weight takes 4 bytes, and an MLP has 100 for each pixel. On a frozen backbone, a buffer holds no whole images.
    copies = max(0 if config.head else config.buffer_size, 4 * (100 if config.pretrained else max(outputs, 100)))
    require(copies * image_bytes <= MAX_BUILT_BYTES, "its images are too large")


def vet_state(state: State, after_task: int | None, about: Manifest, history: History) -> None:
    clock = _CLOCK.validate_python(state["clock"])
    require(vars(clock) == state["clock"] and isinstance(state["method"], dict), "a state is malformed")
    stages = _PROGRESS.validate_python([state[key] for key in ("finished_stages", "stage_flops", "seconds")])[0]
    require(0 <= clock.task < len(about.tasks) and 0 <= clock.total_steps <= about.steps, "a state is of no task")
    done = {task for task, end in enumerate(about.task_ends) if end and end <= clock.total_steps}
    require(done <= history.results.keys() and stages == len(done), "results are missing")
    if after_task is not None:
        is_in_place = type(after_task) is int and after_task == clock.task
        require(is_in_place and clock.total_steps == about.task_ends[after_task], "a state is of another task")


def vet_events(stored: Sequence[Any], about: Manifest, is_finished: bool) -> list[Event]:
    """The events, with the known fields alone."""
    tasks, scenario = len(about.tasks), about.config["scenario"]
    measures: dict[Measure, bool] = {
        "accuracy": True,
        "task_il": scenario in ("class", "task"),
        "task_probabilities": scenario == "class",
    }
    events = list(map(EVENT.validate_python, stored))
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
                is_blank = measure == "task_probabilities" and values is None and about.ancestors  # old images are gone
                require(fits or is_blank, "a result has the wrong length")

    ends = {task: result["step"] for task, result in History.of(events, tasks).results.items()}
    last = tasks if is_finished else max(ends, default=-1)
    due = {task: end for task, end in enumerate(about.task_ends) if end and task <= last}
    require(ends == due, "results are missing")
    return events

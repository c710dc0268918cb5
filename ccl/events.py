"""What a run reports as it trains. Each field is checked whenever an event is read from a file."""

from typing import Annotated, Literal, NotRequired

from pydantic import Field, TypeAdapter, with_config
from typing_extensions import TypedDict  # pydantic takes the standard one only from Python 3.12

from ccl.mechanisms import STRICT, Report

Percent = Annotated[float, Field(ge=0, le=100.001)]
Share = Annotated[float, Field(ge=0, le=1.001)]
Count = Annotated[int, Field(ge=0, le=10**24)]
Name = Annotated[str, Field(max_length=300)]
Measure = Literal["accuracy", "task_il", "task_probabilities"]


@with_config(STRICT)
class Score(TypedDict):
    """One network's results, with an entry for each task scored. What a scenario leaves undefined is None."""

    accuracy: list[Percent | None]  # None for a task whose test images are gone
    task_il: list[Percent | None] | None  # the same logits, restricted to the true task's outputs
    task_probabilities: list[Share] | None
    pooled_accuracy: Percent | None  # over all the images, whatever their task
    # At the end of the run: for each bin of confidence, its images, their summed confidence and the right answers.
    reliability: NotRequired[list[list[Annotated[float, Field(ge=0, le=1e12)]]]]


@with_config(STRICT)
class Position(TypedDict):
    step: Count
    task: Count
    seconds: Annotated[float, Field(ge=0, le=1e9)]


class Environment(Position):
    """Every start or resumption opens with "start". "environment" says what has changed since."""

    event: Literal["start", "environment"]
    environment: dict[Name, Name | Count]


class Untrained(Position):
    event: Literal["untrained"]
    accuracy: list[Percent | None]


class Loss(Position):
    event: Literal["loss"]
    losses: dict[Name, float]


class Probe(Position, Score):
    """The predicting network on a fixed sample of the test images, within a task."""

    event: Literal["probe"]


class Evaluation(Position, Score):
    """The same after every `eval_every` steps, on `eval_images` test images. Unlike probes, these enter metrics."""

    event: Literal["evaluation"]


class Result(Position):
    """Every network on all test images, at the end of a task."""

    event: Literal["task"]
    networks: dict[Name, Score]
    next_accuracy: Percent | None
    flops: Count
    single_pass_flops: Count
    parameters: Count
    stored_bytes: Count
    memory_bytes: NotRequired[Count]  # all the tensors that the method holds: weights, anchors, optimiser and buffer


class Mechanism(Position):
    event: Literal["mechanism"]
    report: Annotated[Report, Field(discriminator="kind")]


Event = Environment | Untrained | Loss | Probe | Evaluation | Result | Mechanism
EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="event")])

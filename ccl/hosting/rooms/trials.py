"""Training one entry of a contest. It takes seconds and is never resumed, so it leaves no run in the store."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from statistics import fmean

import torch

from ccl.hosting.rooms.record import Choice
from ccl.methods import METHODS
from ccl.methods.parts.batch import Examples
from ccl.settings.config import RunConfig
from ccl.settings.experiment import Experiment
from ccl.training import devices
from ccl.training.evaluation import score
from ccl.training.loop import Trainer

CPU = torch.device("cpu")
PROTOCOL = {"dataset": "fashion", "scenario": "class", "backbone": "mlp", "split": "validation", "device": "cpu"}
# A budget counts the training steps, so methods that do most of their work between tasks are left out.
OFFERED = ("sgd", "oewc", "si", "lwf", "agem", "gem", "er", "er-ace", "der", "derpp", "icarl", "dgr", "cls-er", "ccl")


@dataclass(frozen=True)
class Scores:
    validation: float
    test: float
    command: str


def stores_images(method: str) -> bool:
    return bool(METHODS[method].buffer_use)


def config_of(choice: Choice) -> RunConfig:
    asked = {"method": choice.method, "buffer_size": choice.buffer_size, **PROTOCOL}
    rate = round(RunConfig(**asked).params["lr"] * choice.lr_factor, 8)
    return RunConfig(**asked, lr=rate, flops_per_task=choice.compute * _flops_of_an_sgd_epoch())


def attempt(choice: Choice, between_steps: Callable[[float, float], None]) -> Scores:
    """The test images score the very network that the validation images did."""
    with devices.using(CPU, threads=1):
        config = config_of(choice)
        trainer = _trainer(config)
        method, steps = trainer.method, sum(stage.steps for stage in trainer.stages)
        for event in trainer.run():
            between_steps(method.clock.total_steps, steps)
            if event and event["event"] == "task":
                validation = fmean(event["networks"][method.predictor]["accuracy"])
        exam = Experiment(config.model_copy(update={"split": "test"})).scenario
        sets = [Examples.of(exam.test_set(task), task, method.second_view, CPU) for task in range(config.tasks)]
        return Scores(validation, fmean(score(method, method.predictor, exam, sets)["accuracy"]), config.command())


@cache
def _flops_of_an_sgd_epoch() -> int:
    return next(_trainer(RunConfig(method="sgd", epochs=1, **PROTOCOL)).results())["flops"]


def _trainer(config: RunConfig) -> Trainer:
    scenario = Experiment(config).scenario
    return Trainer(Experiment(config).method(CPU), scenario, watched=False)

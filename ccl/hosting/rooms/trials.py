"""Training one entry of a contest. It takes seconds and is never resumed, so it leaves no run in the store."""

from dataclasses import dataclass
from functools import cache

from ccl.analysis.summary import headline
from ccl.hosting.limits import flops_per_image
from ccl.hosting.rooms.record import Choice
from ccl.hosting.workspace import Workspace
from ccl.jobs.control import Progress
from ccl.methods import METHODS
from ccl.methods.parts.batch import Examples
from ccl.settings.config import RunConfig
from ccl.settings.experiment import CPU, Experiment
from ccl.store.restore import final_state, restore
from ccl.training import devices
from ccl.training.evaluation import score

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


def attempt(leader: Workspace, choice: Choice, progress: Progress) -> Scores:
    """The test images score the very network that the validation images did."""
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

"""The host's limits, and what a run costs against them."""

import io
from functools import lru_cache

import torch
from pydantic import PositiveFloat, PositiveInt, ValidationError
from pydantic_settings import BaseSettings

from ccl.data.scenario import MAX_STEPS
from ccl.errors import UserError
from ccl.jobs.estimate import extra_work, hook_seconds, missing_features
from ccl.methods.params import declared
from ccl.networks import catalog
from ccl.networks.backbones import BACKBONES, ImageShape
from ccl.networks.network import Network
from ccl.networks.transfer import HIDDEN_UNITS
from ccl.networks.weights import Weights
from ccl.settings.config import RunConfig
from ccl.settings.experiment import Experiment, remembered
from ccl.training import devices, serialization
from ccl.training.costs import counting_flops

# Costs are counted, not timed: timing a huge run would itself be the harm, and would vary with the load.
NOMINAL_FLOPS_PER_SECOND = {"cpu": 2.5e10, "mps": 5e11, "cuda": 5e12}
NOMINAL_STEP_SECONDS = 0.001
REHEARSED_STEPS = 10
EVENT_BYTES = 2000  # for each task scored, in each evaluation
SMALL_FILES_BYTES = 200_000
CEILINGS = {"tasks": 20, "batch_size": 512, "buffer_size": 5000, "image_size": 64, "threads": 1}
PARAMETER_CEILINGS = {"columns": 2000, "chosen": 8, "length": 10}  # their cost is not in the count
MAX_TIMES_DEFAULT = 8  # for a method's whole-number parameters, such as samples and probe epochs


class Limits(BaseSettings, env_prefix="CCL_", env_ignore_empty=True):
    """Each is set by an environment variable: CCL_ and its name in capitals."""

    run_seconds: PositiveFloat = 120
    visitor_jobs: PositiveInt = 20
    queue_jobs: PositiveInt = 200
    upload_mb: PositiveInt = 50
    visitor_disk_mb: PositiveFloat = 500
    disk_mb: PositiveFloat = 10_000
    abandon_seconds: PositiveFloat = 180
    keep_hours: PositiveFloat = 180 * 24  # a term, with its exams
    backbones: str = "resnet18"  # with commas: those that visitors may use, besides the small ones of the course

    @staticmethod
    def from_environment() -> "Limits":
        try:
            limits = Limits()
        except ValidationError as error:
            problem = error.errors()[0]
            name = f"CCL_{str(problem['loc'][0]).upper()}"
            raise UserError(f"{name} cannot be '{problem['input']}'. Give a plain number above 0.") from None
        try:
            limits.offered_backbones()
        except UserError as error:
            raise UserError(f"CCL_BACKBONES cannot be '{limits.backbones}'. {error}") from None
        return limits

    def offered_backbones(self) -> list[str]:
        """Visitors download nothing, so a pretrained one counts only once the host has fetched it."""
        names = dict.fromkeys([*catalog.SMALL, *self.backbones.replace(",", " ").split()])
        named = [name for name in names if name != "none"]
        return [name for name in named if not catalog.is_pretrained(name) or Weights(name).is_ready()]

    def check_cost(self, seconds: float) -> None:
        if seconds > self.run_seconds:
            raise UserError(
                f"This would take about {seconds:,.0f} s, and this server's limit on a job's cost is "
                f"{self.run_seconds:,.0f} s. Use fewer epochs or images, or a smaller network."
            )


def check_sizes(config: RunConfig) -> None:
    if config.compile:
        raise UserError("Compiling takes more time than this server gives a job. Leave compile off.")
    about = declared(config.method_type.parameters_type)
    ceilings = CEILINGS | {
        name: MAX_TIMES_DEFAULT * (p.default or 1) for name, p in about.items() if p.type == "integer"
    }
    ceilings |= PARAMETER_CEILINGS | ({"image_size": catalog.LARGEST_SIDE} if config.pretrained else {})
    for name, value in config.flat().items():
        if name in ceilings and (value or 0) > ceilings[name]:
            raise UserError(f"{name} is {value:,}, and this server's limit for it is {ceilings[name]:,}.")


def training_seconds(experiment: Experiment) -> float:
    """A generous count: two networks, each trained on the new and the replayed images of every step."""
    features = inference_seconds(experiment, missing_features(experiment))  # those that are kept cost nothing
    return features + _count_seconds(experiment)


@remembered
def _count_seconds(experiment: Experiment) -> float:
    config, scenario = experiment.config, experiment.scenario
    budgeted = experiment
    if config.flops_per_task:  # finding its steps takes a rehearsal, so it is counted as the most that it could buy
        least = _flops(experiment, from_pixels=False) * config.batch_size
        steps = min(REHEARSED_STEPS + int(config.flops_per_task / least / 3), MAX_STEPS // config.tasks)
        budget = {"flops_per_task": None, "steps_per_task": steps}
        budgeted = Experiment(config.model_copy(update=budget), experiment.dataset)
    plans = budgeted.plans[-1:] if config.parent else budgeted.plans  # its parent has trained the others
    trained = sum(plan.steps * (plan.batch_size + config.params.get("replay_batch_size", 0)) for plan in plans)
    passes = 2 * 3 * trained + len(plans) * len(scenario.test)
    if config.eval_every:
        passes += sum(plan.steps for plan in plans) // config.eval_every * min(config.eval_images, len(scenario.test))
    if config.method_type.family == "structure":  # these grow with every task
        passes *= max(config.tasks // 2, 1)
    work = extra_work(experiment)
    passes += round(work.images + 2 * 3 * work.gradients)  # a single image takes twice its share of a batch
    calls = sum(plan.steps for plan in plans) + work.gradients + work.updates / 4
    rest = work.flops / NOMINAL_FLOPS_PER_SECOND["cpu"] + hook_seconds(experiment)
    return inference_seconds(experiment, passes, from_pixels=False) + NOMINAL_STEP_SECONDS * calls + rest


@remembered
def disk_bytes(experiment: Experiment) -> int:
    """The most that a run's folder holds: a state for each task, and one more while the latest is replaced."""
    config, method, plans = experiment.config, experiment.method(), experiment.plans
    torch.save(serialization.state_of(method), first := io.BytesIO())
    # A method may leave the weights of later tasks out of its first state.
    state = max(first.tell(), sum(weight.nbytes for weight in method.parameters() if weight.requires_grad))
    evaluations = len(plans) + (sum(plan.steps for plan in plans) // config.eval_every if config.eval_every else 0)
    return round(1.05 * state) * (len(plans) + 1) + evaluations * config.tasks * EVENT_BYTES + SMALL_FILES_BYTES


def feature_bytes(experiment: Experiment) -> int:
    """What a frozen backbone adds to the kept features. A database's pages may be only half full."""
    transfer = experiment.config.transfer
    return missing_features(experiment) * transfer.about.features * 4 * 2 if transfer else 0


def inference_seconds(experiment: Experiment, images: int, from_pixels: bool = True) -> float:
    """Unless `from_pixels` is set, a frozen backbone's features are at hand."""
    device = devices.pick(experiment.config.device, backbone=experiment.config.backbone)
    return images * _flops(experiment, from_pixels) / NOMINAL_FLOPS_PER_SECOND[device.type]


def _flops(experiment: Experiment, from_pixels: bool) -> float:
    if (transfer := experiment.config.transfer) is None:
        return flops_per_image(experiment.config.backbone, experiment.dataset.train.images.shape[1:])
    head = 2 * HIDDEN_UNITS * (transfer.about.features + HIDDEN_UNITS)
    return head + (transfer.flops if from_pixels or not transfer.gives_features else 0)


@lru_cache(maxsize=32)
def flops_per_image(backbone: str, shape: ImageShape) -> int:
    network = Network(BACKBONES[backbone](shape), outputs=10).eval()
    with torch.no_grad(), counting_flops(network) as tally:
        network(torch.zeros(1, shape[2], *shape[:2]))
    return tally.flops

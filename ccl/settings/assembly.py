"""Building the data and the learner that a configuration describes."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

import torch

from ccl.data import catalog, scenario, subsets
from ccl.data.blurry import Blur
from ccl.data.dataset import Dataset
from ccl.data.scenario import Scenario
from ccl.errors import UserError
from ccl.methods.base import Method
from ccl.methods.params import Params
from ccl.methods.plugins import explaining_faults
from ccl.methods.setup import Setup
from ccl.randomness import stream
from ccl.settings.config import RunConfig, method_named
from ccl.training import devices
from ccl.training.budget import steps_within
from ccl.training.schedule import Stage, plan
from ccl.vision.augment import Augmentation

MAX_EVALUATIONS = 20_000  # each is a line of the event file, which every page reads whole
_rehearsed: dict[Hashable, tuple[int, ...]] = {}


def dataset_of(config: RunConfig) -> Dataset:
    return catalog.load(config.dataset, config.reading, config.tint_strength)


def fetch_weights(config: RunConfig, progress: Callable[[int, int], None] | None = None) -> None:
    """Only for a user who has just asked to train this. Opening, resuming or importing a run never downloads."""
    if config.transfer:
        config.transfer.weights.fetch(progress)


def scenario_of(config: RunConfig, dataset: Dataset) -> Scenario:
    if config.split == "validation":
        dataset = subsets.for_validation(dataset)
    dataset = subsets.with_fewer_tests(dataset, config.test_per_class)
    if config.class_order == "natural":
        order = list(range(len(dataset.classes)))
    elif config.class_order == "shuffled":
        order = stream(config.seed_of_order, "class order").permutation(len(dataset.classes)).tolist()
    else:
        order = list(config.class_order)
    rows = subsets.training_rows(dataset, config.train_per_class, config.imbalance)
    dataset = subsets.with_label_noise(dataset, rows, config.label_noise, config.seed)
    sizes = list(map(int, config.task_classes.split(","))) if config.task_classes else None
    blur = Blur(config.disjoint_share, config.blurry_share)
    tasks = scenario.build(dataset, config.scenario, config.tasks, order, config.seed_of_order, rows, sizes, blur)
    return replace(tasks, eval_every=config.eval_every, eval_images=config.eval_images)


def setup_of(config: RunConfig, tasks: Scenario, device: torch.device, **rules: Any) -> Setup:
    """`rules` are fields of `Setup` that a stored run began with."""
    setup = Setup(
        scenario=config.scenario,
        image_shape=tasks.train.images.shape[1:],
        outputs=len(tasks.outputs),
        task_outputs=tasks.task_outputs,
        task_sizes=tuple(len(task.train_rows) for task in tasks.tasks),
        backbone=config.backbone,
        transfer=config.transfer,
        epochs=config.epochs,
        batch_size=config.batch_size,
        buffer_size=config.buffer_size,
        augmentation=Augmentation(config.crop, config.flip, strong=config.augment == "strong"),
        seed=config.seed,
        device=device,
        bf16=devices.uses_bf16(config.precision, config.backbone, device),
    )
    if config.has_budget and "budget" not in rules:
        rules["budget"] = _budget(config, tasks, setup)
    return replace(setup, **rules)


def _budget(config: RunConfig, tasks: Scenario, setup: Setup) -> tuple[int, ...]:
    method, params = method_named(config.method), params_of(config)
    if config.steps_per_task:
        return tuple(config.steps_per_task * len(stage.tasks) for stage in plan(method, params, setup))
    key = (method, params.model_dump_json(), config.flops_per_task, setup)
    if key not in _rehearsed:
        with explaining_faults():
            _rehearsed[key] = tuple(steps_within(config.flops_per_task or 0, method, params, setup, tasks))
    return _rehearsed[key]


def params_of(config: RunConfig) -> Params:
    return method_named(config.method).parameters_type(**config.params)


def method_of(config: RunConfig, tasks: Scenario, device: torch.device, **rules: Any) -> Method:
    setup = setup_of(config, tasks, device, **rules)
    with explaining_faults():
        return method_named(config.method).build(params_of(config), setup)


def stages_of(config: RunConfig, tasks: Scenario) -> list[Stage]:
    stages = plan(method_named(config.method), params_of(config), setup_of(config, tasks, torch.device("cpu")))
    steps = sum(stage.steps for stage in stages)
    if config.eval_every and not 1 <= steps // config.eval_every <= MAX_EVALUATIONS:
        raise UserError(
            f"eval_every={config.eval_every} gives {steps // config.eval_every:,} evaluations in this run's "
            f"{steps:,} steps. Choose it to give from 1 to {MAX_EVALUATIONS:,}."
        )
    return stages

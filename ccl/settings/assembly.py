"""Building the data and the learner that a configuration describes."""

from dataclasses import replace
from typing import Any

import torch

from ccl.data import catalog, scenario, subsets
from ccl.data.dataset import Dataset
from ccl.data.scenario import Scenario
from ccl.methods.base import Method
from ccl.methods.params import Params
from ccl.methods.plugins import explaining_faults
from ccl.methods.setup import Setup
from ccl.randomness import stream
from ccl.settings.config import RunConfig, method_named
from ccl.training import devices
from ccl.training.schedule import Stage, plan
from ccl.vision.augment import Augmentation


def dataset_of(config: RunConfig) -> Dataset:
    return catalog.load(config.dataset, config.reading, config.tint_strength)


def scenario_of(config: RunConfig, dataset: Dataset) -> Scenario:
    if config.split == "validation":
        dataset = subsets.for_validation(dataset)
    if config.class_order == "natural":
        order = list(range(len(dataset.classes)))
    elif config.class_order == "shuffled":
        order = stream(config.seed, "class order").permutation(len(dataset.classes)).tolist()
    else:
        order = list(config.class_order)
    rows = subsets.training_rows(dataset, config.train_per_class)
    return scenario.build(dataset, config.scenario, config.tasks, order, config.seed, rows)


def setup_of(config: RunConfig, tasks: Scenario, device: torch.device) -> Setup:
    return Setup(
        scenario=config.scenario,
        image_shape=tasks.train.images.shape[1:],
        outputs=len(tasks.outputs),
        task_outputs=tasks.task_outputs,
        task_sizes=tuple(len(task.train_rows) for task in tasks.tasks),
        backbone=config.backbone,
        epochs=config.epochs,
        batch_size=config.batch_size,
        buffer_size=config.buffer_size,
        augmentation=Augmentation(config.crop, config.flip),
        seed=config.seed,
        device=device,
        bf16=devices.uses_bf16(config.precision, config.backbone, device),
    )


def params_of(config: RunConfig) -> Params:
    return method_named(config.method).parameters_type(**config.params)


def method_of(config: RunConfig, tasks: Scenario, device: torch.device, **rules: Any) -> Method:
    """`rules` are fields of `Setup` that a stored run began with."""
    with explaining_faults():
        return method_named(config.method).build(params_of(config), replace(setup_of(config, tasks, device), **rules))


def stages_of(config: RunConfig, tasks: Scenario) -> list[Stage]:
    return plan(method_named(config.method), params_of(config), setup_of(config, tasks, torch.device("cpu")))

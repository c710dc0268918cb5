"""A run's settings together with its images and tasks, from which its method and its steps follow."""

import hashlib
import itertools
import threading
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

import torch
from cachetools import LRUCache, cached

from ccl.data import catalog, scenario, subsets
from ccl.data.blurry import Blur
from ccl.data.dataset import Dataset
from ccl.data.scenario import DataSummary, Scenario
from ccl.errors import UserError
from ccl.methods import METHODS
from ccl.methods.base import Method
from ccl.methods.fingerprint import Revision
from ccl.methods.params import Params
from ccl.methods.plugins import explaining_faults
from ccl.methods.setup import Setup
from ccl.networks import int8
from ccl.randomness import stream
from ccl.settings.config import RunConfig
from ccl.settings.resolve import method_named
from ccl.training import devices
from ccl.training.budget import steps_within
from ccl.training.schedule import TaskPlan, plan_tasks
from ccl.training.serialization import State
from ccl.vision.augment import Augmentation
from ccl.vision.shape import filter_version

Answer = TypeVar("Answer")

CPU = torch.device("cpu")
MAX_EVALUATIONS = 20_000  # each is a line of the event file, which every page reads whole


class Experiment:
    """The images are read when it is made, and all else when it is first asked for.

    `budget` is the steps that a stored run was granted, so that they need not be worked out again.
    """

    def __init__(self, config: RunConfig, dataset: Dataset | None = None, budget: tuple[int, ...] = ()) -> None:
        self.config, self._budget = config, budget
        self.dataset = dataset or self._load()

    def _load(self) -> Dataset:
        return catalog.load(self.config.dataset, self.config.reading, self.config.tint_strength)

    @property
    def fingerprint(self) -> str:
        """That of the images, and of their groups where those decide which are held out for validation."""
        dataset, groups = self.dataset, self.dataset.train.groups
        if groups is None or self.config.split == "test" or dataset.validation:
            return dataset.fingerprint
        return hashlib.sha256(dataset.fingerprint.encode() + groups.tobytes()).hexdigest()[:16]

    @property
    def summary(self) -> DataSummary:
        return self.scenario.summary

    @cached_property
    def scenario(self) -> Scenario:
        config, dataset = self.config, self.dataset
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

    @cached_property
    def revision(self) -> int:
        own_filter = Revision(0, shape_filter=filter_version(self.config.params.get("shape_filter")))
        return METHODS.revision(method_named(self.config.method)) + int(own_filter)

    @cached_property
    def plans(self) -> list[TaskPlan]:
        config = self.config
        plans = plan_tasks(method_named(config.method), params_of(config), self.setup())
        steps = sum(plan.steps for plan in plans)
        if config.eval_every and not 1 <= steps // config.eval_every <= MAX_EVALUATIONS:
            raise UserError(
                f"eval_every={config.eval_every} gives {steps // config.eval_every:,} evaluations in this run's "
                f"{steps:,} steps. Choose it to give from 1 to {MAX_EVALUATIONS:,}."
            )
        return plans

    @property
    def task_ends(self) -> list[int | None]:
        """The step at which each task is scored."""
        steps = itertools.accumulate(plan.steps for plan in self.plans)
        ends = dict(zip((plan.task for plan in self.plans), steps, strict=True))
        return [ends.get(task) for task in range(len(self.scenario.tasks))]

    def setup(self, device: torch.device = CPU) -> Setup:
        budget = self._budget or (_budget(self) if self.config.has_budget else ())
        return setup_of(self.config, self.summary, device, budget)

    def method(self, device: torch.device = CPU) -> Method:
        """The method before its first step."""
        return create_method(self.config, self.setup(device))

    def state_to_resume(self, saved: State | None) -> State | None:
        """What training takes up, given the newest whole state in the run's directory."""
        return saved


def remembered(compute: Callable[[Experiment], Answer]) -> Callable[[Experiment], Answer]:
    """Keeps a small answer that follows from the settings, the method's code and the images alone."""

    def key(experiment: Experiment) -> Hashable:
        return experiment.config.model_dump_json(), experiment.revision, experiment.fingerprint

    return cached(LRUCache(256), key, threading.Lock())(compute)


@remembered
def _budget(experiment: Experiment) -> tuple[int, ...]:
    config, tasks = experiment.config, experiment.scenario
    method, params, setup = method_named(config.method), params_of(config), setup_of(config, tasks.summary, CPU)
    if config.steps_per_task:
        return tuple(config.steps_per_task * len(plan.tasks) for plan in plan_tasks(method, params, setup))
    with explaining_faults():
        return tuple(steps_within(config.flops_per_task or 0, method, params, setup, tasks))


def setup_of(config: RunConfig, data: DataSummary, device: torch.device, budget: tuple[int, ...] = ()) -> Setup:
    return Setup(
        scenario=config.scenario,
        image_shape=data.image_shape,
        outputs=len(data.outputs),
        task_outputs=data.task_outputs,
        task_sizes=data.task_sizes,
        backbone=config.backbone,
        transfer=config.transfer,
        epochs=config.epochs,
        batch_size=config.batch_size,
        buffer_size=config.buffer_size,
        augmentation=Augmentation(config.crop, config.flip, strong=config.augment == "strong"),
        seed=config.seed,
        device=device,
        bf16=devices.uses_bf16(config.precision, config.backbone, device),
        int8=_uses_int8(config, device),
        budget=budget,
    )


def _uses_int8(config: RunConfig, device: torch.device) -> bool:
    is_frozen_transformer = config.head and config.transfer and config.transfer.about.patch
    return config.precision == "int8" and bool(is_frozen_transformer) and int8.is_available(device)


def params_of(config: RunConfig) -> Params:
    return method_named(config.method).parameters_type(**config.params)


def create_method(config: RunConfig, setup: Setup) -> Method:
    with explaining_faults():
        return method_named(config.method).build(params_of(config), setup)


def fetch_weights(config: RunConfig, progress: Callable[[int, int], None] | None = None) -> None:
    """Only for a user who has just asked to train this. Opening, resuming or importing a run never downloads."""
    if config.transfer:
        config.transfer.weights.fetch(progress)

"""How many steps a run takes, on which images, and at what share of the learning rate."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch

from ccl.errors import UserError
from ccl.methods.base import Method
from ccl.methods.params import Params, Schedule
from ccl.methods.parts.batch import Batch, Examples
from ccl.methods.setup import Phase, Setup
from ccl.randomness import stream

CUTS, CUT_FACTOR = (0.5, 0.75), 0.1  # where in a task the "steps" schedule lowers the rate, and to what


@dataclass(frozen=True)
class Stage:
    """A stretch of training that ends in an evaluation: one task or, for a method that pools them, all."""

    tasks: range
    phases: tuple[Phase, ...]
    batch_sizes: tuple[int, ...]  # of one epoch

    @property
    def task(self) -> int:
        return self.tasks[-1]

    @property
    def epochs(self) -> int:
        return sum(phase.epochs for phase in self.phases)

    @property
    def batch_size(self) -> int:
        return self.batch_sizes[0]

    @property
    def steps_per_epoch(self) -> int:
        return len(self.batch_sizes)

    @property
    def steps(self) -> int:
        return self.epochs * self.steps_per_epoch

    def phase_starts(self) -> list[tuple[int, Phase]]:
        starts = itertools.accumulate((phase.epochs * self.steps_per_epoch for phase in self.phases), initial=0)
        return list(zip(starts, self.phases, strict=False))

    def samples(self) -> dict[int, int]:
        """A few steps whose cost is counted, each with the number of like steps that it stands for."""
        last_of_size = {size: step for step, size in enumerate(self.batch_sizes)}
        return {
            start + (phase.epochs - 1) * self.steps_per_epoch + step: phase.epochs * self.batch_sizes.count(size)
            for start, phase in self.phase_starts()
            if phase.epochs
            for size, step in last_of_size.items()
        }


def plan(method: type[Method], params: Params, setup: Setup) -> list[Stage]:
    sizes = setup.task_sizes
    groups = [range(len(sizes))] if method.pools_tasks else [range(task, task + 1) for task in range(len(sizes))]
    stages = []
    for tasks in groups:
        size = sum(sizes[task] for task in tasks)
        if method.buffer_use == "merged":
            size += min(setup.buffer_size, sum(sizes[: tasks[0]]))
        stages.append(Stage(tasks, tuple(method.phases(tasks[0], setup.epochs, params)), setup.batch_sizes(size)))
        if not stages[-1].steps:
            raise UserError(f"The phases of {method.title} give task {tasks[0] + 1} no epoch.")
    return stages


def batches(data: Examples, stage: Stage, setup: Setup, first_step: int) -> Iterator[Batch]:
    """The stage's batches from `first_step` on. Order and crops depend on nothing but seed, task and epoch."""
    first_epoch, skipped = divmod(first_step, stage.steps_per_epoch)
    sizes = [*stage.batch_sizes, len(data) - sum(stage.batch_sizes)]
    for epoch in range(first_epoch, stage.epochs):
        rng = stream(setup.seed, "batches", stage.task, epoch)
        order = torch.from_numpy(rng.permutation(len(data))).to(setup.device).split(sizes)
        variants = torch.from_numpy(setup.augmentation.draw(rng, len(data))).to(setup.device).split(sizes)
        for step in range(skipped if epoch == first_epoch else 0, stage.steps_per_epoch):
            yield Batch(data[order[step]], variants[step], setup.augmentation)


def rate_share(schedule: Schedule, progress: float) -> float:
    """The share of the learning rate when `progress`, from 0 to 1, of a task's steps are done."""
    if schedule == "cosine":
        return (1 + math.cos(math.pi * progress)) / 2
    return CUT_FACTOR ** sum(progress >= cut for cut in CUTS) if schedule == "steps" else 1.0

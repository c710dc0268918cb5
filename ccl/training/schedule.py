"""How many steps a run takes, and on which images."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch

from ccl.methods.base import Method
from ccl.methods.params import Params
from ccl.methods.parts.batch import Batch, Examples
from ccl.methods.setup import Setup
from ccl.randomness import stream


@dataclass(frozen=True)
class Stage:
    """A stretch of training that ends in an evaluation: one task or, for a method that pools them, all."""

    tasks: range
    epochs: int
    batch_size: int
    steps_per_epoch: int

    @property
    def task(self) -> int:
        return self.tasks[-1]

    @property
    def steps(self) -> int:
        return self.epochs * self.steps_per_epoch


def plan(method: type[Method], params: Params, setup: Setup) -> list[Stage]:
    sizes = setup.task_sizes
    groups = [range(len(sizes))] if method.pools_tasks else [range(task, task + 1) for task in range(len(sizes))]
    stages = []
    for tasks in groups:
        size = sum(sizes[task] for task in tasks)
        if method.buffer_use == "merged":
            size += min(setup.buffer_size, sum(sizes[: tasks[0]]))
        # An epoch's short last batch is dropped, unless it is the only one.
        batch_size = min(setup.batch_size, size)
        stages.append(Stage(tasks, method.epochs_on(tasks[0], setup.epochs, params), batch_size, size // batch_size))
    return stages


def batches(data: Examples, stage: Stage, setup: Setup, first_step: int) -> Iterator[Batch]:
    """The stage's batches from `first_step` on. Order and crops depend on nothing but seed, task and epoch."""
    first_epoch, skipped = divmod(first_step, stage.steps_per_epoch)
    for epoch in range(first_epoch, stage.epochs):
        rng = stream(setup.seed, "batches", stage.task, epoch)
        order = torch.from_numpy(rng.permutation(len(data))).to(setup.device).split(stage.batch_size)
        variants = torch.from_numpy(setup.augmentation.draw(rng, len(data))).to(setup.device).split(stage.batch_size)
        for step in range(skipped if epoch == first_epoch else 0, stage.steps_per_epoch):
            yield Batch(data[order[step]], variants[step], setup.augmentation)

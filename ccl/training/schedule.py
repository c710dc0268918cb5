"""How many steps a run takes, on which images, and at what share of the learning rate."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import torch

from ccl.data.scenario import MAX_STEPS
from ccl.errors import UserError
from ccl.methods.base import Method
from ccl.methods.params import Params, Schedule
from ccl.methods.parts.batch import Batch, Examples
from ccl.methods.setup import Phase, Setup
from ccl.randomness import stream

CUTS, CUT_FACTOR = (0.5, 0.75), 0.1  # where in a task the "steps" schedule lowers the rate, and to what


@dataclass(frozen=True)
class TaskPlan:
    """The steps up to an evaluation: those of one task or, for a method that pools them, of all."""

    tasks: range
    phase_steps: tuple[tuple[Phase, int], ...]  # each phase, with its steps
    batch_sizes: tuple[int, ...]  # of one epoch

    @property
    def task(self) -> int:
        return self.tasks[-1]

    @property
    def phases(self) -> list[Phase]:
        return [phase for phase, _ in self.phase_steps]

    @property
    def epochs(self) -> int:
        """Those that are begun. A budget may end within the last."""
        return math.ceil(self.steps / self.steps_per_epoch)

    @property
    def batch_size(self) -> int:
        return self.batch_sizes[0]

    @property
    def steps_per_epoch(self) -> int:
        return len(self.batch_sizes)

    @cached_property
    def steps(self) -> int:
        return sum(steps for _, steps in self.phase_steps)

    def phase_starts(self) -> list[tuple[int, Phase]]:
        starts = itertools.accumulate((steps for _, steps in self.phase_steps), initial=0)
        return list(zip(starts, self.phases, strict=False))

    def samples(self) -> dict[int, int]:
        """A few steps whose cost is counted, each with the number of like steps that it stands for."""
        samples, start = dict[int, int](), 0
        for _, steps in self.phase_steps:
            like_steps: dict[int, tuple[int, int]] = {}  # by the size of the batch: the last, and their number
            for step in range(start + max(steps - self.steps_per_epoch, 0), start + steps):
                size = self.batch_sizes[step % self.steps_per_epoch]
                like_steps[size] = step, like_steps.get(size, (0, 0))[1] + (step - start) // self.steps_per_epoch + 1
            samples |= dict(like_steps.values())
            start += steps
        return samples


def plan_tasks(method: type[Method], params: Params, setup: Setup) -> list[TaskPlan]:
    sizes = setup.task_sizes
    groups = [range(len(sizes))] if method.pools_tasks else [range(task, task + 1) for task in range(len(sizes))]
    plans: list[TaskPlan] = []
    for tasks in groups:
        size = sum(sizes[task] for task in tasks)
        if method.buffer_use == "merged":
            size += min(setup.buffer_size, sum(sizes[: tasks[0]]))
        phases, batch_sizes = method.phases(tasks[0], setup.epochs, params), setup.batch_sizes(size)
        if not any(phase.epochs for phase in phases):
            raise UserError(f"The phases of {method.title} give task {tasks[0] + 1} no epoch.")
        lengths = [phase.epochs * len(batch_sizes) for phase in phases]
        lengths = _scaled(lengths, setup.budget[len(plans)]) if setup.budget else lengths
        plans.append(TaskPlan(tasks, tuple(zip(phases, lengths, strict=True)), batch_sizes))
    return plans


def _scaled(lengths: list[int], budget: int) -> list[int]:
    """The phases keep their proportions, and each that has steps keeps at least one."""
    least = sum(map(bool, lengths))
    if not least <= budget <= MAX_STEPS:
        raise UserError(f"The budget gives a task {budget:,} steps, and this method takes {least} to {MAX_STEPS:,}.")
    ends = [(budget - least) * end // sum(lengths) for end in itertools.accumulate(lengths, initial=0)]
    return [end - start + bool(length) for (start, end), length in zip(itertools.pairwise(ends), lengths, strict=True)]


def batches(data: Examples, plan: TaskPlan, setup: Setup, first_step: int) -> Iterator[Batch]:
    """The plan's batches from `first_step` on. Order and crops depend on nothing but seed, task and epoch."""
    first_epoch, skipped = divmod(first_step, plan.steps_per_epoch)
    sizes = [*plan.batch_sizes, len(data) - sum(plan.batch_sizes)]
    for epoch in range(first_epoch, plan.epochs):
        rng = stream(setup.seed, "batches", plan.task, epoch)
        order = torch.from_numpy(rng.permutation(len(data))).to(setup.device).split(sizes)
        variants = torch.from_numpy(setup.augmentation.draw(rng, len(data))).to(setup.device).split(sizes)
        steps = min(plan.steps - epoch * plan.steps_per_epoch, plan.steps_per_epoch)
        for step in range(skipped if epoch == first_epoch else 0, steps):
            yield Batch(data[order[step]], variants[step], setup.augmentation)


def rate_share(schedule: Schedule, progress: float) -> float:
    """The share of the learning rate when `progress`, from 0 to 1, of a task's steps are done."""
    if schedule == "cosine":
        return (1 + math.cos(math.pi * progress)) / 2
    return CUT_FACTOR ** sum(progress >= cut for cut in CUTS) if schedule == "steps" else 1.0

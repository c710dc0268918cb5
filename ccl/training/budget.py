"""How many steps a budget of arithmetic buys, found by rehearsing a few steps of each task."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
import torch

from ccl.data.dataset import Indices
from ccl.data.scenario import Scenario
from ccl.errors import UserError
from ccl.methods.base import Method
from ccl.methods.params import Params
from ccl.methods.parts.batch import Batch
from ccl.methods.setup import Setup
from ccl.training.evaluation import spread_rows
from ccl.training.loop import Trainer
from ccl.training.schedule import Stage, plan

REHEARSAL_RATE = 1e-6  # the cost does not depend on the rate, and a rehearsal must not diverge


class _Rehearsal(Trainer):
    def __init__(self, method: Method, scenario: Scenario) -> None:
        super().__init__(method, scenario, capture=False, watched=False)
        self.dearest: Counter[tuple[int, str]] = Counter()  # the cost of a step, by task and phase

    def _step(self, batch: Batch, stage: Stage, counted: int, rng: np.random.Generator) -> None:
        before, moment = self.stage_flops, (stage.task, self.clock.phase)
        super()._step(batch, stage, counted=1, rng=rng)
        self.dearest[moment] = max(self.dearest[moment], self.stage_flops - before)


def steps_within(flops: float, method: type[Method], params: Params, setup: Setup, scenario: Scenario) -> list[int]:
    """For each stage, the steps that cost at most `flops` a task. Work between the steps is not counted."""
    stages, dearest = plan(method, params, setup), _step_costs(method, params, setup, scenario)
    budget = []
    for stage in stages:
        cost = sum(steps * dearest[stage.task, phase.name] for phase, steps in stage.stretches) / stage.steps
        budget.append(int(flops * len(stage.tasks) / cost) if cost else stage.steps)
        if not budget[-1]:
            raise UserError(f"flops_per_task buys no step of task {stage.task + 1}, where one costs {cost:.2g}.")
    return budget


def _step_costs(method: type[Method], params: Params, setup: Setup, scenario: Scenario) -> Counter[tuple[int, str]]:
    steps = 1 + math.ceil(getattr(params, "replay_batch_size", 1) / setup.batch_size)  # to fill a replayed batch

    def few(rows: Indices, labels: Indices) -> Indices:
        """Whole batches, with every class."""
        by_class = rows[labels[rows].argsort(kind="stable")]
        batches = max(steps, math.ceil(2 * len(set(labels[rows].tolist())) / setup.batch_size))
        return by_class[spread_rows(len(rows), batches * setup.batch_size)]

    labels = scenario.train.labels
    tasks = tuple(replace(t, train_rows=few(t.train_rows, labels), test_rows=t.test_rows[:1]) for t in scenario.tasks)
    sizes = tuple(len(task.train_rows) for task in tasks)
    small = replace(setup, task_sizes=sizes, epochs=1, device=torch.device("cpu"), bf16=False)
    small = replace(small, budget=tuple(steps * len(stage.stretches) for stage in plan(method, params, small)))
    learner = method.build(params.model_copy(update={"lr": REHEARSAL_RATE}), small)
    rehearsal = _Rehearsal(learner, replace(scenario, tasks=tasks, eval_every=None))
    for _ in rehearsal.run():
        pass
    return rehearsal.dearest

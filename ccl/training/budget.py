"""How many steps a budget of arithmetic buys, found by a dry run of a few steps of each task."""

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
from ccl.training.schedule import TaskPlan, plan_tasks

DRY_RUN_LR = 1e-6  # the cost does not depend on the rate, and a dry run must not diverge


class _DryRun(Trainer):
    def __init__(self, method: Method, scenario: Scenario) -> None:
        super().__init__(method, scenario, capture=False, watched=False)
        self.dearest: Counter[tuple[int, str]] = Counter()  # the cost of a step, by task and phase

    def _step(self, batch: Batch, plan: TaskPlan, counted: int, rng: np.random.Generator) -> None:
        before, moment = self.task_flops, (plan.task, self.clock.phase)
        super()._step(batch, plan, counted=1, rng=rng)
        self.dearest[moment] = max(self.dearest[moment], self.task_flops - before)


def steps_within(flops: float, method: type[Method], params: Params, setup: Setup, scenario: Scenario) -> list[int]:
    """For each plan, the steps that cost at most `flops` a task. Work between the steps is not counted."""
    plans, dearest = plan_tasks(method, params, setup), _step_costs(method, params, setup, scenario)
    budget = []
    for plan in plans:
        cost = sum(steps * dearest[plan.task, phase.name] for phase, steps in plan.phase_steps) / plan.steps
        budget.append(int(flops * len(plan.tasks) / cost) if cost else plan.steps)
        if not budget[-1]:
            raise UserError(f"flops_per_task buys no step of task {plan.task + 1}, where one costs {cost:.2g}.")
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
    small = replace(small, budget=tuple(steps * len(plan.phase_steps) for plan in plan_tasks(method, params, small)))
    learner = method.build(params.model_copy(update={"lr": DRY_RUN_LR}), small)
    dry_run = _DryRun(learner, replace(scenario, tasks=tasks, eval_every=None))
    for _ in dry_run.run():
        pass
    return dry_run.dearest

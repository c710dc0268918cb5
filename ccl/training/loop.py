"""The one training loop. It yields events, and knows nothing of where they go."""

import math
from collections.abc import Iterator
from dataclasses import asdict
from functools import cache
from typing import Any

from ccl.data.dataset import Split
from ccl.data.scenario import Scenario
from ccl.errors import UserError
from ccl.methods.base import Losses, Method
from ccl.methods.parts.batch import Batch, Examples
from ccl.randomness import stream
from ccl.training.capture import Stepper
from ccl.training.costs import counting_flops, stored_bytes
from ccl.training.evaluation import evaluating, score, spread_rows
from ccl.training.schedule import Stage, batches, plan

Event = dict[str, Any]

LOSS_POINTS, PROBES = 25, 8  # in each task
PROBE_IMAGES, PROBE_IMAGES_PER_TASK = 400, 80


class Trainer:
    def __init__(self, method: Method, scenario: Scenario, capture: bool = True, watched: bool = True) -> None:
        self.method, self.scenario, self.setup, self.clock = method, scenario, method.setup, method.clock
        self.stages = plan(type(method), method.params, method.setup)
        self.stepper = Stepper(method, capture)
        self.watched = watched
        self.finished_stages = 0
        self.stage_flops = 0
        self.losses: Losses = {}
        self.test_set, self.probe_set = cache(self._test_set), cache(self._probe_set)

    def run(self) -> Iterator[Event | None]:
        """Train to the end. None comes before each step, where the run may pause, be saved or be left."""
        for stage in self.stages[self.finished_stages :]:
            self.clock.task, self.clock.task_length = stage.task, stage.steps
            yield from self._train(stage)

    def glance(self, probe: bool) -> Iterator[Event]:
        """Where training stands between two steps, outside the usual schedule."""
        if self.losses and self.clock.task_steps:
            yield self._loss()
            if probe:
                yield self._probe(self.clock.task)

    def _train(self, stage: Stage) -> Iterator[Event | None]:
        method, clock = self.method, self.clock
        data = Examples.join([self._examples(self.scenario.training_set(task), task) for task in stage.tasks])
        pool = Examples.join([data, method.buffer.contents]) if method.buffer_use == "merged" else data
        # Forgetting is fastest just after a switch, so the probes are densest there.
        probes = {math.ceil(stage.steps * (probe / PROBES) ** 2) for probe in range(1, PROBES + 1)}

        for batch in batches(pool, stage, self.setup, clock.task_steps):
            yield None
            if clock.task_steps == 0:
                yield from self._begin(stage, data)
            self._step(batch, stage)
            if clock.task_steps == stage.steps:
                self._seed("end")
                with counting_flops(method) as tally:
                    method.end_task(data)
                self.stage_flops += tally.flops
            if clock.task_steps == stage.steps or clock.task_steps % math.ceil(stage.steps / LOSS_POINTS) == 0:
                yield self._loss()
            if self.watched and clock.task_steps in probes:
                yield self._probe(stage.task)

        result = self._result(stage, data)
        self.finished_stages, self.stage_flops, clock.task_steps = self.finished_stages + 1, 0, 0
        yield result

    def _begin(self, stage: Stage, data: Examples) -> Iterator[Event]:
        if self.watched:
            yield self._probe(stage.task)
        if not self.clock.total_steps and not self.method.pools_tasks and not self.scenario.nested_tests:
            tasks = range(len(self.scenario.tasks))
            yield self.event("untrained", accuracy=[self._accuracy_ahead(task) for task in tasks])
        self._seed("begin")
        self.stepper.reset()
        with counting_flops(self.method) as tally:
            self.method.begin_task(data)
        self.stage_flops += tally.flops

    def _step(self, batch: Batch, stage: Stage) -> None:
        self._seed("step")
        if self.clock.task_steps + 1 < stage.steps:
            self.losses = self.stepper(batch)
        else:  # the steps of a task cost the same, so the last is counted for all
            with counting_flops(self.method) as tally:
                self.losses = self.method.observe(batch)
            self.stage_flops += tally.flops * stage.steps
        self.clock.task_steps += 1
        self.clock.total_steps += 1

    def _seed(self, purpose: str) -> None:
        self.method.dice.rng = stream(self.setup.seed, purpose, self.clock.task, self.clock.task_steps)

    def _loss(self) -> Event:
        values = {name: term.item() for name, term in self.losses.items()}  # a host sync, so not on every step
        if not all(map(math.isfinite, values.values())):
            raise UserError(
                f"The loss diverged in task {self.clock.task + 1}, by step {self.clock.total_steps}. "
                "Lower the learning rate or the loss weights."
            )
        return self.event("loss", losses=values)

    def _probe(self, task: int) -> Event:
        sets = [self.probe_set(seen) for seen in range(task + 1)]
        return self.event("probe", **asdict(score(self.method, self.method.predictor, self.scenario, sets)))

    def _result(self, stage: Stage, data: Examples) -> Event:
        method, following = self.method, stage.task + 1
        sets = [self.test_set(task) for task in range(following)]
        has_next = following < len(self.scenario.tasks) and not self.scenario.nested_tests
        with evaluating(method), counting_flops(method) as one_image:
            method.predict(Batch(data[:1]), method.predictor, stage.task if self.scenario.task_known else None)
        return self.event(
            "task",
            networks={name: asdict(score(method, name, self.scenario, sets)) for name in method.networks},
            next_accuracy=self._accuracy_ahead(following) if has_next else None,
            flops=self.stage_flops,
            single_pass_flops=3 * one_image.flops * len(data),
            parameters=method.parameters_in_use(),
            stored_bytes=stored_bytes(method),
        )

    def _accuracy_ahead(self, task: int) -> float | None:
        """For forward transfer, which the first task has none of."""
        if task == 0:
            return None
        return score(self.method, self.method.predictor, self.scenario, [self.test_set(task)], task).accuracy[0]

    def _examples(self, split: Split, task: int) -> Examples:
        return Examples.of(split, task, self.method.second_view, self.setup.device)

    def _test_set(self, task: int) -> Examples:
        return self._examples(self.scenario.test_set(task), task)

    def _probe_set(self, task: int) -> Examples:
        tasks = self.scenario.tasks
        wanted = max(PROBE_IMAGES_PER_TASK, PROBE_IMAGES // len(tasks))
        if self.scenario.nested_tests:  # tasks are pooled there, so each keeps its share
            wanted = math.ceil(PROBE_IMAGES * len(tasks[task].test_rows) / len(self.scenario.test))
        return self._examples(self.scenario.test_set(task, spread_rows(len(tasks[task].test_rows), wanted)), task)

    def event(self, kind: str, **fields: Any) -> Event:
        return {"event": kind, "step": self.clock.total_steps, "task": self.clock.task, **fields}

    def state_dict(self) -> dict[str, Any]:
        """Random streams are derived from the position, so they need no saving."""
        position = {"finished_stages": self.finished_stages, "stage_flops": self.stage_flops}
        return {"method": self.method.state_dict(), "clock": asdict(self.clock), **position}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.method.load_state_dict(state["method"])
        vars(self.clock).update(state["clock"])
        self.finished_stages, self.stage_flops = state["finished_stages"], state["stage_flops"]

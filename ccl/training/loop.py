"""The one training loop. It yields events, and knows nothing of where they go."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache

import numpy as np
import torch

from ccl.data.scenario import Scenario
from ccl.errors import Diverged, UserError
from ccl.events import Evaluation, Event, Loss, Position, Probe, Result
from ccl.methods.base import Losses, Method
from ccl.methods.parts.batch import Batch, Examples
from ccl.methods.setup import Phase
from ccl.randomness import step_streams, stream
from ccl.training import serialization
from ccl.training.capture import Stepper
from ccl.training.compiling import Compiler
from ccl.training.costs import FlopCount, counting_flops
from ccl.training.evaluation import evaluating, evaluation_rows, score, seeded, spread_rows
from ccl.training.interrupts import Interruptible
from ccl.training.loading import TaskLoader
from ccl.training.schedule import TaskPlan, batches, plan_tasks, rate_share
from ccl.training.storage import memory_bytes, stored_bytes

LOSS_POINTS, PROBES = 25, 8  # in each task
FEW_PROBES = 2  # where every probed image goes through a pretrained backbone
PROBE_IMAGES, PROBE_IMAGES_PER_TASK = 400, 80


class Trainer:
    def __init__(
        self,
        method: Method,
        scenario: Scenario,
        capture: bool = True,
        watched: bool = True,
        compiled: bool = False,
        check_stop: Callable[[], object] = lambda: None,
    ) -> None:
        """`check_stop` is called during long work between steps, and may raise. The trainer is then of no more use."""
        self.check_stop = check_stop
        self.method, self.scenario, self.setup, self.clock = method, scenario, method.setup, method.clock
        self.plans = plan_tasks(type(method), method.params, method.setup)
        self.stepper, self.compiler = Stepper(method, capture), Compiler(method, compiled)
        self.loader, self.watched = TaskLoader(method, scenario), watched
        self.finished_plans = 0
        self.task_flops = 0
        self.losses: Losses = {}
        self.test_set, self.probe_set = cache(self.loader.test), cache(self._probe_set)
        self.evaluation_set = cache(self._evaluation_set)

    def run(self) -> Iterator[Event | None]:
        """Train to the end. None comes before each step, where the run may pause, be saved or be left."""
        for plan in self.plans[self.finished_plans :]:
            clock = self.clock
            clock.task, clock.task_length, clock.epoch_length = plan.task, plan.steps, plan.steps_per_epoch
            yield from self._train(plan)

    def results(self) -> Iterator[Result]:
        """Train on, and give only the result of each task."""
        return (event for event in self.run() if event and event["event"] == "task")

    def current_events(self, probe: bool) -> Iterator[Event]:
        """Where training stands between two steps, outside the usual schedule."""
        if self.losses and self.clock.task_steps:
            yield self._loss()
            if probe:
                yield self._probe(self.clock.task)
                yield from self._mechanism()

    def _train(self, plan: TaskPlan) -> Iterator[Event | None]:
        method, clock = self.method, self.clock
        data = Examples.join([self.loader.training(task) for task in plan.tasks])
        pool = Examples.join([data, method.buffer.contents]) if method.buffer_use == "merged" else data
        # Forgetting is fastest just after a switch, so the probes are densest there.
        count = FEW_PROBES if self.setup.transfer and not self.setup.reads_features else PROBES
        probes = {math.ceil(plan.steps * (probe / count) ** 2) for probe in range(1, count + 1)}
        phases, samples = plan.phase_starts(), plan.samples()
        rngs = step_streams(self.setup.seed, plan.task, clock.task_steps)

        for batch in batches(pool, plan, self.setup, clock.task_steps):
            yield None
            if clock.task_steps == 0:
                yield from self._begin(plan, data)
            self._begin_phases(phases, data)
            self._step(batch, plan, samples.get(clock.task_steps, 0), next(rngs))
            if clock.task_steps == plan.steps:
                self._begin_phases(phases, data)  # those of no epochs that come last
            if self.watched and clock.task_steps in probes:
                yield from self._mechanism()
            if clock.task_steps == plan.steps:
                with self._acting("end", counted=1), Interruptible(self.check_stop):
                    method.end_task(data)
            if clock.task_steps == plan.steps or clock.task_steps % math.ceil(plan.steps / LOSS_POINTS) == 0:
                yield self._loss()
            if self.watched and clock.task_steps in probes:
                yield self._probe(plan.task)
            if self.scenario.eval_every and clock.total_steps % self.scenario.eval_every == 0:
                yield self._evaluation(plan.task)

        with Interruptible(self.check_stop):
            result = self._result(plan, data)
        self.finished_plans, self.task_flops, clock.task_steps = self.finished_plans + 1, 0, 0
        yield result

    def _begin(self, plan: TaskPlan, data: Examples) -> Iterator[Event]:
        """The first probe comes after `begin_task`, which may build what the task needs."""
        with self._acting("begin", counted=1), Interruptible(self.check_stop):
            self.method.begin_task(data)
        if self.watched:
            yield self._probe(plan.task)
        if not self.clock.total_steps and not self.method.pools_tasks and not self.scenario.nested_tests:
            with Interruptible(self.check_stop):
                accuracy = list(map(self._accuracy_ahead, range(len(self.scenario.tasks))))
            yield {"event": "untrained", **self.position(), "accuracy": accuracy}

    def _begin_phases(self, phases: Sequence[tuple[int, Phase]], data: Examples) -> None:
        for start, phase in phases:
            if start == self.clock.task_steps:
                self.clock.phase = phase.name
                self.stepper.reset()
                with self._acting(f"phase {phase.name}", counted=1), Interruptible(self.check_stop):
                    self.method.begin_phase(phase.name, data)

    def _step(self, batch: Batch, plan: TaskPlan, counted: int, rng: np.random.Generator) -> None:
        if self.method.params.schedule != "constant":
            self._lower_rate(rate_share(self.method.params.schedule, self.clock.task_steps / plan.steps))
        with self._acting("step", counted, rng):
            # A graph has one batch size, and runs none of the hooks that count.
            if counted or len(batch) != plan.batch_size:
                self.losses = self.method.observe(batch)
            else:
                with self.compiler.applied():
                    self.losses = self.stepper(batch)
        if not isinstance(self.losses, dict):
            raise UserError(f"observe() of {self.method.title} must return named losses, as in {{'loss': loss}}.")
        self.clock.task_steps += 1
        self.clock.total_steps += 1

    def _lower_rate(self, share: float) -> None:
        self.method.rate_share.fill_(share)
        if isinstance(optimiser := getattr(self.method, "optimiser", None), torch.optim.Optimizer):
            for group in optimiser.param_groups:
                group["lr"] = share * group.setdefault("initial_lr", group["lr"])

    @contextmanager
    def _acting(self, purpose: str, counted: int, rng: np.random.Generator | None = None) -> Iterator[None]:
        """For the method's own code: gives it this moment's random numbers, and adds its cost `counted` times."""
        self.method.dice.rng = rng or stream(self.setup.seed, purpose, self.clock.task, self.clock.task_steps)
        with (
            seeded(self.method, purpose),
            counting_flops(self.method) if counted else nullcontext(FlopCount()) as count,
        ):
            yield
        self.task_flops += counted * count.flops

    def _loss(self) -> Loss:
        # Reading a tensor waits for the device, so this is not done on every step.
        values = {str(name): float(torch.as_tensor(term).detach().float().mean()) for name, term in self.losses.items()}
        if not all(map(math.isfinite, values.values())):
            raise Diverged(self.clock.task, self.clock.total_steps)
        return {"event": "loss", **self.position(), "losses": values}

    def _probe(self, task: int) -> Probe:
        sets = [self.probe_set(seen) for seen in range(task + 1)]
        return {"event": "probe", **self.position(), **score(self.method, self.method.predictor, self.scenario, sets)}

    def _evaluation(self, task: int) -> Evaluation:
        sets = [self.evaluation_set(seen) for seen in range(task + 1)]
        found = score(self.method, self.method.predictor, self.scenario, sets)
        return {"event": "evaluation", **self.position(), **found}

    def _mechanism(self) -> Iterator[Event]:
        with evaluating(self.method):
            report = self.method.mechanism()
        if report:
            yield {"event": "mechanism", **self.position(), "report": report}

    def _result(self, plan: TaskPlan, data: Examples) -> Result:
        method, following = self.method, plan.task + 1
        sets = [self.test_set(task) for task in range(following)]
        is_last = following == len(self.scenario.tasks)
        has_next = not is_last and not self.scenario.nested_tests
        with evaluating(method), counting_flops(method) as one_image:
            method.predict(Batch(data[:1]), method.predictor, plan.task if self.scenario.task_known else None)
        return {
            "event": "task",
            **self.position(),
            "networks": {name: score(method, name, self.scenario, sets, final=is_last) for name in method.networks},
            "next_accuracy": self._accuracy_ahead(following) if has_next else None,
            "flops": self.task_flops,
            "single_pass_flops": 3 * one_image.flops * len(data),
            "parameters": method.parameters_in_use(),
            "stored_bytes": stored_bytes(method),
            "memory_bytes": memory_bytes(method),
        }

    def _accuracy_ahead(self, task: int) -> float | None:
        """For forward transfer, which the first task has none of."""
        if task == 0:
            return None
        try:
            return score(self.method, self.method.predictor, self.scenario, [self.test_set(task)], task)["accuracy"][0]
        except LookupError:  # a method that grows has nothing to answer a later task with
            return None

    def _evaluation_set(self, task: int) -> Examples:
        return self.loader.test(task, evaluation_rows(self.scenario, task))

    def _probe_set(self, task: int) -> Examples:
        tasks = self.scenario.tasks
        wanted = max(PROBE_IMAGES_PER_TASK, PROBE_IMAGES // len(tasks))
        if self.scenario.nested_tests:  # tasks are pooled there, so each keeps its share
            wanted = math.ceil(PROBE_IMAGES * len(tasks[task].test_rows) / len(self.scenario.test))
        return self.loader.test(task, spread_rows(len(tasks[task].test_rows), wanted))

    def position(self) -> Position:
        """The loop keeps no time, so whoever records an event fills in its seconds."""
        return {"step": self.clock.total_steps, "task": self.clock.task, "seconds": 0.0}

    def state_dict(self) -> serialization.State:
        """Random streams are derived from the position, so they need no saving."""
        return serialization.state_of(self.method) | {
            "finished_stages": self.finished_plans,
            "stage_flops": self.task_flops,
        }

    def load_state_dict(self, state: serialization.State) -> None:
        serialization.load_state(self.method, state)
        self.finished_plans, self.task_flops = state["finished_stages"], state["stage_flops"]

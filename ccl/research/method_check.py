"""What every method must do, tried on a small dataset: learn, keep to its buffer, repeat and resume."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import torch

from ccl.analysis.metrics import mean_of_known
from ccl.data.dataset import Dataset, Split
from ccl.data.scenario import TITLES, Kind
from ccl.errors import UserError
from ccl.events import Event, Result
from ccl.jobs.control import Control
from ccl.jobs.runner import fit
from ccl.jobs.trial import scratch_run
from ccl.methods.base import Method
from ccl.methods.plugins import describe_fault
from ccl.settings.config import RunConfig
from ccl.settings.experiment import Experiment
from ccl.store.restore import final_state, restore
from ccl.store.run import Run
from ccl.training.storage import stored_images

CLASSES, PER_CLASS, SIDE, BATCH, BUFFER = 6, 20, 12, 12, 24
SETTINGS = {"tasks": 3, "batch_size": BATCH, "buffer_size": BUFFER, "crop": 0, "flip": False, "device": "cpu"}
LEARNING_EPOCHS, RESUMING_EPOCHS = 15, 2
LEARNED = 80  # percent, where guessing between a task's two classes gives 50
LOG_BYTES = BUFFER * SIDE * SIDE * 3 // 2  # what a longer run may add, such as a list of its losses


@dataclass(frozen=True)
class CheckResult:
    check: str
    passed: bool
    detail: str


@cache
def patterns() -> Dataset:
    """Each class is a pattern of its own under noise, which any learner can tell apart."""
    rng = np.random.default_rng(0)
    labels = np.arange(CLASSES).repeat(PER_CLASS)
    motifs = 200 * rng.integers(2, size=(CLASSES, SIDE // 3, SIDE // 3, 3)).repeat(3, axis=1).repeat(3, axis=2)
    train, test = (
        Split((motifs[labels] + rng.integers(56, size=(len(labels), SIDE, SIDE, 3))).astype(np.uint8), labels)
        for _ in range(2)
    )
    return Dataset(tuple("abcdef"), train, test)


class MethodCheck:
    def __init__(self, method: type[Method], **settings: Any) -> None:
        self.method, self.settings = method, settings

    def results(self) -> Iterator[CheckResult]:
        checks: dict[str, Callable[[], tuple[bool, str]]] = {
            f"learns in {TITLES[kind]}": partial(self._learns, kind) for kind in self.method.scenarios
        }
        if self.method.buffer_use or self.method.family == "replay":
            checks["keeps to its buffer"] = self._keeps_to_buffer
        for name, check in (checks | {"repeats": self._repeats, "resumes": self._resumes}).items():
            try:
                yield CheckResult(name, *check())
            except Exception as error:  # the author's code can fail in any way
                cause = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
                yield CheckResult(name, False, (describe_fault(error) or cause).rstrip("."))

    def experiment(self, **settings: Any) -> Experiment:
        usual = {"method": self.method.name, "scenario": self.method.scenarios[0], "epochs": RESUMING_EPOCHS}
        return Experiment(RunConfig(**SETTINGS | usual | settings | self.settings), patterns())

    def _learns(self, scenario: Kind) -> tuple[bool, str]:
        with scratch_run(self.experiment(scenario=scenario, epochs=LEARNING_EPOCHS)) as run:
            _train(run, lambda event: event["event"] == "task")
            first, *_ = run.history().results.values()
            accuracy = mean_of_known(first["networks"][run.manifest.predictor]["accuracy"])
        self._finish(scenario=scenario, epochs=1)  # the later tasks must run too
        return accuracy >= LEARNED, f"{accuracy:.0f}% on an easy first task, where {LEARNED}% is asked for"

    def _keeps_to_buffer(self) -> tuple[bool, str]:
        (method, result), (_, with_half) = self._unbroken, self._finish(train_per_class=PER_CLASS // 2)
        stored, images = result["stored_bytes"], stored_images(method)
        # A last batch or a count that lingers in an attribute is no buffer.
        if not stored or (method.buffer_use and stored <= self._finish(buffer_size=BUFFER // 2)[1]["stored_bytes"]):
            generates = result["parameters"] > sum(weight.numel() for weight in method.setup.network().parameters())
            if generates and not method.buffer_use:
                return True, "It stores no data"
            return False, "It is a replay method, but stores nothing in a buffer. Call self.remember(batch) in observe"
        if method.buffer_use and images > BUFFER + BATCH:  # the last batch may linger in an attribute
            return False, f"It keeps {images:,} images with a buffer of {BUFFER}"
        if stored > with_half["stored_bytes"] + LOG_BYTES:
            return False, f"It keeps {stored:,} bytes, and {with_half['stored_bytes']:,} of half as many images"
        return True, f"It keeps {stored:,} bytes, and no more when there are more images"

    def _repeats(self) -> tuple[bool, str]:
        return self._is_as_unbroken(*self._finish(), "A second run")

    def _resumes(self) -> tuple[bool, str]:
        experiment = self.experiment()
        ends = [0, *filter(None, experiment.task_ends)]
        moments = sorted({step for end in ends for step in (end - 1, end, end + 3) if 0 < step < ends[-1]})
        with scratch_run(experiment) as run:
            copies = [_stopped_copy(run, step) for step in moments]
            _train(run)  # what it keeps outside itself now differs from any of those moments
            for copy in copies:
                step = copy.history().step
                is_same, detail = self._is_as_unbroken(*_ending(copy), f"Resumed at step {step}, it")
                if not is_same:
                    return False, f"{detail}. Keep all that it learns in its attributes, not in globals or files"
        return True, f"Resumed at {len(moments)} moments, it ends with the same weights"

    def _is_as_unbroken(self, method: Method, result: Result, subject: str) -> tuple[bool, str]:
        expected, actual = self._unbroken[0].state_dict(), method.state_dict()
        for name in sorted(expected.keys() | actual.keys()):
            first, second = expected.get(name), actual.get(name)
            are_tensors = isinstance(first, torch.Tensor) and isinstance(second, torch.Tensor)
            if not (np.array_equal(first, second, equal_nan=True) if are_tensors else first == second):  # type: ignore[arg-type]
                return False, f"{subject} ends with another '{name}'"
        if result["networks"] != self._unbroken[1]["networks"]:
            return False, f"{subject} ends with another accuracy"
        return True, f"{subject} ends with the same weights"

    @cached_property
    def _unbroken(self) -> tuple[Method, Result]:
        return self._finish()

    def _finish(self, **settings: Any) -> tuple[Method, Result]:
        with scratch_run(self.experiment(**settings)) as run:
            return _ending(run)


def _train(run: Run, until: Callable[[Event], bool] = lambda event: False) -> None:
    control: Control = Control(listener=lambda event: control.stop() if until(event) else None)
    if error := fit(run, control, patterns()).error:
        raise UserError(error)


def _stopped_copy(run: Run, step: int) -> Run:
    _train(run, lambda event: event["step"] >= step)
    return Run(shutil.copytree(run.path, run.path / f"at-{step}", ignore=shutil.ignore_patterns("at-*")))


def _ending(run: Run) -> tuple[Method, Result]:
    _train(run)
    *_, last = run.history().results.values()
    return restore(run, final_state(run)), last

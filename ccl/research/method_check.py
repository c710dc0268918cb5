"""What every method must do, tried on a small dataset: learn, repeat and resume. The built-in ones pass it too."""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from statistics import fmean
from typing import Any

import numpy as np
import torch

from ccl.data.dataset import Dataset, Split
from ccl.data.scenario import TITLES, Kind
from ccl.events import Result
from ccl.methods.base import Method
from ccl.methods.plugins import describe_fault
from ccl.settings.config import RunConfig
from ccl.settings.experiment import Experiment
from ccl.training import devices
from ccl.training.loop import Trainer

CLASSES, PER_CLASS, SIDE = 6, 20, 12
SETTINGS = {"tasks": 3, "batch_size": 12, "buffer_size": 24, "crop": 0, "flip": False, "device": "cpu"}
LEARNING_EPOCHS, RESUMING_EPOCHS = 15, 2
LEARNED = 80  # percent, where guessing between a task's two classes gives 50


@dataclass(frozen=True)
class Finding:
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


class Examination:
    def __init__(self, method: type[Method], **settings: Any) -> None:
        self.method, self.settings = method, settings

    def findings(self) -> Iterator[Finding]:
        with devices.using(torch.device("cpu"), threads=1):
            for scenario in self.method.scenarios:
                yield self.learns(scenario)
            yield _finding("repeats", self._repeats)
            yield _finding("resumes", self._resumes)

    def learns(self, scenario: Kind) -> Finding:
        def attempt() -> tuple[bool, str]:
            trainer = self._trainer(scenario, LEARNING_EPOCHS)
            first = next(trainer.results())
            accuracy = fmean(first["networks"][trainer.method.predictor]["accuracy"])
            _finish(self._trainer(scenario, 1))  # the later tasks must run too
            return accuracy >= LEARNED, f"{accuracy:.0f}% on an easy first task, where {LEARNED}% is asked for"

        return _finding(f"learns in {TITLES[scenario]}", attempt)

    def _repeats(self) -> tuple[bool, str]:
        return self._ends_as_unbroken(self._trainer(watched=True), "A second run")

    def _resumes(self) -> tuple[bool, str]:
        for step, saved in self._unbroken[2].items():
            trainer = self._trainer()
            trainer.load_state_dict(torch.load(io.BytesIO(saved), weights_only=True))
            is_same, detail = self._ends_as_unbroken(trainer, f"Resumed at step {step}, it")
            if not is_same:
                return False, f"{detail}. Keep all that it learns in attributes of the method, not in globals or files"
        return True, f"Resumed at {len(self._unbroken[2])} moments, it ends with the same weights"

    def _ends_as_unbroken(self, trainer: Trainer, subject: str) -> tuple[bool, str]:
        (expected, result, _), ending = self._unbroken, _finish(trainer)
        actual = trainer.method.state_dict()
        for name in sorted(expected.keys() | actual.keys()):
            first, second = expected.get(name), actual.get(name)
            are_tensors = isinstance(first, torch.Tensor) and isinstance(second, torch.Tensor)
            if not (np.array_equal(first, second, equal_nan=True) if are_tensors else first == second):  # type: ignore[arg-type]
                return False, f"{subject} ends with another '{name}'"
        if ending["networks"] != result["networks"]:
            return False, f"{subject} ends with another accuracy"
        return True, f"{subject} ends with the same weights"

    @cached_property
    def _unbroken(self) -> tuple[dict[str, Any], Result, dict[int, bytes]]:
        """A run's last weights and result, and its states at the start, in the middle and at the end of tasks."""
        trainer, saved, results = self._trainer(), {}, []
        for event in trainer.run():
            clock = trainer.clock
            if event and event["event"] == "task":
                results.append(event)
            elif event is None and clock.task_steps in (0, 3, clock.task_length - 1):
                torch.save(trainer.state_dict(), file := io.BytesIO())
                saved[clock.total_steps] = file.getvalue()
        return trainer.method.state_dict(), results[-1], saved

    def _trainer(self, scenario: Kind | None = None, epochs: int = RESUMING_EPOCHS, watched: bool = False) -> Trainer:
        asked = {"method": self.method.name, "scenario": scenario or self.method.scenarios[0], "epochs": epochs}
        config = RunConfig(**SETTINGS | asked | self.settings)
        tasks = Experiment(config, patterns()).scenario
        return Trainer(Experiment(config).method(torch.device("cpu")), tasks, watched=watched)


def _finish(trainer: Trainer) -> Result:
    return list(trainer.results())[-1]


def _finding(check: str, attempt: Callable[[], tuple[bool, str]]) -> Finding:
    try:
        return Finding(check, *attempt())
    except Exception as error:  # the author's code can fail in any way
        return Finding(check, False, describe_fault(error) or f"{type(error).__name__}: {error}")

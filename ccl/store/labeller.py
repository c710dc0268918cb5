"""Labelling new pictures with what a run has learned. The images that it learned from are not needed."""

import threading
import warnings
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ccl.data.dataset import Images, Split
from ccl.data.own.inputs import Picture, Source, as_input, read_inputs
from ccl.errors import UserError, unknown
from ccl.methods.base import Method
from ccl.methods.parts.batch import Examples
from ccl.store.restore import StoredRun, data_summary, final_state, restore
from ccl.training import devices
from ccl.training.evaluation import chunk_size, evaluating, logits_of
from ccl.training.serialization import State

if TYPE_CHECKING:
    import pandas

NAMED = 20  # unreadable pictures, in a warning


class Answer(NamedTuple):
    path: str | None  # None for a picture that was given in memory
    label: str | None
    probability: float | None
    problem: str = ""  # why there is no label


class Labeller:
    """Made once, it answers quickly, from any thread, and stores nothing. `task` counts from 1, and is for Task-IL."""

    def __init__(self, run: StoredRun, state: State, method: Method) -> None:
        """`method` is the run's, restored from `state`."""
        data = data_summary(run, state)
        self.method, self.classes, self.task_names = method, data.outputs, run.manifest.task_names
        self.recipe = data.recipe
        self._turn = threading.Lock()  # `evaluating` sets the modules' mode, and sets it back

    @classmethod
    def of(cls, run: StoredRun) -> Self:
        """With the run's final weights, in fp32 as in an exported network. bf16 would tip close calls by chance."""
        state, device = final_state(run), devices.for_viewing(run.config.device, run.config.backbone)
        return cls(run, state, restore(run, state, device, fp32=True).eval())

    def inputs(self, pictures: Iterable[Picture]) -> Images:
        """Pillow images or arrays of any size, as the uint8 (N, H, W, C) that the networks take."""
        return np.stack([as_input(picture, self.recipe) for picture in pictures])

    def probabilities(self, inputs: Images, network: str | None = None, task: int | None = None) -> NDArray[np.float32]:
        """(N, classes), by the network that predicts unless another is named."""
        method, network, known = self.method, self._network(network), self._task(task)
        split = Split(inputs, np.zeros(len(inputs), np.int64))
        examples = Examples.of(split, known, method.view_for(network), method.setup.device)
        with self._turn, evaluating(method):
            return logits_of(method, network, examples, known).float().softmax(1).cpu().numpy()

    def answers(
        self, sources: Source | Iterable[Source], network: str | None = None, task: int | None = None
    ) -> Iterator[Answer]:
        """One for each picture, readable or not. Only one batch is in memory at a time."""
        self._network(network), self._task(task)  # refused before any file is read
        inputs = read_inputs(sources, self.recipe)
        while batch := list(islice(inputs, max(chunk_size(self.method.setup, from_pixels=True), 1))):
            readable = [one.pixels for one in batch if one.pixels is not None]
            rows = iter(list(self.probabilities(np.stack(readable), network, task)) if readable else [])
            for path, pixels, problem in batch:
                if pixels is None:
                    yield Answer(path, None, None, problem)
                else:
                    row = next(rows)
                    yield Answer(path, self.classes[row.argmax()], round(float(row.max()), 6))

    def frame(
        self, sources: Source | Iterable[Source], network: str | None = None, task: int | None = None
    ) -> "pandas.DataFrame":
        import pandas

        answers = list(self.answers(sources, network, task))
        if failed := [f"{one.path or f'Row {row}'}: {one.problem}" for row, one in enumerate(answers) if one.problem]:
            warnings.warn("\n".join([f"Pictures without a label: {len(failed):,}.", *failed[:NAMED]]), stacklevel=3)
        frame = pandas.DataFrame([answer[:3] for answer in answers], columns=["path", "label", "probability"])
        return frame.astype({"probability": float})

    def _network(self, name: str | None) -> str:
        if name is not None and name not in self.method.networks:
            raise unknown("network", name, self.method.networks)
        return name or self.method.predictor

    def _task(self, task: int | None) -> int:
        if self.method.setup.scenario != "task":
            if task is not None:
                raise UserError("Only a Task-IL run is told the task. Leave it out.")
            return 0
        if task is None or task not in range(1, len(self.task_names) + 1):
            tasks = "; ".join(f"{number} for {name}" for number, name in enumerate(self.task_names, 1))
            raise UserError(f"A Task-IL run must be told the pictures' task, as --task N or task=N: {tasks}.")
        return int(task) - 1

"""A run's networks at one moment, loaded to be questioned. Nothing here can change the run."""

import threading
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from ccl.analysis.metrics import mean_of_known
from ccl.data.dataset import Images, Split
from ccl.data.scenario import Scenario
from ccl.errors import UserError
from ccl.methods.parts.batch import Examples
from ccl.store import checkpoints
from ccl.store.labeller import Labeller
from ccl.store.restore import experiment_of, restore
from ccl.store.run import Run
from ccl.training import devices, loading
from ccl.training.evaluation import evaluating, logits_of, score, spread_rows
from ccl.training.serialization import State
from ccl.vision.corruptions import corrupt


class Snapshot:
    def __init__(self, run: Run, state: State) -> None:
        config = run.config
        self.run = run
        self.device = devices.for_viewing(config.device, config.backbone)
        self.method = restore(run, state, self.device).eval()
        self.labeller = Labeller(run, state, self.method)
        self.outputs = self.labeller.classes
        self.step: int = state["clock"]["total_steps"]
        self.task: int = state["clock"]["task"]

    @cached_property
    def scenario(self) -> Scenario:
        """Only what is scored on the run's own images needs them."""
        return experiment_of(self.run).scenario

    @property
    def not_scored(self) -> tuple[int, ...]:
        """The tasks so far, from 1, that came from an earlier run whose test images are gone."""
        tasks = self.scenario.tasks[: self.task + 1] if self.run.config.parent else ()
        return tuple(number for number, task in enumerate(tasks, 1) if not len(task.test_rows))

    def test_sets(self, images: int | None = None) -> list[Split]:
        """The test images of each task begun so far: all of them, or about `images` together."""
        sizes = [len(task.test_rows) for task in self.scenario.tasks[: self.task + 1]]
        if not any(sizes):
            raise UserError("The test images of these tasks are gone, so there is nothing to score on.")
        share = 1 if images is None else images / sum(sizes)
        return [
            self.scenario.test_set(task, spread_rows(size, max(round(size * share), 1)))
            for task, size in enumerate(sizes)
        ]

    def examples(self, split: Split, task: int, network: str, from_pixels: bool = False) -> Examples:
        """A frozen backbone's features are looked up, unless `from_pixels` sends the images through it."""
        view = self.method.view_for(network)
        if from_pixels:
            return Examples.of(split, task, view, self.device)
        return loading.examples(self.method.setup, split, task, view)

    @property
    def features_are_fixed(self) -> bool:
        """Whether only heads learn, so that the features are the same after every task."""
        transfer = self.method.setup.transfer
        learns = any(weight.requires_grad for weight in self.method.parameters())
        return not learns or (transfer is not None and transfer.use == "linear")

    def logits(self, images: Images, task: int, network: str) -> Tensor:
        """`task` counts only in Task-IL."""
        examples = self.examples(Split(images, np.zeros(len(images), np.int64)), task, network)
        with evaluating(self.method):
            return logits_of(self.method, network, examples, task).cpu()

    def probabilities(self, images: Images, task: int, network: str) -> NDArray[np.float32]:
        return self.logits(images, task, network).softmax(1).numpy()

    def accuracy(self, test_sets: list[Split], network: str) -> float:
        """The mean over the tasks that have test images, as in the run's own average accuracy."""
        examples = [self.examples(split, task, network) for task, split in enumerate(test_sets)]
        scores = score(self.method, network, self.scenario, examples)["accuracy"]
        return mean_of_known(scores)

    def stored(self) -> tuple[Images, NDArray[np.int64]]:
        """The buffer's images, and the task that each came from."""
        contents = self.method.buffer.contents
        return contents.images.cpu().numpy(), contents.tasks.cpu().numpy()


def corrupted(test_sets: list[Split], corruption: str, severity: int) -> list[Split]:
    """The same damage for every run, so that methods are compared on equal images."""
    return [
        replace(split, images=corrupt(split.images, corruption, severity, seed=task))
        for task, split in enumerate(test_sets)
    ]


def snapshot(run: Run, after_task: int | None = None) -> Snapshot | None:
    """The state after a task or, without one, the latest. None while there is no such state."""
    for path in run.checkpoints.newest_first() if after_task is None else [run.checkpoints.after(after_task)]:
        try:
            with _loading(run):  # those who ask together get one copy
                return _load(run, path.name, (path.stat().st_mtime_ns, run.config.dataset))
        except FileNotFoundError:  # the running checkpoint goes when a task ends
            continue
    return None


def network_name(run: Run, network: str) -> str:
    """What a row of results calls it."""
    return (
        f"{run.id}, {run.config.network_title(network).lower().replace('rgb', 'RGB')}"
        if run.manifest.networks[1:]
        else run.id
    )


def saved_tasks(run: Run) -> tuple[int, ...]:
    return tuple(task for task in range(len(run.manifest.tasks)) if run.checkpoints.after(task).exists())


def final_snapshot(run: Run) -> Snapshot:
    final = snapshot(run, len(run.manifest.tasks) - 1)
    if final is None:
        raise UserError(f"Run {run.id} has no final weights: it is {run.status}. `ccl resume {run.id}` finishes it.")
    return final


@lru_cache(maxsize=64)
def _loading(run: Run) -> threading.Lock:
    return threading.Lock()


@lru_cache(maxsize=8)
def _load(run: Run, name: str, version: object) -> Snapshot:
    return Snapshot(run, checkpoints.load(run.path / name))

"""Which cue a run's networks lean on: the accuracy that is left without shape, texture or colour."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ccl.data.dataset import Images, Split
from ccl.data.scenario import Scenario
from ccl.errors import UserError
from ccl.inspection.snapshot import final_snapshot, saved_tasks, snapshot
from ccl.store.run import Run
from ccl.training import devices
from ccl.training.evaluation import spread_rows
from ccl.vision.suppression import CUES, without

VIEWS = ("clean", *(f"without_{cue}" for cue in CUES))
SLIGHT = 0.05  # a cue whose loss costs less than this share of the accuracy is not leaned on
EXAMPLES = 5


@dataclass(frozen=True, eq=False)
class Reliance:
    """One network after one task, counted from 0. It is scored as for the run's average accuracy."""

    network: str
    task: int
    images: int
    accuracy: dict[str, float]  # by the names in VIEWS
    not_scored: tuple[int, ...] = ()  # tasks, from 1

    def loss(self, cue: str) -> float:
        """The share of its accuracy that goes with the cue."""
        return 1 - self.accuracy[f"without_{cue}"] / self.accuracy["clean"] if self.accuracy["clean"] else 0

    @property
    def cue(self) -> str | None:
        """The one whose loss costs most, unless even that costs little."""
        return most if self.loss(most := max(CUES, key=self.loss)) >= SLIGHT else None

    def as_json(self) -> dict[str, Any]:
        return {"after_task": self.task + 1, "images": self.images, **self.accuracy, "relies_on": self.cue}


def measure(
    run: Run,
    images: int | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
    threads: int | None = None,
    networks: Sequence[str] = (),
) -> list[Reliance]:
    """Each network after each saved task, on about `images` test images of all tasks, or on all of them."""
    final, found = final_snapshot(run), []
    clean = final.test_sets(images)  # an early state meets the same images as a late one
    views = [clean]
    for cue in CUES:  # the same shuffles for every run, so that runs are compared on equal images
        views.append([replace(split, images=without(cue, split.images, task)) for task, split in enumerate(clean)])
    tasks = [task for task in saved_tasks(run) if any(map(len, clean[: task + 1]))]
    done, total = 0, sum(task + 1 for task in tasks)
    with devices.using(final.device, run.config.threads or threads or devices.default_threads(run.config.backbone)):
        for task in tasks:
            if (learner := snapshot(run, task)) is None:
                raise UserError(f"The state of run {run.id} after task {task + 1} has been deleted.")
            for network in networks or learner.method.networks:
                scores = [learner.accuracy(sets[: task + 1], network) for sets in views]
                count = sum(map(len, clean[: task + 1]))
                found.append(Reliance(network, task, count, dict(zip(VIEWS, scores, strict=True)), learner.not_scored))
                progress(done, total)
            progress(done := done + task + 1, total)
    return found


def sample(scenario: Scenario, count: int = EXAMPLES) -> Split:
    """A few test images from across the tasks."""
    sets = [scenario.test_set(n, spread_rows(len(task.test_rows), count)) for n, task in enumerate(scenario.tasks)]
    joined = Split(np.concatenate([split.images for split in sets]), np.concatenate([split.labels for split in sets]))
    return joined[spread_rows(len(joined), count)]


def examples(scenario: Scenario) -> dict[str, Images]:
    """The sample under each name in VIEWS."""
    images = sample(scenario).images
    return dict(zip(VIEWS, [images, *(without(cue, images) for cue in CUES)], strict=True))

"""Si-Blurry (Moon et al., 2023): tasks of random sizes, with some classes that leak into the other tasks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ccl.data.dataset import Indices
from ccl.randomness import stream


@dataclass(frozen=True)
class Blur:
    disjoint_share: float = 0.5  # of the classes: those that stay within their own task
    blurry_share: float = 0.1  # of the other classes' images: those that are dealt out over all tasks


def draw_sizes(classes: int, count: int, seed: int) -> list[int]:
    """How many classes each task is home to. The authors' code allows none, which can leave a task empty."""
    cuts = np.sort(stream(seed, "blurry sizes").choice(np.arange(1, classes), count - 1, replace=False))
    return np.diff([0, *cuts, classes]).tolist()


def draw_tasks(labels: Indices, homes: Sequence[Sequence[int]], blur: Blur, seed: int) -> list[Indices]:
    """The rows of `labels` that each task trains on. Every row is used once."""
    rng = stream(seed, "blurry")
    home_of = {label: task for task, home in enumerate(homes) for label in home}
    task_of_row = np.array([home_of[label] for label in labels.tolist()])
    blurry = rng.permutation(len(home_of))[round(blur.disjoint_share * len(home_of)) :]
    candidates = np.flatnonzero(np.isin(labels, blurry))
    moved = rng.choice(candidates, round(blur.blurry_share * len(candidates)), replace=False)
    task_of_row[moved] = rng.choice(len(homes), len(moved), p=rng.dirichlet(np.ones(len(homes))))
    return [np.flatnonzero(task_of_row == task) for task in range(len(homes))]

"""A dataset cut into a sequence of tasks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, NonNegativeInt, model_validator

from ccl.data import blurry, gcil, shifts
from ccl.data.dataset import Dataset, Images, Indices, Recipe, Split
from ccl.errors import UserError

Kind = Literal["class", "task", "domain", "gcil-uniform", "gcil-longtail", "blurry"]

TITLES: dict[Kind, str] = {
    "class": "Class-IL",
    "task": "Task-IL",
    "domain": "Domain-IL",
    "gcil-uniform": "GCIL, uniform",
    "gcil-longtail": "GCIL, long-tailed",
    "blurry": "Si-Blurry",
}
# Classes recur in these, so a task is scored on all classes so far.
RECURRING: tuple[Kind, ...] = ("gcil-uniform", "gcil-longtail", "blurry")
EVAL_IMAGES = 1000
LARGEST_SIDE = 1024
MAX_STEPS = 10**8  # of a budget, in one task


@dataclass(frozen=True)
class Task:
    name: str
    classes: tuple[int, ...]
    train_rows: Indices
    test_rows: Indices  # only those that no earlier task is tested on
    transform: Callable[[Images], Images] | None = None


class DataSummary(BaseModel, frozen=True):
    """All that must be known of a scenario to build a method for it. A run stores it."""

    recipe: Recipe
    outputs: tuple[str, ...]
    task_outputs: tuple[tuple[NonNegativeInt, ...], ...]
    task_sizes: tuple[NonNegativeInt, ...]

    @property
    def image_shape(self) -> tuple[int, int, int]:
        return self.recipe.size[1], self.recipe.size[0], self.recipe.channels

    @model_validator(mode="after")
    def _is_of_images(self) -> Self:
        if self.recipe.channels not in (1, 3) or not all(1 <= side <= LARGEST_SIDE for side in self.recipe.size):
            raise ValueError("no images have this shape")
        return self


@dataclass(frozen=True)
class Scenario:
    kind: Kind
    tasks: tuple[Task, ...]
    train: Split
    test: Split
    classes: tuple[str, ...]
    outputs: tuple[str, ...]  # what the network's outputs stand for
    output_of_class: Indices
    recipe: Recipe
    eval_every: int | None = None  # steps between the evaluations during training
    eval_images: int = EVAL_IMAGES  # that they use, of all tasks together

    @property
    def task_known(self) -> bool:
        """Whether the learner is told an image's task, in training and in testing."""
        return self.kind == "task"

    @property
    def disjoint_outputs(self) -> bool:
        return self.kind in ("class", "task")

    @property
    def nested_tests(self) -> bool:
        """Whether a task is scored on the test images of all earlier tasks too."""
        return self.kind in RECURRING

    @property
    def task_outputs(self) -> tuple[tuple[int, ...], ...]:
        return tuple(tuple(self.output_of_class[list(task.classes)].tolist()) for task in self.tasks)

    @property
    def summary(self) -> DataSummary:
        return DataSummary(
            recipe=self.recipe,
            outputs=self.outputs,
            task_outputs=self.task_outputs,
            task_sizes=tuple(len(task.train_rows) for task in self.tasks),
        )

    def training_set(self, task: int, rows: Indices | slice = slice(None)) -> Split:
        return self._cut(self.train[self.tasks[task].train_rows[rows]], task)

    def test_set(self, task: int, rows: Indices | slice = slice(None)) -> Split:
        return self._cut(self.test[self.tasks[task].test_rows[rows]], task)

    def _cut(self, split: Split, task: int) -> Split:
        transform = self.tasks[task].transform
        images = transform(split.images) if transform else split.images
        return replace(split, images=images, labels=self.output_of_class[split.labels])


def build(
    dataset: Dataset,
    kind: Kind,
    count: int,
    order: Sequence[int],
    seed: int,
    rows: Indices,
    sizes: Sequence[int] | None = None,
    blur: blurry.Blur | None = None,
) -> Scenario:
    """Cut the training images in `rows` into `count` tasks, with the classes arriving in `order`.

    `sizes` are the classes in each task. By default they are as even as can be or, for blurry tasks, drawn.
    """
    labels, test_labels = dataset.train.labels[rows], dataset.test.labels
    test_rows = np.argsort(test_labels, kind="stable")  # so that the order in the files does not matter
    everything = tuple(range(len(dataset.classes)))
    outputs, output_of_class = dataset.classes, np.array(everything)

    def tested_on(classes: Sequence[int]) -> Indices:
        return test_rows[np.isin(test_labels[test_rows], classes)]

    if dataset.shift:
        transforms = shifts.draw(dataset.shift, count, dataset.train.images.shape[1:3], seed)
        tasks = [Task(name, everything, rows, test_rows, transform) for name, transform in transforms]
    elif kind == "domain" and dataset.train.domains is not None and dataset.test.domains is not None:
        train_domains, test_domains = dataset.train.domains[rows], dataset.test.domains[test_rows]
        tasks = [
            Task(name, everything, rows[train_domains == domain], test_rows[test_domains == domain])
            for domain, name in enumerate(dataset.domains[:count])
        ]
    elif kind in RECURRING:
        if kind == "blurry":
            homes = _groups(order, sizes or blurry.draw_sizes(len(order), count, seed))
            phases = blurry.draw_tasks(labels, homes, blur or blurry.Blur(), seed)
        else:
            phases = gcil.draw_phases(labels, order, count, long_tailed=kind == "gcil-longtail")
        tasks, seen = [], set[int]()
        for phase in phases:
            classes = tuple(np.unique(labels[phase]).tolist())
            name = "1 class" if len(classes) == 1 else f"{len(classes)} classes"
            tasks.append(Task(name, classes, rows[phase], tested_on(sorted(set(classes) - seen))))
            seen.update(classes)
    else:
        groups = _groups(order, sizes or even_sizes(len(order), count))
        tasks = [Task(task_name(dataset.classes, g), g, rows[np.isin(labels, g)], tested_on(g)) for g in groups]
        if kind == "domain":  # the tasks share their outputs: a class is known by its place in its task
            outputs = tuple(f"Class {place + 1} of its task" for place in range(max(map(len, groups))))
            for group in groups:
                output_of_class[list(group)] = range(len(group))

    scenario = Scenario(
        kind, tuple(tasks), dataset.train, dataset.test, dataset.classes, outputs, output_of_class, dataset.recipe
    )
    for number, task in enumerate(tasks, 1):
        untested = not len(task.test_rows) and (number == 1 or not scenario.nested_tests)
        if untested or not len(task.train_rows):
            missing = "test" if untested else "training"
            raise UserError(f"Task {number} ({task.name}) has no {missing} images. Use fewer tasks or more images.")
    return scenario


def even_sizes(classes: int, count: int) -> list[int]:
    return [len(group) for group in np.array_split(np.arange(classes), count)]


def _groups(order: Sequence[int], sizes: Sequence[int]) -> list[tuple[int, ...]]:
    return [tuple(group.tolist()) for group in np.split(np.array(order), np.cumsum(sizes)[:-1])]


def task_name(classes: Sequence[str], labels: Sequence[int]) -> str:
    names = [classes[label] for label in labels]
    return ", ".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1} more"

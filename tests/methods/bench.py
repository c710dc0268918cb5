"""Tiny learners on synthetic images."""

from dataclasses import replace

import numpy as np
import torch

from ccl.data.dataset import Recipe, Split
from ccl.data.scenario import Scenario, Task
from ccl.methods import METHODS
from ccl.methods.parts.batch import Batch, Examples
from ccl.methods.setup import Setup
from ccl.training.evaluation import evaluating
from ccl.training.loop import Trainer
from ccl.vision.augment import Augmentation

CLASSES, PER_CLASS = 6, 6
TASK_CLASSES = ((0, 1), (2, 3), (4, 5))
QUICK = {
    "fisher_samples": 3,
    "importance_samples": 3,
    "trial_steps": 2,
    "probe_epochs": 3,
    "replay_batch_size": 8,
    "samples": 3,
    "hidden": 16,
    "latents": 3,
    "columns": 200,
}


def scenario_of(kind, shape=(10, 10, 1)):
    """Three tasks of two classes. A class is a pattern of its own under noise."""
    rng = np.random.default_rng(0)
    labels = np.arange(CLASSES).repeat(PER_CLASS)
    images = rng.integers(160, size=(CLASSES, *shape))[labels] + rng.integers(96, size=(len(labels), *shape))
    split, names = Split(images.astype(np.uint8), labels), tuple("abcdef")
    outputs = 2 if kind == "domain" else CLASSES
    tasks = []
    for index, classes in enumerate(TASK_CLASSES):
        new = np.flatnonzero(np.isin(labels, classes))
        if kind.startswith("gcil") and index:  # a class comes back
            tasks.append(Task("", (0, *classes), np.r_[:2, new], new))
        else:
            tasks.append(Task("", classes, new, new))
    recipe = Recipe(shape[1::-1], shape[2])
    return Scenario(kind, tuple(tasks), split, split, names, names[:outputs], np.arange(CLASSES) % outputs, recipe)


def trainer_of(method, scenario=None, shape=(10, 10, 1), **settings):
    """`settings` holds fields of Setup and parameters of the method, side by side."""
    method = METHODS.get(method, method)
    tasks = scenario_of(scenario or method.scenarios[0], shape)
    fields = method.parameters_type.model_fields
    params = {key: value for key, value in (QUICK | settings).items() if key in fields}
    setup = Setup(
        scenario=tasks.kind,
        image_shape=shape,
        outputs=len(tasks.outputs),
        task_outputs=tasks.task_outputs,
        task_sizes=tuple(len(task.train_rows) for task in tasks.tasks),
        backbone="mlp",
        epochs=1,
        batch_size=4,
        buffer_size=8,
        augmentation=Augmentation(crop=0, flip=False),
        seed=0,
        device=torch.device("cpu"),
    )
    setup = replace(setup, **{key: value for key, value in settings.items() if key not in fields})
    return Trainer(method.build(method.parameters_type(**params), setup), tasks, watched=False)


def learner(method, scenario=None, **settings):
    return trainer_of(method, scenario, **settings).method


def finish(trainer):
    """Train to the end, and return the result of each task."""
    return [event for event in trainer.run() if event and event["event"] == "task"]


def advance(trainer, task, steps=1):
    """Train until `steps` steps of `task` are done, and return the method."""
    for event in trainer.run():
        if event is None and (trainer.clock.task, trainer.clock.task_steps) == (task, steps):
            return trainer.method
    raise AssertionError("the run never got there")


def data_of(method, task):
    split = scenario_of(method.setup.scenario, method.setup.image_shape).training_set(task)
    return Examples.of(split, task, method.second_view, method.setup.device)


def batch_of(method, task, rows=(0, 1, 2, 6, 7)):
    return Batch(data_of(method, task)[torch.tensor(rows, device=method.setup.device)])


def logits_when_learned_and_last(trainer):
    """Each task's own logits just after it was learned, and after the last task."""
    method = trainer.method

    def logits(task):
        with evaluating(method):
            return method.predict(batch_of(method, task), "working", task)[:, list(TASK_CLASSES[task])]

    learned = [logits(event["task"]) for event in trainer.run() if event and event["event"] == "task"]
    return torch.stack(learned), torch.stack([logits(task) for task in range(3)])

"""A run that goes on from a finished one, with new images as one more task.

It needs nothing of the earlier runs but their manifests and the last state. Their images are only looked for so
that the earlier tasks can be scored.
"""

import hashlib
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np
import torch

from ccl.data import catalog, storage, subsets
from ccl.data.dataset import Dataset, Images, Split
from ccl.data.own import Reading
from ccl.data.own.names import some
from ccl.data.scenario import TITLES, DataSummary, Scenario, Task, task_name
from ccl.errors import UserError, unknown
from ccl.methods import METHODS
from ccl.methods.base import Method
from ccl.methods.setup import Setup
from ccl.settings.config import LEARN_SETTINGS, RunConfig
from ccl.settings.experiment import CPU, Experiment, create_method, params_of, setup_of
from ccl.settings.fields import DataSettings, ProtocolSettings, Settings
from ccl.settings.resolve import checked
from ccl.store.manifest import Manifest
from ccl.training import serialization
from ccl.training.schedule import plan_tasks
from ccl.training.serialization import State

NO_ROWS = np.zeros(0, np.int64)
MAX_EPOCHS = 10_000


class Continuation(Experiment):
    """Each of `ancestors` has its data summary, and names the place where its images were last seen."""

    def __init__(self, config: RunConfig, ancestors: Sequence[Manifest], dataset: Dataset | None = None) -> None:
        self.ancestors, self.parent = list(ancestors), ancestors[-1]
        assert self.parent.data
        self.known = self.parent.data
        super().__init__(config, dataset)

    @staticmethod
    def of(name: str, ancestors: Sequence[Manifest], dataset: str, asked: Mapping[str, Any]) -> "Continuation":
        """Going on from the run `name`. The new task takes about as many steps as an earlier one did."""
        before = RunConfig.stored(ancestors[-1].config)
        require_growth(before, ancestors[-1])
        for key in asked.keys() - set(LEARN_SETTINGS):
            raise unknown("setting for new images", key, LEARN_SETTINGS)
        values = {key: value for key, value in asked.items() if value is not None}
        values |= {"group": "none"} if asked.get("group", "") is None else {}
        values |= {"dataset": (dataset := catalog.canonical(dataset)), "parent": name, "tasks": before.tasks + 1}
        values |= {"labels": catalog.canonical_labels(dataset, str(values["labels"]))} if "labels" in values else {}
        of_the_old_images = {*DataSettings.model_fields, *ProtocolSettings.model_fields} - {
            *("scenario", "split", "image_size", "fit", "fourth_band")
        }
        config = RunConfig.stored(dict(checked(Settings, before.model_dump(exclude=of_the_old_images) | values)))
        found = Continuation(config, ancestors)
        if "epochs" not in values:
            epoch = len(setup_of(config, found.known, CPU).batch_sizes(len(found.new.train)))
            epochs = min(max(round(fmean(found.parent.task_steps) / epoch), 1), MAX_EPOCHS)
            found.config = config.model_copy(update={"epochs": epochs})
        return found

    @property
    def _reading(self) -> Reading:
        return replace(self.config.reading, like=self.known.recipe, fit=self.known.recipe.fit)

    def _load(self) -> Dataset:
        name = self.config.dataset
        dataset = catalog.load(name, self._reading)
        if dataset.shift or dataset.train.images.shape[1:] != self.known.image_shape:
            raise UserError(f"{catalog.title(name)} has other images than the run learned. Give a folder or an .npz.")
        return dataset

    @property
    def fingerprint(self) -> str:
        parts = self.parent.fingerprint, self.parent.tasks, self.dataset.fingerprint
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]

    @cached_property
    def new(self) -> Dataset:
        """The new images, labelled among all classes so far. A known name adds to its class."""
        dataset = subsets.for_validation(self.dataset) if self.config.split == "validation" else self.dataset
        classes = list(self.parent.classes)
        for name in dataset.classes:
            classes += [] if _label(name, self.parent.classes, dataset.classes) is not None else [name]
        labels = np.array([_label(name, classes, dataset.classes) for name in dataset.classes])
        if self.config.scenario == "task" and len(labels) < 2:
            raise UserError("In Task-IL a task needs two classes, or naming the task would give the answer away.")
        if self.config.scenario == "domain" and (unseen := classes[len(self.parent.classes) :]):
            raise UserError(f"In Domain-IL the classes stay the same, and the run does not know '{unseen[0]}'.")
        train = dataset.train[subsets.training_rows(dataset, self.config.train_per_class)]
        test = dataset.test[np.argsort(labels[dataset.test.labels], kind="stable")]
        train, test = (Split(split.images, labels[split.labels]) for split in (train, test))
        return Dataset(tuple(classes), train, test)

    @property
    def summary(self) -> DataSummary:
        outputs = tuple(np.unique(self.new.train.labels).tolist())
        return self.known.model_copy(
            update={
                "outputs": self.new.classes,
                "task_outputs": (*self.known.task_outputs, outputs),
                "task_sizes": (*self.known.task_sizes, len(self.new.train)),
            }
        )

    def setup(self, device: torch.device = CPU) -> Setup:
        config, summary = self.config, self.summary
        steps = plan_tasks(config.method_type, params_of(config), setup_of(config, summary, CPU))[-1].steps
        return setup_of(config, summary, device, (*self.parent.task_steps, steps))

    @cached_property
    def scenario(self) -> Scenario:
        """The earlier tasks have no training images, and test images only if those can still be found."""
        classes, outputs = self.new.classes, self.summary.task_outputs
        tests = self._test_sets()
        ends = np.cumsum([0, *map(len, tests)])
        images = storage.allocate((int(ends[-1]), *self.known.image_shape))
        for test, start in zip(tests, ends, strict=False):
            images[start : start + len(test)] = test.images
        names = [*self.parent.task_names, task_name(classes, outputs[-1])]
        trained = [NO_ROWS] * len(self.parent.tasks) + [np.arange(len(self.new.train))]
        tasks = map(Task, names, [*map(tuple, self.parent.tasks), outputs[-1]], trained, map(np.arange, ends, ends[1:]))
        test = Split(images, np.concatenate([test.labels for test in tests]))
        return Scenario(
            self.config.scenario,
            tuple(tasks),
            self.new.train,
            test,
            classes,
            classes,
            np.arange(len(classes)),
            self.known.recipe,
        )

    def _test_sets(self) -> list[Split]:
        """One for each task. A photo that came in two batches is not scored in one if it was trained on in another."""
        blank = self.new.test[NO_ROWS]
        batches = [self._images_of(place) for place in range(len(self.ancestors))] + [(self.new.train, [self.new.test])]
        trained = [set(_digests(train.images)) if train else set() for train, _ in batches]
        tests = []
        for place, (_, found) in enumerate(batches):
            elsewhere = [seen for other, seen in enumerate(trained) if other != place]
            for test in found:
                is_unseen = [not any(one in seen for seen in elsewhere) for one in _digests((test or blank).images)]
                tests.append((test or blank)[np.array(is_unseen, bool)])
        return tests

    def _images_of(self, place: int) -> tuple[Split | None, Sequence[Split | None]]:
        """What an ancestor was trained on, and the test images of each task that it added."""
        about, before = self.ancestors[place], self.ancestors[:place]
        with suppress(UserError):
            found = experiment_for(about.model_copy(update={"ancestors": before}), RunConfig.stored(about.config))
            if found.fingerprint == about.fingerprint:
                if isinstance(found, Continuation):
                    return found.new.train, [found.new.test]
                return found.scenario.train, [found.scenario.test_set(task) for task in range(len(about.tasks))]
        return None, [None] * (1 if place else len(about.tasks))

    def notes(self) -> Iterator[str]:
        """How the new images were understood."""
        if self.config.dataset not in catalog.SOURCES:
            found = catalog.imported(self.config.dataset, self._reading)
            yield f"Read as: {found.sentence}"
            yield from (f"Note: {warning}" for warning in found.warnings)
            if found.skipped:
                yield f"Skipped: {some([f'{file.path} ({file.reason})' for file in found.skipped])}."
        names = [self.new.classes[label] for label in self.summary.task_outputs[-1]]
        for kind, is_known in (("New classes", False), ("More images of known classes", True)):
            if listed := [name for name in names if (name in self.parent.classes) is is_known]:
                yield f"{kind}: {some(listed)}."

    def state_to_resume(self, saved: State | None) -> State:
        """The parent's last state is given outputs for the new classes."""
        if saved is None or saved["finished_stages"] < len(self.parent.tasks):
            raise UserError(f"The state that it took over is lost. To learn again: {self.config.command()}")
        if saved["clock"]["task"] == len(self.parent.tasks):
            return saved
        before, grown = method_of(self.parent, saved, CPU), self.method()
        grown.take_over(before)
        return saved | serialization.state_of(grown) | {"clock": saved["clock"]}


def experiment_for(about: Manifest, config: RunConfig, dataset: Dataset | None = None) -> Experiment:
    """A stored run with the images that `config` names, which may no longer be the run's."""
    if about.ancestors:
        return Continuation(config, about.ancestors, dataset)
    return Experiment(config, dataset, _budget(about, config))


def method_of(about: Manifest, state: State, device: torch.device, **changed: Any) -> Method:
    """The method in this state, built from a manifest with its data summary."""
    assert about.data
    config = RunConfig.stored(about.config | changed)
    method = create_method(config, setup_of(config, about.data, device, _budget(about, config)))
    serialization.load_state(method, state)
    return method


def require_growth(config: RunConfig, about: Manifest) -> None:
    method = config.method_type
    if not method.can_grow:
        able = ", ".join(kind.title for kind in METHODS.built_in.values() if kind.can_grow)
        raise UserError(f"{method.title} cannot go on with new images: {method.growth_limitation}. These can: {able}.")
    assert about.data
    is_shifted = config.dataset in catalog.SOURCES and catalog.SOURCES[config.dataset].shift
    if config.scenario not in ("class", "task", "domain") or is_shifted or about.data.outputs != tuple(about.classes):
        raise UserError(
            f"This {TITLES[config.scenario]} run cannot go on with new images, because its tasks were drawn for it "
            "from one dataset. Begin with --scenario class."
        )


def _budget(about: Manifest, config: RunConfig) -> tuple[int, ...]:
    return about.task_steps if config.has_budget or config.parent else ()


def _label(name: str, known: Sequence[str], beside: Sequence[str]) -> int | None:
    """'Cat' is the known 'cat', unless either side tells the two apart."""

    def alike(names: Sequence[str]) -> list[str]:
        fold = unicodedata.normalize("NFC", name).casefold()
        return [other for other in names if unicodedata.normalize("NFC", other).casefold() == fold]

    if name in known:
        return known.index(name)
    return known.index(found[0]) if len(found := alike(known)) == len(alike(beside)) == 1 else None


def _digests(images: Images) -> Iterator[bytes]:
    return (hashlib.blake2b(image.tobytes(), digest_size=12).digest() for image in images)

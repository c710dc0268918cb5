"""From a scenario's images to what a method is given: pixels, or a frozen backbone's kept features."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np
import torch
from torch import Tensor

from ccl.data import storage
from ccl.data.dataset import Images, Indices, Split
from ccl.data.scenario import Scenario
from ccl.methods.base import Method
from ccl.methods.parts.batch import Examples, LazyExamples, SecondView
from ccl.methods.setup import Setup
from ccl.networks.feature_cache import FeatureCache
from ccl.networks.transfer import scaled
from ccl.training.evaluation import spread_rows

REPORTED_IMAGES = 128  # progress is reported, and a stop is heeded, after so many
SAMPLED_IMAGES = 32  # of each task
ReadRows = Callable[[Indices], Split]


def examples(setup: Setup, split: Split, task: int, view: SecondView | None) -> Examples:
    if not setup.reads_features:
        return Examples.of(split, task, view, setup.device)

    def features(edges: str | None) -> Tensor:
        return scaled(torch.from_numpy(feature_cache(setup, edges).features(split.images))).to(setup.device)

    small = Examples.of(replace(split, images=_thumbnails(split.images, setup)), task, None, setup.device)
    own = features(None)
    return replace(small, features=own, shape_features=None if not view else own if view == "rgb" else features(view))


def feature_cache(setup: Setup, edges: str | None) -> FeatureCache:
    assert setup.transfer is not None
    return FeatureCache(setup.transfer, setup.device, setup.precision, edges)


def _thumbnails(images: Images, setup: Setup) -> Images:
    if images.shape[1:] == (shape := setup.stored_shape):
        return images
    small = [cv2.resize(image, shape[1::-1], interpolation=cv2.INTER_AREA) for image in images]
    return np.array(small, np.uint8).reshape(-1, *shape)


@dataclass(frozen=True)
class TaskLoader:
    method: Method
    scenario: Scenario

    def training(self, task: int) -> Examples:
        labels = self.scenario.train.labels[self.scenario.tasks[task].train_rows]
        return self._examples(partial(self.scenario.training_set, task), labels, task)

    def test(self, task: int, rows: Indices | slice = slice(None)) -> Examples:
        test_rows = self.scenario.tasks[task].test_rows
        chosen, labels = np.arange(len(test_rows))[rows], self.scenario.test.labels[test_rows[rows]]
        return self._examples(lambda some: self.scenario.test_set(task, chosen[some]), labels, task)

    def _examples(self, cut: ReadRows, labels: Indices, task: int) -> Examples:
        """Of a large dataset, no more than a chunk of images is in memory at a time."""
        setup, images, rows = self.method.setup, self.scenario.train.images, np.arange(len(labels))

        def read(some: Indices) -> Examples:
            return examples(setup, cut(some), task, self.method.second_view)

        if not len(rows) or not (storage.is_large(images) or storage.is_large(self.scenario.test.images)):
            return read(rows)
        if setup.reads_features:
            return Examples.join([read(rows[chunk]) for chunk in storage.chunks(images, len(rows))])
        outputs = torch.as_tensor(self.scenario.output_of_class[labels], device=setup.device)
        return LazyExamples(outputs, torch.full_like(outputs, task), read, next(storage.chunks(images)).stop)

    def compute_features(self, progress: Callable[[float, float], None]) -> int:
        """Bring a frozen backbone's features of every image to the disk. Returns how many were not there yet."""
        caches, done, total = self._caches(), 0, sum(count for _, count in self._sets())
        for cut, count in self._sets():
            for start in range(0, count, REPORTED_IMAGES):
                images = cut(np.arange(start, min(start + REPORTED_IMAGES, count))).images
                for cache in caches:
                    cache.features(images)
                progress(done := done + len(images), total)
        return sum(cache.computed for cache in caches)

    def missing_features(self) -> int:
        """About how many passes through the backbone `compute_features` would take, judged from a sample."""
        missing = sum(
            count * cache.missing(cut(rows).images) / len(rows)
            for cache in self._caches()
            for cut, count in self._sets()
            if len(rows := spread_rows(count, SAMPLED_IMAGES))
        )
        return round(missing)

    def _caches(self) -> list[FeatureCache]:
        view = self.method.second_view
        views: list[str | None] = [None] if view is None or view == "rgb" else [None, view]
        return [feature_cache(self.method.setup, edges) for edges in views if self.method.setup.reads_features]

    def _sets(self) -> Iterator[tuple[ReadRows, int]]:
        for number, task in enumerate(self.scenario.tasks):
            yield partial(self.scenario.training_set, number), len(task.train_rows)
            yield partial(self.scenario.test_set, number), len(task.test_rows)

"""Pooling runs over seeds. Runs that differ in anything else are kept apart, and the difference is named."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ccl.analysis.history import Matrix
from ccl.analysis.metrics import mean
from ccl.analysis.statistics import Spread
from ccl.data import catalog
from ccl.methods import METHODS
from ccl.settings.config import RunConfig, as_text
from ccl.store.run import Run


@dataclass(frozen=True)
class Group:
    runs: tuple[Run, ...]  # one for each seed, in the seeds' order
    differences: dict[str, Any]  # what sets it apart from the other groups, besides the method

    @property
    def config(self) -> RunConfig:
        return self.runs[0].config

    @property
    def method(self) -> str:
        return self.config.method

    @property
    def seeds(self) -> list[int]:
        return [run.config.seed for run in self.runs]

    @property
    def label(self) -> str:
        return self.label_without()

    def label_without(self, *hidden: str) -> str:
        title, unsaid = self.config.method_type.title, {*hidden, *self.config.usual_switches()}
        named = ", ".join(f"{key}={as_text(value)}" for key, value in self.differences.items() if key not in unsaid)
        return f"{title} ({named})" if named else title

    def spread(self, metric: str) -> Spread:
        """Over the seeds, for a name in METRICS or for "train_seconds"."""
        return Spread.of(measures[metric] for measures in self._measures)

    @property
    def accuracy(self) -> Matrix:
        """The mean accuracy matrix."""
        matrices = [run.accuracy for run in self.runs]
        return [[mean(cells) for cells in zip(*rows, strict=True)] for rows in zip(*matrices, strict=True)]

    @property
    def task_probabilities(self) -> list[float] | None:
        """The mean share of probability that each task gets at the end. Only Class-IL has one."""
        shares = [run.as_json()["task_probabilities"] for run in self.runs]
        return [sum(column) / len(column) for column in zip(*shares, strict=True)] if all(shares) else None

    def takes(self, run: Run) -> bool:
        return _identity(run) == self.identity()

    def identity(self, *ignored: str) -> str:
        """Equal for groups that differ in nothing but the `ignored` settings."""
        return _identity(self.runs[0], ignored)

    @cached_property
    def _measures(self) -> list[dict[str, float | None]]:
        return [run.metrics | {"train_seconds": run.history().seconds} for run in self.runs]


def pool(runs: Iterable[Run]) -> list[Group]:
    """The finished runs, grouped, in order of first appearance. Of a repeated seed, the first run counts."""
    pooled: dict[str, dict[int, Run]] = {}
    for run in runs:
        if run.status == "finished":
            pooled.setdefault(_identity(run), {}).setdefault(run.config.seed, run)
    members = [tuple(seeds[seed] for seed in sorted(seeds)) for seeds in pooled.values()]
    facts = [_facts(group[0]) for group in members]
    return [Group(group, _differences(own, facts)) for group, own in zip(members, facts, strict=True)]


def _facts(run: Run) -> dict[str, Any]:
    settings = {key: value for key, value in run.config.flat().items() if key != "seed"}
    return settings | {"data": run.manifest.fingerprint, "revision": run.manifest.revision}


def _identity(run: Run, ignored: Sequence[str] = ()) -> str:
    return json.dumps({key: value for key, value in _facts(run).items() if key not in ignored}, sort_keys=True)


def _differences(own: dict[str, Any], everyone: Sequence[dict[str, Any]]) -> dict[str, Any]:
    def alike_in(*keys: str) -> list[dict[str, Any]]:
        return [other for other in everyone if all(other[key] == own[key] for key in keys)]

    def rivals(key: str) -> Sequence[dict[str, Any]]:
        """The groups against which a difference in `key` is news, and does not follow from another."""
        if key == "data":
            return alike_in("dataset", "image_size", "tint_strength")
        if key == "tint_strength":
            return alike_in("dataset")
        if key == "buffer_size":
            stores = METHODS[own["method"]].buffer_use if own["method"] in METHODS else own[key]
            return [other for other in everyone if stores and (other[key] or other["method"] == own["method"])]
        return everyone if key in RunConfig.model_fields else alike_in("method")

    found = {
        key: value
        for key, value in own.items()
        if key != "method" and any(other.get(key) != value for other in rivals(key))
    }
    if "dataset" in found and own["dataset"] not in catalog.SOURCES:
        short = catalog.title(own["dataset"])
        names = {other["dataset"] for other in everyone}
        if sum(short in (name, catalog.title(name)) for name in names) == 1:
            found["dataset"] = short
    return found

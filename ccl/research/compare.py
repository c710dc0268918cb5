"""Pooling runs over seeds and class orders. Runs that differ in anything else are kept apart, and it is named."""

import json
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ccl.analysis.calibration import Reliability
from ccl.analysis.history import History, Matrix
from ccl.analysis.metrics import Value, mean
from ccl.analysis.ranking import Repeat
from ccl.analysis.statistics import Spread
from ccl.analysis.summary import headline_metric
from ccl.data import catalog
from ccl.methods.fingerprint import Revision
from ccl.methods.params import declared
from ccl.networks.catalog import is_pretrained
from ccl.networks.weights import RANDOM
from ccl.settings.config import RunConfig
from ccl.settings.fields import as_text, with_role
from ccl.store.run import Run

Facts = dict[str, Any]

# These say only where the images are and how to read them. What was read has a fingerprint.
LOCATION = {"dataset", *with_role("reading")}


@dataclass(frozen=True, eq=False)
class Group:
    runs: tuple[Run, ...]  # one for each repeat, in the order of their seeds
    facts: Facts  # all that its runs share
    differences: Facts  # what sets it apart from the other groups, besides the method

    @property
    def config(self) -> RunConfig:
        return self.runs[0].config

    @property
    def method(self) -> str:
        return self.config.method

    @property
    def title(self) -> str:
        return self.config.method_type.title

    @property
    def is_bound(self) -> bool:
        """Whether it trains on all tasks at once, and so is no continual learner."""
        return self.config.method_type.pools_tasks

    @property
    def is_pretrained(self) -> bool:
        return self.config.pretrained and self.config.weights != RANDOM

    @property
    def problem(self) -> Hashable:
        """Results can be ranked only if they share this."""
        return tuple(
            self.facts[key] for key in ("data", "scenario", "tasks", "task_classes", "split", "test_per_class")
        )

    @property
    def variant(self) -> list[str]:
        """Those of its differences that make it another method: its switches and its code."""
        switches = {key for key, value in self.config.params.items() if isinstance(value, bool | str)}
        return [key for key in self.differences if key in switches or key == "revision"]

    @property
    def repeats(self) -> list[Repeat]:
        return [repeat_of(run.config) for run in self.runs]

    @property
    def seeds(self) -> list[int]:
        return [run.config.seed for run in self.runs]

    @property
    def label(self) -> str:
        return self.label_without()

    def label_without(self, *hidden: str) -> str:
        unsaid = {*hidden, *self.config.usual_switches()}
        named = ", ".join(f"{key}={as_text(value)}" for key, value in self.differences.items() if key not in unsaid)
        return f"{self.title} ({named})" if named else self.title

    def has(self, key: str) -> bool:
        """Whether this setting or parameter applies to it."""
        if key == "epochs":
            return not self.config.has_budget
        if key in with_role("transfer"):
            return self.config.pretrained
        return bool(self.config.method_type.buffer_use) if key == "buffer_size" else key in self.facts

    def scores(self, metric: str) -> dict[Repeat, float]:
        """Those that are defined, for a name in METRICS or for "train_seconds"."""
        values = (measures[metric] for measures in self.measures)
        return {repeat: value for repeat, value in zip(self.repeats, values, strict=True) if value is not None}

    def spread(self, metric: str) -> Spread:
        return Spread.of(self.scores(metric).values())

    @property
    def accuracy(self) -> Matrix:
        """The mean accuracy matrix."""
        matrices = [history.matrix(self.runs[0].manifest.predictor) for history in self.histories]
        return [[mean(cells) for cells in zip(*rows, strict=True)] for rows in zip(*matrices, strict=True)]

    @property
    def task_probabilities(self) -> list[float] | None:
        """The mean share of probability that each task gets at the end. Only Class-IL has one."""
        shares = self._final("task_probabilities")
        return [sum(column) / len(column) for column in zip(*shares, strict=True)] if all(shares) else None

    @property
    def reliability(self) -> list[Reliability]:
        """That of each run that has measured it."""
        return list(filter(None, self._final("reliability")))

    def takes(self, run: Run) -> bool:
        return run in self.runs or _identity(_facts(run)) == self.identity("order_seed")

    def identity(self, *ignored: str) -> str:
        """Equal for groups that differ in nothing but the `ignored` settings."""
        return _identity(self.facts, ignored)

    @property
    def histories(self) -> list[History]:
        return [history for history, _ in self._read]

    @property
    def measures(self) -> list[dict[str, Value]]:
        return [metrics | {"train_seconds": history.seconds} for history, metrics in self._read]

    @cached_property
    def _read(self) -> list[tuple[History, dict[str, Value]]]:
        """Kept here, because a report may have more runs than the store remembers."""
        return [(run.history(), run.metrics) for run in self.runs]

    def _final(self, measure: str) -> list[Any]:
        predictor = self.runs[0].manifest.predictor
        return [history.final["networks"][predictor].get(measure) for history in self.histories if history.final]


def pool(runs: Iterable[Run], orders_apart: bool = False) -> list[Group]:
    """The finished runs, grouped, in order of first appearance. Of a repeat that comes twice, the first counts."""
    pooled: dict[str, tuple[Facts, dict[Repeat, Run]]] = {}
    places: dict[str, Facts] = {}  # the same images go by one name, wherever each run found them
    for run in (run for run in runs if run.status == "finished"):
        facts, repeat = _facts(run), repeat_of(run.config)
        facts |= places.setdefault(facts["data"], {key: facts[key] for key in LOCATION})
        facts |= {"order_seed": repeat[1]} if orders_apart else {}
        pooled.setdefault(_identity(facts), (facts, {}))[1].setdefault(repeat, run)
    everyone = [facts for facts, _ in pooled.values()]
    found = _differences(everyone, [next(iter(repeats.values())).config for _, repeats in pooled.values()])
    return [
        Group(tuple(repeats[repeat] for repeat in sorted(repeats)), facts, differences)
        for (facts, repeats), differences in zip(pooled.values(), found, strict=True)
    ]


def headline_of(groups: Iterable[Group]) -> str:
    return headline_metric(measures for group in groups for measures in group.measures)


def repeat_of(config: RunConfig) -> Repeat:
    return config.seed, config.seed_of_order if config.class_order == "shuffled" else None


def dataset_title(name: str, among: Collection[str]) -> str:
    """Its title or, where that is another's too, as much of the end of its path as tells them apart."""
    title, parts = catalog.title(name), Path(name).parts
    rivals = [Path(other).parts for other in among if other != name and title in (other, catalog.title(other))]
    lengths = (count for count in range(2, len(parts)) if all(parts[-count:] != other[-count:] for other in rivals))
    return str(Path(*parts[-next(lengths, len(parts)) :])) if rivals else title


def result_key(config: RunConfig, fingerprint: str, revision: int, weights: str | None) -> Hashable:
    """Equal for runs that stand for one another in a table, on whichever machine each was trained."""
    return _identity(_facts_of(config, fingerprint, revision, weights)), repeat_of(config)


def inputs_of(run: Run) -> tuple[str, int, str | None]:
    """The digests of what a run is made from besides its settings: images, code and pretrained weights."""
    about = run.manifest
    return about.fingerprint, about.revision, about.weights["sha256"] if about.weights else None


def _facts(run: Run) -> Facts:
    return _facts_of(run.config, *inputs_of(run))


def _facts_of(config: RunConfig, fingerprint: str, revision: int, weights: str | None) -> Facts:
    settings = {key: value for key, value in config.flat().items() if key not in with_role("repeat")}
    # Files are known by their content. Their folders differ between machines, and are not for a report to show.
    paths = {key: Path(settings[key]) for key in ("labels", "weights") if settings[key]}
    settings |= {key: path.name for key, path in paths.items() if path.is_absolute()}
    declarations = declared(config.method_type.parameters_type).items()
    settings |= {key: about.default for key, about in declarations if about.recipe and key not in settings}
    if config.split == "validation":  # which images are held out depends on the groups, and the fingerprint does not
        settings["validation_group"] = config.group
    return settings | {"data": fingerprint, "revision": revision, "weights_sha256": weights and weights[:12]}


def _identity(facts: Facts, ignored: Sequence[str] = ()) -> str:
    return json.dumps({k: v for k, v in facts.items() if k not in ignored and k not in LOCATION}, sort_keys=True)


def _differences(everyone: Sequence[Facts], configs: Sequence[RunConfig]) -> list[Facts]:
    values: defaultdict[Hashable, set[Any]] = defaultdict(set)
    for key in {key for facts in everyone for key in facts}:
        for facts in everyone:
            values[key, _rivals(key, facts)].add(facts.get(key))
    buffers = {facts["buffer_size"] for facts in everyone} - {0}
    paths = {facts["dataset"] for facts in everyone}

    def differs(key: str, facts: Facts, config: RunConfig) -> bool:
        seen = values[key, _rivals(key, facts)]
        if key == "buffer_size":  # against all that store images
            return bool(config.method_type.buffer_use) and len(seen | buffers) > 1
        if isinstance(config.params.get(key), bool | str) and key not in config.usual_switches():
            return True  # an ablation never goes by its method's bare name
        if key in ("crop", "flip") and facts["augment"] != "auto":  # the augmentation's name may say it already
            seen = {other[key] for other in everyone if other["augment"] == facts["augment"]}
        return key != "method" and len(seen) > 1

    def differences(facts: Facts, config: RunConfig) -> Facts:
        own = {key: value for key, value in facts.items() if differs(key, facts, config)}
        if "dataset" in own and own["dataset"] not in catalog.SOURCES:
            own["dataset"] = dataset_title(own["dataset"], paths)
        return own

    return list(map(differences, everyone, configs))


def _rivals(key: str, facts: Mapping[str, Any]) -> Hashable:
    """Names the groups against which a difference in `key` is news, and does not follow from another."""
    if key == "data":
        return tuple(facts[setting] for setting in ("dataset", "tint_strength", "image_size", *with_role("reading")))
    if key == "validation_group":
        return facts["data"], facts["split"]
    if key == "revision" and Revision.of(facts["revision"]).shape_filter:
        return facts["method"], facts["shape_filter"]
    if key == "weights_sha256":
        return facts["backbone"], facts["weights"]
    if key == "tint_strength" or key in LOCATION - {"dataset"}:
        return str(facts["dataset"])
    if key in with_role("transfer"):
        return is_pretrained(facts["backbone"])
    return None if key in RunConfig.model_fields and key != "buffer_size" else str(facts["method"])

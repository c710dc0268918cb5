"""A published table, trained again: the runs that it takes, and their figures beside the published ones."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

from pydantic import BaseModel, TypeAdapter, computed_field

from ccl.analysis.statistics import Spread
from ccl.errors import UserError, unknown
from ccl.methods import METHODS
from ccl.research.compare import pool
from ccl.settings import published
from ccl.settings.config import RunConfig
from ccl.settings.published import PublishedResult
from ccl.settings.resolve import method_named
from ccl.store.run import Run

# What the paper preset must be told. The rest of each protocol follows from that.
BENCHMARKS: dict[str, dict[str, Any]] = {
    "seq-mnist": {"dataset": "mnist", "scenario": "class"},
    "permuted-mnist": {"dataset": "mnist-permuted", "scenario": "domain"},
    "rotated-mnist": {"dataset": "mnist-rotated", "scenario": "domain"},
    "seq-cifar10": {"dataset": "cifar10", "scenario": "class"},
    "seq-cifar100": {"dataset": "cifar100", "scenario": "class"},
    "seq-cifar100-10": {"dataset": "cifar100", "scenario": "class", "tasks": 10},
    "seq-cifar100-20": {"dataset": "cifar100", "scenario": "class", "tasks": 20},
    "gcil-uniform": {"dataset": "cifar100", "scenario": "gcil-uniform"},
    "gcil-longtail": {"dataset": "cifar100", "scenario": "gcil-longtail"},
    "dn4il": {"dataset": "dn4il", "scenario": "domain"},
}
POINTS, DEVIATIONS = 3, 2
AGREEMENT = f"within {POINTS} points or {DEVIATIONS} published deviations"


class Cell(BaseModel, frozen=True):
    """One figure of a published table, and ours."""

    method: str
    revision: int
    command: str  # of the first seed's run
    device: str
    accuracies: tuple[float, ...]  # one for each seed
    published: PublishedResult

    @property
    def spread(self) -> Spread:
        return Spread.of(self.accuracies)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def gap(self) -> float:
        return round(fmean(self.accuracies) - self.published.mean, 2)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def agrees(self) -> bool | None:
        """None for runs that left the protocol: however close they come, they reproduce nothing."""
        if self.published.departures:
            return None
        return abs(self.gap) <= max(POINTS, DEVIATIONS * self.published.std)

    def figures(self) -> list[str]:
        """Ours, and the published one."""
        return [self.spread.show(), f"{self.published.mean:.1f} ± {self.published.std:.1f}"]


CELLS = TypeAdapter(list[Cell])


def plan(benchmark: str, methods: Sequence[str], seeds: int, departures: Mapping[str, Any]) -> list[RunConfig]:
    """The runs for `methods` or, if there are none, for all that have a published figure."""
    if benchmark not in BENCHMARKS:
        raise unknown("benchmark", benchmark, BENCHMARKS)
    for key in departures.keys() & {"method", "dataset"}:
        raise UserError(f"The {key} cannot be set here: the benchmark and its list of methods decide it.")
    if not (listed := _listed(benchmark, departures.get("buffer_size"))):
        raise UserError(f"No figures are published for {benchmark} with this buffer. Try --buffer-size 500.")
    configs = []
    for method in dict.fromkeys(methods or listed):
        if method not in listed:
            title = method_named(method).title
            raise UserError(
                f"{title} has no published figure on {benchmark} with this buffer. These have: {', '.join(listed)}."
            )
        settings = _protocol(benchmark, method) | dict(departures)
        first = RunConfig(**settings)
        if not published.beside(first):
            raise UserError(f"With these settings, {first.method_type.title} has no published figure on {benchmark}.")
        configs += [RunConfig(**settings | {"seed": first.seed + later}) for later in range(seeds)]
    return configs


def _protocol(benchmark: str, method: str) -> dict[str, Any]:
    """A Class-IL run gives the Task-IL figure too. Only a method that must know the task is trained with it."""
    settings = BENCHMARKS[benchmark] | {"method": method, "preset": "paper"}
    needs_task = settings["scenario"] == "class" and "class" not in METHODS[method].scenarios
    return settings | {"scenario": "task"} if needs_task else settings


def _listed(benchmark: str, buffer_size: Any) -> list[str]:
    """The methods that have a figure in the benchmark's table."""
    listed = []
    for name, method in METHODS.built_in.items():
        settings = _protocol(benchmark, name) | {"buffer_size": buffer_size}
        if method.from_scratch and settings["scenario"] in method.scenarios and published.beside(RunConfig(**settings)):
            listed.append(name)
    return listed


def cells(runs: Iterable[Run]) -> list[Cell]:
    """Those that the finished runs give."""
    return [
        Cell(
            method=group.method,
            revision=group.facts["revision"],
            command=group.config.command(for_sh=True),
            device=group.histories[0].environment["device_name"],
            accuracies=tuple(round(score, 2) for score in scores.values()),
            published=figure,
        )
        for group in pool(runs)
        for figure in published.beside(group.config)
        if (scores := group.scores(_metric(figure)))
    ]


def _metric(figure: PublishedResult) -> str:
    return "task_il_accuracy" if figure.setting == "Task-IL" else "average_accuracy"

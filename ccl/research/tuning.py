"""Tuning a method's values on the validation split, with one search and one budget for every method."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

from ccl.analysis.summary import headline
from ccl.analysis.tables import Table
from ccl.data.dataset import Dataset
from ccl.errors import Diverged, UserError
from ccl.jobs import estimate
from ccl.jobs.control import Progress
from ccl.jobs.threads import Threads
from ccl.jobs.trial import trial
from ccl.methods.params import Axes
from ccl.research.search import Values, search
from ccl.settings import tuned
from ccl.settings.config import RunConfig
from ccl.settings.experiment import Experiment
from ccl.settings.fields import as_text
from ccl.settings.resolve import method_named
from ccl.settings.tuned import Trial, Tuning
from ccl.store.run import Run

# Trains a throw-away run, wherever this user's runs are trained.
RunTrial = Callable[[Experiment, Progress], AbstractContextManager[Run]]

TRIALS, SEEDS = 10, 1
FIRST_SEED = 100  # reported results use seeds from 0
STUDIED = ("ccl", "er")
OPTIMISM = "The best of several trials is partly luck, so expect a smaller gain on the test split."


def in_this_process(experiment: Experiment, progress: Progress) -> AbstractContextManager[Run]:
    return trial(experiment, Threads(experiment.dataset), progress)


@dataclass(frozen=True)
class Tuner:
    """The tuning of one method. A parameter that `settings` name is held, and the others start from the preset."""

    settings: Mapping[str, Any]  # RunConfig's keywords
    trials: int = TRIALS
    seeds: int = SEEDS

    @staticmethod
    def for_each(
        methods: Sequence[str], settings: Mapping[str, Any], trials: int = TRIALS, seeds: int = SEEDS
    ) -> list["Tuner"]:
        """A parameter in `settings` goes to those of the methods that have it."""
        own = {name: method_named(name).parameters_type.model_fields.keys() for name in methods}
        parameters = set[str]().union(*own.values())
        return [
            Tuner(
                {k: v for k, v in settings.items() if k in own[name] or k not in parameters} | {"method": name},
                trials,
                seeds,
            )
            for name in methods
        ]

    @cached_property
    def start(self) -> RunConfig:
        if str(self.settings.get("split", "validation")) != "validation":
            raise UserError("Tuning never looks at the test split. Leave 'split' out.")
        return self._config({}, FIRST_SEED)

    @cached_property
    def dataset(self) -> Dataset:
        """Read once, so that all trials see the same images."""
        return Experiment(self.start).dataset

    @cached_property
    def axes(self) -> Axes:
        free = {name for name, value in self.start.params.items() if value and name not in self.settings}
        declared = self.start.method_type.parameters_type.search_axes()
        return {names: factor for axis, factor in declared.items() if (names := tuple(n for n in axis if n in free))}

    @property
    def runs(self) -> int:
        return (self.trials if self.axes else 1) * self.seeds

    def seconds(self) -> float:
        return self.runs * estimate.seconds(self.start)

    def search(self, progress: Progress = lambda done, total: None, train: RunTrial = in_this_process) -> Tuning:
        begun = 0

        def score(values: Values) -> float | None:
            nonlocal begun
            begun += 1
            return self._score(values, train, lambda share: progress((begun - 1 + share) * self.seeds, self.runs))

        first = {name: self.start.params[name] for axis in self.axes for name in axis}
        trials = search(first, self.axes, self.trials, score, self._fits)
        if tuned.best_of(trials).accuracy is None:
            raise UserError(f"{self.start.method_type.title} diverged in every trial. Hold lr at a far lower value.")
        return Tuning(
            method=self.start.method,
            buffer_size=self.start.buffer_size,
            seeds=self.seeds,
            trials=trials,
            settings=self.start.model_dump(mode="json"),
            held={name: value for name, value in self.start.params.items() if name in self.settings},
        )

    def _score(self, values: Values, train: RunTrial, report: Callable[[float], None]) -> float | None:
        scores: list[float] = []
        try:
            for seed in range(FIRST_SEED, FIRST_SEED + self.seeds):
                experiment = Experiment(self._config(values, seed), self.dataset)
                with train(experiment, lambda done, total: report((len(scores) + done / total) / self.seeds)) as run:
                    scores.append(headline(run.metrics) or 0)
        except Diverged:
            return None
        return round(fmean(scores), 2)

    def _config(self, values: Values, seed: int) -> RunConfig:
        return RunConfig(**{**self.settings, **values, "seed": seed, "split": "validation", "tuned": False})

    def _fits(self, values: Values) -> bool:
        try:
            self._config(values, FIRST_SEED)
        except UserError:
            return False
        return True


def seconds_for(tuners: Sequence[Tuner]) -> float:
    """A frozen backbone's features are computed once for all trials of all methods."""
    return sum(tuner.seconds() for tuner in tuners) + max(estimate.feature_seconds(tuner.start) for tuner in tuners)


def tune_all(tuners: Sequence[Tuner], progress: Progress, train: RunTrial = in_this_process) -> list[Tuning]:
    """The results are kept only once all are there, so that a stop leaves no method with an advantage."""
    costs, found = [tuner.seconds() for tuner in tuners], list[Tuning]()

    def report(done: float, total: float) -> None:
        progress(100 * (sum(costs[: len(found)]) + costs[len(found)] * done / total) / sum(costs), 100)

    for tuner in tuners:
        found.append(tuner.search(report, train))
    for tuner, tuning in zip(tuners, found, strict=True):
        if tuning.is_search:
            tuned.save(tuning, tuner.start)
    return found


def outcome(tuner: Tuner, tuning: Tuning) -> str:
    """Which later runs get these values."""
    config, title = tuner.start, tuner.start.method_type.title
    if not tuning.is_search:
        return f"{title} has no parameter left to search, so nothing is kept, and any earlier values still apply."
    runs = "with this scenario and network"
    if tuning.held and tuned.find(config, tuner.dataset)[0].held != tuning.held:
        held = ", ".join(f"{name}={as_text(value)}" for name, value in tuning.held.items())
        runs += f" that set {held}; the others keep the values that were tuned before"
    elif any(other.unlike(config) for other in tuned.find(config, tuner.dataset)):
        runs += ", unless their settings are nearer to those of an earlier tuning"
    return f"{title}'s values apply to runs on these images {runs}."


def table(tunings: Sequence[Tuning]) -> Table:
    def percent(tried: Trial) -> str:
        return "diverged" if tried.accuracy is None else f"{tried.accuracy:.1f}%"

    rows = [
        (method_named(t.method).title, len(t.trials), percent(t.trials[0]), percent(t.best), _changes(t))
        for t in tunings
    ]
    return Table(["Method", "Trials", "Validation, before", "After", "Changes"], rows, OPTIMISM)


def _changes(tuning: Tuning) -> str:
    before = tuning.trials[0].params
    moved = [
        f"{name} {before[name]:g} → {value:g}" for name, value in tuning.best.params.items() if value != before[name]
    ]
    held = "".join(f"; {name} held at {as_text(value)}" for name, value in tuning.held.items())
    unmoved = "none: the first values were the best" if tuning.is_search else "nothing to search"
    return (", ".join(moved) or unmoved) + held

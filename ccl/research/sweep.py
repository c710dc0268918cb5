"""Training many runs: each once, and a selection on validation data where the plan asks for one."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from ccl import store
from ccl.analysis.summary import headline
from ccl.errors import UserError
from ccl.jobs.queue import JobQueue
from ccl.research.compare import inputs_of, result_key
from ccl.research.plans import Plan
from ccl.settings.config import RunConfig
from ccl.settings.experiment import Experiment, fetch_weights
from ccl.settings.fields import with_role
from ccl.store.create import find, find_or_create
from ccl.store.run import Run

# Told of each run that has ended, how many have, and how many there are to train.
RunEnded = Callable[[Run, int, int], None]
Results = dict[str, Run]  # by the configuration, as JSON


@dataclass(frozen=True)
class SweepResult:
    runs: list[Run]  # with a selection, the winners on test data
    trials: list[Run] = field(default_factory=list)  # the candidates on validation data
    undecided: int = 0  # selections in which no candidate finished all its seeds
    missing: int = 0  # runs that were looked for and not found

    @property
    def complete(self) -> bool:
        return not self.undecided and all(run.status == "finished" for run in self.runs)


def runs_for(configs: Iterable[RunConfig]) -> list[Run]:
    """One run for each configuration, made if it is not in the store. None is trained."""
    runs = []
    for config in configs:
        fetch_weights(config)
        runs.append(find_or_create(Experiment(config))[0])
    return runs


def train_all(configs: Iterable[RunConfig], queue: JobQueue, progress: RunEnded | None = None) -> list[Run]:
    """One run for each configuration. Finished runs are kept as they are, and broken ones go on."""
    runs = runs_for(configs)
    waiting, ended = [run for run in dict.fromkeys(runs) if run.status != "finished"], []

    def report(run: Run) -> None:
        ended.append(run)
        if progress:
            progress(run, len(ended), len(waiting))

    queue.train_all(waiting, report)
    return runs


def sweep(plan: Plan, queue: JobQueue, progress: RunEnded | None = None) -> SweepResult:
    return _carry_out(plan, lambda configs: train_all(configs, queue, progress))


def collect(plan: Plan) -> SweepResult:
    """The plan's finished runs in the store, imported ones too. Nothing is trained."""
    finished = (run for run in reversed(store.list_runs()) if run.status == "finished")
    stored = {result_key(run.config, *inputs_of(run)): run for run in finished}

    def look_up(config: RunConfig) -> Run | None:
        experiment = Experiment(config)
        if (own := find(experiment)) and own.status == "finished":
            return own
        weights = config.transfer.weights.checksum() if config.transfer else None
        return stored.get(result_key(config, experiment.fingerprint, experiment.revision, weights))

    return _carry_out(plan, lambda configs: list(map(look_up, configs)))


def first_round(plan: Plan) -> list[RunConfig]:
    """The runs that are known before any has trained."""
    return [_on("validation", config) for config in plan.configs] if plan.select else plan.configs


def shard(plan: Plan, part: str) -> Plan:
    """One part, such as 2/8. The runs are dealt out in turn, and the candidates of one selection stay together."""
    number, _, count = part.partition("/")
    if not (number.isdecimal() and count.isdecimal() and 1 <= int(number) <= int(count)):
        raise UserError(f"--shard cannot be '{part}'. Write I/N, such as 2/8, where I counts from 1 to N.")
    units = list(_contests(plan, plan.configs)) if plan.select else [[[config]] for config in plan.configs]
    own = units[int(number) - 1 :: int(count)]
    return replace(plan, configs=[config for unit in own for candidate in unit for config in candidate])


def _carry_out(plan: Plan, obtain: Callable[[list[RunConfig]], Sequence[Run | None]]) -> SweepResult:
    configs = first_round(plan)
    found = obtain(configs)
    if not plan.select:
        return SweepResult(list(filter(None, found)), missing=found.count(None))
    trials = {config.model_dump_json(): run for config, run in zip(configs, found, strict=True) if run}
    winners = [_best(candidates, trials) for candidates in _contests(plan, configs)]
    final = obtain([_on("test", config) for winner in winners for config in winner])
    return SweepResult(
        list(filter(None, final)), list(trials.values()), winners.count([]), [*found, *final].count(None)
    )


def _contests(plan: Plan, configs: Sequence[RunConfig]) -> list[list[list[RunConfig]]]:
    """For each selection its candidates, and for each of those its repeats."""
    contests: dict[str, dict[str, list[RunConfig]]] = {}
    for config in configs:
        flat = config.flat() | dict.fromkeys(with_role("repeat"))
        contest = repr([flat.get(key) for key in plan.compared])
        contests.setdefault(contest, {}).setdefault(repr(flat), []).append(config)
    return [list(candidates.values()) for candidates in contests.values()]


def _best(candidates: Iterable[list[RunConfig]], trials: Results) -> list[RunConfig]:
    """The first with the highest mean. One that failed on any seed is out, or failing would raise its mean."""
    scored = []
    for repeats in candidates:
        runs = [run for c in repeats if (run := trials.get(c.model_dump_json())) and run.status == "finished"]
        if len(runs) == len(repeats):
            scored.append((round(fmean(headline(run.metrics) or 0 for run in runs), 9), repeats))
    return max(scored, key=lambda entry: entry[0], default=(0, []))[1]


def _on(split: str, config: RunConfig) -> RunConfig:
    return config.model_copy(update={"split": split})

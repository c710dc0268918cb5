"""Training many runs: each once, and a selection on validation data where the plan asks for one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from ccl import store
from ccl.jobs.queue import JobQueue
from ccl.research.compare import pool
from ccl.research.plans import Plan
from ccl.settings.config import RunConfig
from ccl.store.run import Run

# Told of each run that has ended, how many have, and how many there are to train.
Progress = Callable[[Run, int, int], None]


@dataclass(frozen=True)
class Outcome:
    runs: list[Run]  # with a selection, the winners on test data
    trials: list[Run] = field(default_factory=list)  # the candidates on validation data
    undecided: int = 0  # selections in which no candidate finished all its seeds

    @property
    def complete(self) -> bool:
        return not self.undecided and all(run.status == "finished" for run in self.runs)


def train_all(configs: Iterable[RunConfig], queue: JobQueue, progress: Progress | None = None) -> list[Run]:
    """One run for each configuration. Finished runs are kept as they are, and broken ones go on."""
    runs = [store.find_or_create(config)[0] for config in configs]
    waiting, ended = [run for run in dict.fromkeys(runs) if run.status != "finished"], []

    def report(run: Run) -> None:
        ended.append(run)
        if progress:
            progress(run, len(ended), len(waiting))

    queue.train_all(waiting, report)
    return runs


def sweep(plan: Plan, queue: JobQueue, progress: Progress | None = None) -> Outcome:
    if not plan.select:
        return Outcome(train_all(plan.configs, queue, progress))
    trials = train_all((_on("validation", config) for config in plan.configs), queue, progress)

    contests: dict[str, dict[str, list[Run]]] = {}
    for run in trials:
        flat = run.config.flat() | {"seed": None}
        contest = repr([flat.get(key) for key in plan.compared])
        contests.setdefault(contest, {}).setdefault(repr(flat), []).append(run)

    winners = [_best(candidates.values()) for candidates in contests.values()]
    configs = [_on("test", run.config) for winner in winners for run in winner]
    return Outcome(train_all(configs, queue, progress), trials, winners.count([]))


def _best(candidates: Iterable[list[Run]]) -> list[Run]:
    """The first with the highest mean. One that failed on any seed is out, or failing would raise its mean."""
    whole = [runs for runs in candidates if all(run.status == "finished" for run in runs)]
    return max(whole, key=lambda runs: pool(runs)[0].spread("average_accuracy").mean or 0, default=[])


def _on(split: str, config: RunConfig) -> RunConfig:
    return config.model_copy(update={"split": split})

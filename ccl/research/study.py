"""The shape study: does the shape learner help on this data?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ccl.analysis.statistics import MOST_SEEDS, Paired, Spread, Verdict
from ccl.analysis.summary import METRICS
from ccl.analysis.tables import Table
from ccl.errors import UserError
from ccl.methods.er import ER
from ccl.methods.fingerprint import Revision
from ccl.research.compare import headline_of, pool
from ccl.settings.config import RunConfig
from ccl.settings.fields import as_text
from ccl.store.run import Run

SEEDS = range(2, 101)
FULL, CONTROL, NO_SHAPE, BASELINE = "ccl", "rgb-control", "no-shape-learner", "er"


@dataclass(frozen=True)
class Arm:
    title: str
    switches: dict[str, Any]


ARMS = {
    FULL: Arm("Full CCL", {}),
    CONTROL: Arm("Control: second network fed RGB", {"shape_filter": "rgb"}),
    "no-sharing": Arm("No sharing with the shape learner", {"mutual_sharing": False}),
    NO_SHAPE: Arm("No shape learner", {"shape_learner": False}),
    "no-semantic-memory": Arm("No semantic memory", {"semantic_memory": False}),
    BASELINE: Arm("Neither (ER)", {"method": "er"}),
}
# The arms whose answers owe nothing to shape, besides the control, as a sentence names them.
RIVALS = {BASELINE: "ER", NO_SHAPE: "CCL without its shape learner", "no-sharing": "CCL without sharing"}


def plan(settings: Mapping[str, Any], seeds: int) -> dict[str, list[RunConfig]]:
    """Every arm's runs. `settings` are RunConfig's keywords for full CCL; their seed is the first."""
    if seeds not in SEEDS:
        raise UserError(f"A study takes {SEEDS[0]} to {SEEDS[-1]} seeds, not {seeds}: one seed gives no interval.")
    if settings.get("method", "ccl") != "ccl":
        raise UserError("The shape study is of CCL. Leave 'method' out.")
    full = RunConfig(**{**settings, "method": "ccl"})
    for key, value in (switch for arm in ARMS.values() for switch in arm.switches.items()):
        if full.params.get(key) == value:
            raise UserError(f"The study sets {key}={as_text(value)} itself, in one of its arms. Leave it out.")

    # As in the paper, ER keeps its own tuned values, unless they are asked for. All else is shared.
    asked = {**(settings.get("params") or {}), **settings}
    baseline = full.model_dump(exclude={"params"}) | {
        k: asked[k] for k in (*ER.parameters_type.model_fields, "tuned") if k in asked
    }
    return {
        name: [
            RunConfig(**(baseline if name == BASELINE else full.flat()) | arm.switches | {"seed": seed})
            for seed in range(full.seed, full.seed + seeds)
        ]
        for name, arm in ARMS.items()
    }


def by_seed(arms: Mapping[str, Sequence[RunConfig]]) -> list[RunConfig]:
    """All arms' runs in the order of training: every arm's first seed, then every arm's second."""
    return [config for configs in zip(*arms.values(), strict=True) for config in configs]


def by_arm(runs: Sequence[Run]) -> dict[str, Sequence[Run]]:
    """The runs of `by_seed`, sorted back into their arms."""
    return {name: runs[place :: len(ARMS)] for place, name in enumerate(ARMS)}


@dataclass(frozen=True)
class Contrast:
    """Full CCL minus one arm, on the seeds that both have finished."""

    arm: str
    seeds: list[int]
    paired: Paired

    @property
    def title(self) -> str:
        return "its RGB control" if self.arm == CONTROL else f"the best arm without shape, {RIVALS[self.arm]},"

    def words(self) -> str:
        low, high = self.paired.interval
        return f"from {self.title} by {self.paired.difference:+.1f} points (95% interval {low:+.1f} to {high:+.1f})"

    def as_json(self) -> dict[str, Any]:
        paired = self.paired
        return {"difference": paired.difference, "interval": list(paired.interval), "verdict": paired.verdict}


@dataclass(frozen=True)
class Study:
    runs: dict[str, list[Run]]
    seeds: list[int]
    arms: dict[str, list[float | None]]  # the metric for each of `seeds`; None for a run that is not finished
    control: Contrast
    rival: Contrast  # with the best of RIVALS
    metric: str = "average_accuracy"

    @property
    def contrasts(self) -> list[Contrast]:
        """The smaller gain first: it is the one to quote."""
        return sorted([self.control, self.rival], key=lambda contrast: contrast.paired.difference)

    @property
    def paired(self) -> Paired:
        return self.control.paired

    @property
    def verdict(self) -> Verdict:
        """It must hold against both arms."""
        return self.paired.verdict if self.paired.verdict == self.rival.paired.verdict else "inconclusive"

    @property
    def is_mixed(self) -> bool:
        return self.paired.difference * self.rival.paired.difference < 0

    @property
    def more_seeds(self) -> int | None:
        first, second = (contrast.paired.more_seeds for contrast in self.contrasts)
        return None if self.is_mixed or first is None or second is None else max(first, second)

    def sentence(self) -> str:
        first, second = (contrast.words() for contrast in self.contrasts)
        seeds = min(len(contrast.seeds) for contrast in self.contrasts)
        evidence = f"over {seeds} paired seeds, CCL differs {first}, and {second}."
        if self.verdict != "inconclusive":
            return f"Shape {self.verdict} here: {evidence}"
        if self.is_mixed:
            return f"Inconclusive: {evidence} The two point in opposite ways, and a verdict needs both."
        if (more := self.more_seeds) is None:
            return f"Inconclusive: {evidence} Even {MOST_SEEDS:,} seeds would be unlikely to settle it."
        return f"Inconclusive: {evidence} If both are real, about {more} more seeds would probably show it."

    def caveats(self) -> list[str]:
        """What a reader must know to weigh the verdict."""
        notes = list(dict.fromkeys(leak for run in self.runs.get(FULL, ()) for leak in run.manifest.leaks))
        full, alone = (Spread.of(self.arms.get(name, ())).mean for name in (FULL, NO_SHAPE))
        if full is not None and alone is not None and alone > full:
            notes.append(f"CCL scored higher with no second network at all: {alone:.1f} against {full:.1f}.")
        if missing := [str(seed) for seed in self.seeds if any(seed not in c.seeds for c in self.contrasts)]:
            notes.append(f"Seeds without a finished pair are left out, which may bias it: {', '.join(missing)}.")
        if any(len(set(contrast.paired.differences)) == 1 for contrast in self.contrasts):
            notes.append("Every seed gave the same difference, so the interval has no width. Use more test images.")
        return notes

    def table(self) -> Table:
        spreads = {ARMS[name].title: Spread.of(values) for name, values in self.arms.items()}
        rows = [(title, spread.n, spread.show()) for title, spread in spreads.items()]
        return Table(["Arm", "Seeds", f"{METRICS[self.metric].title} (%)"], rows, self.sentence())

    def as_json(self) -> dict[str, Any]:
        return {
            "metric": self.metric,
            "arms": self.arms,
            "difference": self.paired.difference,
            "interval": list(self.paired.interval),
            "verdict": self.verdict,
            "more_seeds": self.more_seeds,
            "best_without_shape": self.rival.arm,
            "against": {contrast.arm: contrast.as_json() for contrast in self.contrasts},
            "seeds": self.seeds,
            "sentence": self.sentence(),
            "caveats": self.caveats(),
            "runs": {name: [run.id for run in runs] for name, runs in self.runs.items()},
        }


def conclude(arms: Mapping[str, Sequence[Run]]) -> Study:
    """The verdict from the runs of a plan. They are paired by seed, in whatever order they come."""
    groups = {name: pool(runs) for name, runs in arms.items()}
    for name, found in groups.items():
        if len(found) > 1:
            raise UserError(f"The runs of arm '{name}' differ in more than their seed: {found[0].label}.")
    metric = headline_of(group for found in groups.values() for group in found)
    scores = {
        name: {seed: score for group in found for (seed, _), score in group.scores(metric).items()}
        for name, found in groups.items()
    }
    contrasts = {name: _contrast(name, scores) for name in (CONTROL, *RIVALS)}
    control, *rivals = (contrast if len(contrast.seeds) >= SEEDS[0] else None for contrast in contrasts.values())
    rival = min(filter(None, rivals), key=lambda contrast: contrast.paired.difference, default=None)
    if control is None or rival is None:
        cause = next((error for runs in arms.values() for run in runs if (error := run.read_status().error)), "")
        needed = "A verdict needs two seeds that CCL, its control and another arm without shape have all finished."
        raise UserError(f"{needed} {cause}".strip())
    full, twin = groups[FULL][0], groups[CONTROL][0]
    codes = {Revision.of(group.facts["revision"]).code for group in (full, twin)}
    if len(codes) > 1 or full.identity("shape_filter", "revision") != twin.identity("shape_filter", "revision"):
        raise UserError("CCL and its control differ in more than what the second network sees. Plan the study again.")

    seeds = sorted({run.config.seed for runs in arms.values() for run in runs})
    return Study(
        runs={name: list(runs) for name, runs in arms.items()},
        seeds=seeds,
        arms={name: [by_seed.get(seed) for seed in seeds] for name, by_seed in scores.items()},
        control=control,
        rival=rival,
        metric=metric,
    )


def _contrast(arm: str, scores: Mapping[str, Mapping[int, float | None]]) -> Contrast:
    full, other = ({s: a for s, a in scores.get(name, {}).items() if a is not None} for name in (FULL, arm))
    both = sorted(full.keys() & other.keys())
    return Contrast(arm, both, Paired.of([full[seed] for seed in both], [other[seed] for seed in both]))

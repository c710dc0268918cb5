"""CCL+ against its RGB twin, the methods as they ship, and ER, DER++ and CLS-ER with the same additions.

python benchmarks/plus.py cifar10 --data cifar10.npz
python benchmarks/plus.py fashion --arms ccl-plus ccl cls-er

Each arm with additions is first tuned on validation data, over as many trials as the others. Then all run on fresh
seeds. Finished runs are kept in --keep, so the script can be stopped and started again.
"""

import argparse
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import plus_rivals  # noqa: F401  # registers them
import torch
from accuracy import spread
from filelock import FileLock
from scipy import stats

import ccl
from ccl.analysis.metrics import mean_of_known
from ccl.methods import METHODS
from ccl.paths import home, write_whole
from ccl.research.tuning import FIRST_SEED
from ccl.settings.experiment import Experiment
from ccl.training import devices
from ccl.training.evaluation import score
from ccl.training.loading import TaskLoader
from ccl.training.loop import Trainer

FRESH_SEED = 20  # no tuning and no other table has used these
Values = dict[str, Any]
Measure = Callable[[ccl.RunConfig, tuple[str, ...]], dict[str, float]]
# Every search starts from the plain method's tuned weights, with the recipe of CCL+. It then tries these changes
# one by one, and keeps those that help.
CHANGES: tuple[dict[str, float], ...] = ({"lr": 2}, {"horizon": 1.5, "stable_horizon": 1.5}, {"shift": 1.5})


@dataclass(frozen=True)
class Arm:
    title: str
    method: str
    plain: str | None = None  # the method that it adds to; without one, it runs as it ships
    fixed: Values = field(default_factory=dict)
    answers: tuple[str, ...] = ()  # the networks that validation chooses among; by default the predictor


ARMS = {
    "ccl-plus": Arm("CCL+", "ccl-plus", "ccl"),
    "ccl": Arm("CCL as it ships", "ccl"),
    "cls-er": Arm("CLS-ER as it ships", "cls-er"),
    "twin": Arm("CCL+ with an RGB twin", "ccl-plus", "ccl", {"shape_filter": "rgb"}),
    "er-plus": Arm("ER with the additions", "er-plus", "er"),
    "derpp-plus": Arm("DER++ with the additions", "derpp-plus", "derpp"),
    "cls-er-plus": Arm("CLS-ER with the additions", "cls-er-plus", "cls-er", answers=("stable", "vote")),
}


def measure(config: ccl.RunConfig, networks: tuple[str, ...]) -> dict[str, float]:
    """The run's FLOPs and final accuracies. Scoring after the earlier tasks is cut short: it changes no weight."""
    device, dataset = torch.device("cpu"), Experiment(config).dataset
    whole = Experiment(config, dataset).scenario
    brief = Experiment(config.model_copy(update={"test_per_class": 1}), dataset).scenario
    with devices.using(device, threads=1):
        method = Experiment(config, dataset).method(device)
        found = {"flops": float(sum(result["flops"] for result in Trainer(method, brief, watched=False).results()))}
        tests = [TaskLoader(method, whole).test(task) for task in range(len(whole.tasks))]
        names = dict.fromkeys([*networks, method.predictor, *method.voters(method.predictor)[:1]])
        found |= {name: mean_of_known(score(method, name, whole, tests)["accuracy"]) for name in names}
    return found | {"predictor": found[method.predictor]}


@dataclass
class Bench:
    dataset: str
    data: str | None
    keep: Path
    trials: int

    def run(self, arm: Arm, values: Values, seed: int, split: str, measure: Measure = measure) -> dict[str, float]:
        asked = {"dataset": self.dataset, "method": arm.method, "seed": seed, "split": split, "device": "cpu"}
        config = ccl.RunConfig(**asked | values | arm.fixed)
        key = json.dumps([config.model_dump(exclude_defaults=True), METHODS[arm.method].revision], sort_keys=True)
        if key not in self.kept():
            config = ccl.RunConfig(**config.flat() | {"dataset": self.data}, tuned=False) if self.data else config
            found = measure(config, arm.answers)
            with FileLock(f"{self.keep}.lock"):  # other arms may be running beside these
                write_whole(self.keep, json.dumps(self.kept() | {key: found}, indent=1).encode())
        return self.kept()[key]

    def kept(self) -> dict[str, dict[str, float]]:
        return json.loads(self.keep.read_text("utf-8")) if self.keep.exists() else {}

    def tune(self, arm: Arm) -> tuple[Values, str]:
        """The arm's values, and the network that answers."""
        if not arm.plain:
            return {}, "predictor"

        def trial(values: Values) -> tuple[float, str]:
            found = self.run(arm, values, FIRST_SEED, "validation")
            accuracy, network = max((found[name], name) for name in arm.answers or ["predictor"])
            numbers = {key: value for key, value in values.items() if isinstance(value, float)}
            print(f"{arm.title}, validation {accuracy:.1f} ({network}): {numbers}", flush=True)
            return accuracy, network

        plain = ccl.RunConfig(dataset=self.dataset, method=arm.plain).params
        values = METHODS[arm.method].parameters_type().model_dump() | {k: v for k, v in plain.items() if k != "lr"}
        if not self.trials:
            return values, "predictor"
        best = trial(values)
        for change in CHANGES[: self.trials - 1]:
            changed = values | {key: round(values[key] * by, 6) for key, by in change.items() if key in values}
            if (found := trial(changed))[0] > best[0]:
                values, best = changed, found
        return values, best[1]


def report(rows: dict[str, list[float]], flops: dict[str, float]) -> None:
    first, lead = next(iter(rows.items()))
    print(f"\n| Method | Accuracy | Lead of {first}, with its 95% interval | TFLOPs |\n" + "|---" * 4 + "|")
    for title, values in rows.items():
        gap = ""
        if title != first:
            gap = f"{fmean(lead) - fmean(values):.1f}"
        if gap and len(values) > 1:
            gap += " ({:.1f} to {:.1f})".format(*stats.ttest_rel(lead, values).confidence_interval())
        cost = f"{flops[title] / 1e12:.2f}" if title in flops else ""
        print(f"| {title} | {spread(values)} | {gap} | {cost} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset")
    parser.add_argument("--data", help="a path that holds the dataset, in place of its download")
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=list(ARMS))
    parser.add_argument("--seeds", type=int, default=5, help="0 only tunes")
    parser.add_argument("--trials", type=int, choices=range(len(CHANGES) + 2), default=len(CHANGES) + 1)
    parser.add_argument("--keep", type=Path, default=home() / "plus.json")
    options = parser.parse_args()
    bench = Bench(options.dataset, options.data, options.keep, options.trials)
    arms = [ARMS[name] for name in options.arms]
    # The twin is a control, so it gets the very values of CCL+.
    tuned = [bench.tune(ARMS["ccl-plus"] if arm.fixed else arm) for arm in arms]
    rows, flops = dict[str, list[float]](), dict[str, float]()
    for seed in range(FRESH_SEED, FRESH_SEED + options.seeds):
        for arm, (values, network) in zip(arms, tuned, strict=True):
            found = bench.run(arm, values, seed, "test")
            print(f"{arm.title}, seed {seed}: {found[network]:.1f}", flush=True)
            rows.setdefault(arm.title, []).append(found[network])
            flops[arm.title] = found["flops"]
            if arm.method == "ccl-plus":
                rows.setdefault(f"{arm.title}, semantic memory alone", []).append(found["semantic"])
    if rows:
        report(rows, flops)


if __name__ == "__main__":
    main()

"""Tune the lecture preset on validation data, with one search and one budget for every method.

python benchmarks/tune.py fashion class
python benchmarks/tune.py cifar10 class --data cifar10.npz --trials 8 --seeds 1
"""

import argparse
import itertools
import json
from collections.abc import Callable
from statistics import fmean
from typing import Any

import torch
from filelock import FileLock

from ccl import RunConfig, UserError
from ccl.methods import METHODS
from ccl.methods.params import Axes
from ccl.paths import atomic_write, home
from ccl.settings import assembly
from ccl.settings.presets import TUNED
from ccl.training.loop import Trainer

Values = dict[str, float]

FIRST_SEED = 100  # reported results use seeds from 0


def validation_accuracy(settings: dict[str, Any], seeds: int) -> float:
    scores = []
    for seed in range(FIRST_SEED, FIRST_SEED + seeds):
        try:
            config = RunConfig(**settings, seed=seed, split="validation")
            scenario = assembly.scenario_of(config, assembly.dataset_of(config))
            method = assembly.method_of(config, scenario, torch.device("cpu"))
            *_, result = Trainer(method, scenario, watched=False).results()
        except UserError:  # out of range, or diverged
            return 0
        scores.append(fmean(result["networks"][method.predictor]["accuracy"]))
    return fmean(scores)


def search(start: Values, axes: Axes, trials: int, score: Callable[[Values], float]) -> list[tuple[float, Values]]:
    """Walk each axis both ways for as long as that helps; then go round again with smaller steps."""
    tried = [(score(start), start)]
    patience = 2 if len(axes) == 1 else 1  # a method with one axis spends its budget looking further
    for power, axis in itertools.product((1, 0.5, 0.25), axes):
        factor = axes[axis] ** power
        centre = max(tried, key=lambda trial: trial[0])
        for step in (factor, 1 / factor):
            (record, values), misses = centre, 0
            while len(tried) < trials and misses < patience:
                values = values | {name: float(f"{values[name] * step:.2g}") for name in axis}
                if any(all(abs(values[name] / old[name] - 1) < 0.06 for name in values) for _, old in tried):
                    break
                tried.append((score(values), values))
                misses += tried[-1][0] <= record
                record = max(record, tried[-1][0])
    return tried


def tune(case: str, settings: dict[str, Any], trials: int, seeds: int) -> None:
    axes = METHODS[settings["method"]].parameters_type.search_axes()
    preset = RunConfig(**settings).params

    def score(values: Values) -> float:
        accuracy = validation_accuracy(settings | values, seeds)
        print(f"{case} {settings['method']} {values}: {accuracy:.1f}", flush=True)
        return accuracy

    tried = search({name: preset[name] for axis in axes for name in axis}, axes, trials, score)
    accuracy, best = max(tried, key=lambda trial: trial[0])
    entry = {"params": best, "validation_accuracy": round(accuracy, 1), "trials": len(tried), "seeds": seeds}
    with FileLock(home() / "tuning.lock"):
        tuned = json.loads(TUNED.read_text("utf-8"))
        tuned.setdefault(case, {})[settings["method"]] = entry
        with atomic_write(TUNED) as file:
            file.write(json.dumps(tuned, indent=1, sort_keys=True).encode() + b"\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset")
    parser.add_argument("scenario")
    parser.add_argument("--data", help="a path that holds the dataset, in place of its download")
    parser.add_argument("--backbone", help="in place of the preset's; its name is added to the entry's")
    parser.add_argument("--methods", nargs="+", default=list(METHODS))
    parser.add_argument("--trials", type=int, default=12)
    parser.add_argument("--seeds", type=int, default=2)
    options = parser.parse_args()
    torch.set_num_threads(1)
    for method in options.methods:
        if options.scenario in METHODS[method].scenarios:
            settings = {"dataset": options.data or options.dataset, "scenario": options.scenario, "method": method}
            name = "-".join(filter(None, [options.dataset, options.backbone]))
            tune(f"{name}/{options.scenario}", settings | {"backbone": options.backbone}, options.trials, options.seeds)


if __name__ == "__main__":
    main()

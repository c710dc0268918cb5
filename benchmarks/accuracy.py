"""Test accuracy of the lecture preset over several seeds, and whether each method behaves as it is known to.

python benchmarks/accuracy.py
python benchmarks/accuracy.py --dataset cifar10.npz --flip --train-per-class 1000 --buffer-size 200
"""

import argparse
import sys
from statistics import fmean, stdev
from typing import Any

import ccl
from app.method_table import scenarios_recorded
from ccl.methods import METHODS

Results = dict[str, list[ccl.Run]]

FAR_ABOVE = 1.5  # times SGD's accuracy
REGULARISERS = ("ewc", "oewc", "si", "lwf")
# A-GEM only constrains its gradient with what it stores, and is known to gain little in Class-IL.
REHEARSERS = ("er", "der", "derpp", "er-ace", "co2l", "cls-er", "ccl", "icarl")


def train_all(names: list[str], scenario: str, seeds: int, settings: dict[str, Any]) -> Results:
    served = [name for name in names if scenario in METHODS[name].scenarios]
    return {
        name: [ccl.train(ccl.RunConfig(method=name, scenario=scenario, seed=seed, **settings)) for seed in range(seeds)]
        for name in served
    }


def metric(runs: list[ccl.Run], key: str = "average_accuracy") -> list[float]:
    return [value for run in runs if (value := run.metrics[key]) is not None]


def last_task_share(runs: list[ccl.Run]) -> list[float]:
    return [100 * shares[-1] for run in runs if (shares := run.as_json()["task_probabilities"])]


def spread(values: list[float]) -> str:
    return "n/a" if not values else f"{fmean(values):.1f}" + (f" ± {stdev(values):.1f}" if len(values) > 1 else "")


def print_table(results: Results) -> None:
    print("| Method | Accuracy | Task-IL accuracy | Forgetting | Last task's share | Seconds |\n" + "|---" * 6 + "|")
    for name, runs in results.items():
        columns = [
            *(metric(runs, key) for key in ("average_accuracy", "task_il_accuracy", "forgetting")),
            last_task_share(runs),
        ]
        seconds = fmean(run.history().seconds for run in runs)
        print(f"| {METHODS[name].title} | {' | '.join(map(spread, columns))} | {seconds:.0f} |")


def known_behaviour(scenario: str, results: Results) -> dict[str, bool]:
    accuracy = {name: fmean(metric(runs)) for name, runs in results.items()}
    claims = {}
    if scenario == "class" and "sgd" in results:
        for name in accuracy.keys() & REGULARISERS:
            claims[f"{name} fails in Class-IL"] = accuracy[name] < FAR_ABOVE * accuracy["sgd"]
        for name in accuracy.keys() & REHEARSERS:
            claims[f"{name} is far above SGD"] = accuracy[name] > FAR_ABOVE * accuracy["sgd"]
    if scenario == "class" and {"er", "ccl"} <= results.keys():
        claims["CCL is at least 4 points above ER"] = accuracy["ccl"] >= accuracy["er"] + 4
        shares = {name: fmean(last_task_share(results[name])) for name in ("er", "ccl")}
        claims["CCL is less biased to the last task than ER"] = shares["ccl"] < shares["er"]
    for later, earlier in (("bir", "dgr"), ("gem", "agem")):
        if scenario == "class" and {later, earlier} <= results.keys():
            claims[f"{later} beats {earlier} in Class-IL"] = accuracy[later] > accuracy[earlier]
    if scenario == "task" and "sgd" in results:
        claims["SGD forgets in Task-IL"] = fmean(metric(results["sgd"], "forgetting")) > 2
        for name in accuracy.keys() & REGULARISERS:
            claims[f"{name} beats SGD in Task-IL"] = accuracy[name] > accuracy["sgd"]
    for name in results.keys() & {"pnn", "separate", "packnet", "pathnet"}:
        claims[f"{name} forgets exactly nothing"] = not any(metric(results[name], "forgetting"))
    return claims


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--dataset", default="fashion")
    parser.add_argument("--scenarios", nargs="+", default=["class", "task"])
    parser.add_argument("--methods", nargs="+", default=list(filter(scenarios_recorded, METHODS)))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--buffer-size", type=int)
    parser.add_argument("--train-per-class", type=int)
    parser.add_argument("--test-per-class", type=int)
    parser.add_argument("--flip", action="store_true", default=None, help="mirror a file's images, as CIFAR-10's are")
    parser.add_argument("--backbone")
    parser.add_argument("--device")
    options = vars(parser.parse_args())
    given = ("dataset", "buffer_size", "train_per_class", "test_per_class", "flip", "backbone", "device")
    settings = {key: options[key] for key in given if options[key] is not None}
    claims: dict[str, bool] = {}
    for scenario in options["scenarios"]:
        results = train_all(options["methods"], scenario, options["seeds"], settings)
        print(f"\n{scenario}\n")
        print_table(results)
        if not options["backbone"]:  # the claims are about the preset's own networks
            claims |= known_behaviour(scenario, results)
    for claim, holds in sorted(claims.items()):
        print("holds:" if holds else "FAILS:", claim)
    sys.exit(not all(claims.values()))


if __name__ == "__main__":
    main()

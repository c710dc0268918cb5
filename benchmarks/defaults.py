"""Every method's default on every bundled dataset that it serves: none may diverge, and each learns its first task.

python benchmarks/defaults.py
"""

import itertools
import sys

import torch

import ccl
from ccl.data import bundled, catalog
from ccl.methods import METHODS
from ccl.settings.experiment import Experiment
from ccl.training.loop import Trainer

LEAST_GAIN = 0.2  # of the way from guessing to a perfect score


def main() -> None:
    torch.set_num_threads(1)
    failed = []
    for source, (name, method) in itertools.product(bundled.SOURCES, METHODS.items()):
        if not set(method.scenarios) & set(catalog.scenarios(source)):
            continue
        config = ccl.RunConfig(dataset=source.name, method=name, split="validation")
        scenario = Experiment(config).scenario
        learner = Experiment(config).method(torch.device("cpu"))
        first = next(Trainer(learner, scenario, watched=False).results())["networks"][learner.predictor]["accuracy"][0]
        assert first is not None
        guessing = 100 / (len(scenario.outputs) if method.pools_tasks else len(scenario.task_outputs[0]))
        print(f"{source.name} {config.scenario} {name}: {first:.0f}% on task 1, where guessing gives {guessing:.0f}%")
        if first < guessing + LEAST_GAIN * (100 - guessing):
            failed.append(f"{source.name} {name}")
    sys.exit(f"Not learned: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()

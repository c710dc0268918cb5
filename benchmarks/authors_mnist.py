"""Train the code behind the published MNIST tables on our tasks: the same angles or permutations, and values.

A figure that misses the published one in both programs is owed to the tasks or the values, not to our method.

git clone --branch neurips2020 https://github.com/aimagelab/mammoth && pip install quadprog
python benchmarks/authors_mnist.py mammoth rotated-mnist --methods oewc agem
"""

import argparse
import importlib
import sys
from contextlib import chdir
from functools import partial
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace
from typing import Any
from unittest.mock import MagicMock

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ccl import RunConfig
from ccl.analysis.statistics import Spread
from ccl.data.dataset import Split
from ccl.research import reproduce
from ccl.settings.experiment import Experiment

# Their name for each method, and for those of its parameters that we name otherwise.
METHODS = {
    "sgd": ("sgd", {}),
    "oewc": ("ewc_on", {"e_lambda": "strength"}),
    "si": ("si", {"c": "strength", "xi": "damping"}),
    "er": ("er", {"minibatch_size": "replay_batch_size"}),
    "gem": ("gem", {"gamma": "margin"}),
    "agem": ("agem", {"minibatch_size": "replay_batch_size"}),
}
FISHER_BATCHES = 20  # of a task's 469: their Online EWC takes a pass for each image


def their_modules(folder: Path) -> tuple[Any, Any]:
    sys.path.insert(0, str(folder.resolve()))
    for name in ("datasets", "datasets.utils.continual_dataset", "datasets.utils.validation"):
        sys.modules[name] = MagicMock()  # the tasks are ours
    with chdir(folder):
        return importlib.import_module("models"), importlib.import_module("backbone.MNISTMLP")


def tensors(split: Split) -> tuple[Tensor, Tensor]:
    return torch.tensor(split.images).flatten(1) / 255, torch.tensor(split.labels).long()


def batches(images: Tensor, labels: Tensor, size: int) -> list[tuple[Tensor, Tensor, Tensor]]:
    return [(batch := images[rows], labels[rows], batch) for rows in torch.randperm(len(labels)).split(size)]


def accuracy(config: RunConfig, models: Any, backbones: Any) -> float:
    torch.manual_seed(config.seed)
    np.random.seed(config.seed)  # their buffer draws from it
    scenario, (name, renamed) = Experiment(config).scenario, METHODS[config.method]
    values = {**config.params, **{theirs: config.params[own] for theirs, own in renamed.items()}}
    args = SimpleNamespace(**values | {"buffer_size": config.buffer_size, "batch_size": config.batch_size})
    model = models.names[name](backbones.MNISTMLP(28 * 28, 10), F.cross_entropy, args, None)
    count = len(scenario.tasks)
    for task in range(count):
        images, labels = tensors(scenario.training_set(task))
        stream = batches(images, labels, config.batch_size)
        for batch in stream:
            model.observe(*batch)
        if hasattr(model, "end_task"):
            loader = partial(batches, images, labels)
            model.end_task(
                SimpleNamespace(N_TASKS=count, train_loader=stream[:FISHER_BATCHES], not_aug_dataloader=loader)
            )
    tests = (tensors(scenario.test_set(task)) for task in range(count))
    return fmean(100 * (model(images).argmax(1) == labels).float().mean().item() for images, labels in tests)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("benchmark", choices=["permuted-mnist", "rotated-mnist"])
    parser.add_argument("--methods", nargs="+", default=list(METHODS), choices=METHODS)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    torch.set_num_threads(1)
    theirs = their_modules(options.folder)
    for method in options.methods:
        configs = reproduce.plan(options.benchmark, [method], options.seeds, {"buffer_size": 200})
        scores = [accuracy(config, *theirs) for config in configs]
        print(f"{method}: {Spread.of(scores).show()}, from", ", ".join(map("{:.1f}".format, scores)), flush=True)


if __name__ == "__main__":
    main()

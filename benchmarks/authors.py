"""Our baselines under van de Ven's Split-MNIST protocol in Class-IL, to set beside his library and Avalanche.

python benchmarks/authors.py fashion.npz --epochs 2

The file holds all of Fashion-MNIST as x_train, y_train, x_test and y_test. His 2,000 steps a task are 21 epochs.
"""

import argparse
from typing import Any

import torch

from ccl import RunConfig
from ccl.analysis.metrics import mean_of_known
from ccl.methods.setup import Setup
from ccl.networks.network import Architecture
from ccl.settings.experiment import Experiment, params_of
from ccl.training.loop import Trainer

PROTOCOL = {"backbone": "mlp", "train_per_class": 6000, "batch_size": 128, "crop": 0, "flip": False}
ADAM = {"optimiser": "adam", "lr": 0.001}
SETTINGS: dict[str, dict[str, Any]] = {
    "dgr": {"generator_lr": 0.001, "hidden": 400, "latents": 100},
    "agem": {"buffer_size": 1000, "replay_batch_size": 128},
    "gem": {"buffer_size": 1000, "margin": 0.5},
    "mas": {"strength": 1},
    "ewc": {"strength": 1e9, "fisher_samples": 100},
    "si": {"strength": 5000, "damping": 0.1},
    "icarl": {"buffer_size": 1000},
}


class Wide(Setup):
    """The protocol's MLP has 400 units in a layer."""

    @property
    def architecture(self) -> Architecture:
        return self.architecture_at(400)


def accuracy(config: RunConfig) -> float:
    scenario = Experiment(config).scenario
    setup = Wide(**vars(Experiment(config).setup(torch.device("cpu"))))
    method = config.method_type.build(params_of(config), setup)
    *_, result = Trainer(method, scenario, watched=False).results()
    return mean_of_known(result["networks"][method.predictor]["accuracy"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--epochs", type=int, default=21)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--methods", nargs="+", default=list(SETTINGS), choices=SETTINGS)
    options = parser.parse_args()
    torch.set_num_threads(1)
    for name in options.methods:
        settings = {"dataset": options.data, "method": name, "epochs": options.epochs, "seed": options.seed}
        print(f"{name}: {accuracy(RunConfig(**settings, **PROTOCOL, **ADAM, **SETTINGS[name])):.1f}", flush=True)


if __name__ == "__main__":
    main()

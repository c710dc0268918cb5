"""authors.py's protocol in Avalanche 0.6. It runs in Avalanche's own environment, and prints the final accuracy.

avalanche/bin/python benchmarks/authors_avalanche.py fashion.npz gem 2 0

The arguments are the data, the method, the epochs and the seed.
"""

import sys
from typing import Any

import numpy as np
import torch
from avalanche.benchmarks import nc_benchmark
from avalanche.training import supervised
from torch import Tensor, nn

MEMORY = 1000


class Fashion:
    def __init__(self, images: Tensor, labels: Any) -> None:
        self.images, self.targets = images, labels.tolist()

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, row: int) -> tuple[Tensor, int]:
        return self.images[row], self.targets[row]


def strategy_for(method: str, epochs: int) -> Any:
    body, head = (
        nn.Sequential(nn.Flatten(), nn.Linear(784, 400), nn.ReLU(), nn.Linear(400, 400), nn.ReLU()),
        nn.Linear(400, 10),
    )
    network = nn.Sequential(body, head)
    common = {
        "optimizer": torch.optim.Adam(network.parameters(), 0.001),
        "train_mb_size": 128,
        "train_epochs": epochs,
        "eval_mb_size": 128,
        "evaluator": None,
    }
    if method == "icarl":
        memory = {"memory_size": MEMORY, "fixed_memory": True, "buffer_transform": None}
        return supervised.ICaRL(feature_extractor=body, classifier=head, **memory, **common)
    strategies: dict[str, tuple[Any, dict[str, Any]]] = {
        "dgr": (supervised.GenerativeReplay, {"increasing_replay_size": True}),  # which weighs the new task by 1/t
        "agem": (supervised.AGEM, {"patterns_per_exp": MEMORY // 5, "sample_size": 128}),
        "gem": (supervised.GEM, {"patterns_per_exp": MEMORY // 5, "memory_strength": 0.5}),
        "mas": (supervised.MAS, {"lambda_reg": 1.0}),
        "ewc": (supervised.EWC, {"ewc_lambda": 1e9 / 2}),  # its penalty has no ½
        "si": (supervised.SynapticIntelligence, {"si_lambda": 2 * 5000, "eps": 0.1}),  # its penalty has a ½
    }
    strategy, own = strategies[method]
    return strategy(model=network, criterion=nn.CrossEntropyLoss(), **own, **common)


def main() -> None:
    path, method, epochs, seed = sys.argv[1:]
    torch.manual_seed(int(seed))
    arrays = np.load(path)
    train, test = (torch.from_numpy(arrays[name]).permute(0, 3, 1, 2) / 255 for name in ("x_train", "x_test"))
    if method == "dgr":  # its generator hands out images that are normalised with MNIST's mean and deviation
        train, test = ((images - 0.1307) / 0.3081 for images in (train, test))
    splits = Fashion(train, arrays["y_train"]), Fashion(test, arrays["y_test"])
    strategy = strategy_for(method, int(epochs))
    for experience in nc_benchmark(*splits, 5, task_labels=False, shuffle=False).train_stream:
        strategy.train(experience)
    with torch.no_grad():
        print(100 * np.mean(strategy.model.eval()(test).argmax(1).numpy() == arrays["y_test"]))


if __name__ == "__main__":
    main()

"""Avalanche's half of speed.py. It runs in Avalanche's own environment, and prints one JSON line."""

import json
import sys
import time
from statistics import fmean
from typing import Any

import numpy as np
import torch
from avalanche.benchmarks import nc_benchmark
from avalanche.training.supervised import DER, Replay
from PIL import Image
from torchvision import transforms

from ccl.networks.backbones import BACKBONES
from ccl.networks.network import Network


class Pictures:
    """Serves PIL images, as the torchvision datasets under Avalanche's own benchmarks do."""

    def __init__(self, images: Any, labels: Any) -> None:
        self.images, self.targets = images.squeeze(3) if images.shape[3] == 1 else images, labels.tolist()

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, row: int) -> tuple[Image.Image, int]:
        return Image.fromarray(self.images[row]), self.targets[row]


def main() -> None:
    data, config = np.load(sys.argv[1]), json.loads(sys.argv[2])
    params, shape = config["params"], data["x_train"].shape[1:]
    torch.set_num_threads(config["threads"])
    torch.manual_seed(config["seed"])
    augment = [transforms.RandomCrop(shape[:2], config["crop"]), *[transforms.RandomHorizontalFlip()] * config["flip"]]
    benchmark = nc_benchmark(
        Pictures(data["x_train"], data["y_train"]),
        Pictures(data["x_test"], data["y_test"]),
        config["tasks"],
        task_labels=False,
        shuffle=False,
        train_transform=transforms.Compose([*augment, transforms.ToTensor()]),
        eval_transform=transforms.ToTensor(),
    )
    network = Network(BACKBONES[config["backbone"]](shape), benchmark.n_classes)
    common = {
        "model": network,
        "optimizer": torch.optim.SGD(network.parameters(), params["lr"]),
        "criterion": torch.nn.CrossEntropyLoss(),
        "mem_size": config["buffer_size"],
        "train_mb_size": config["batch_size"],
        "train_epochs": config["epochs"],
        "eval_mb_size": 128,
        "device": config["device"],
        "evaluator": None,  # no loggers and no metrics: its fastest setting
    }
    strategy = (
        Replay(**common) if config["method"] == "er" else DER(alpha=params["alpha"], beta=params["beta"], **common)
    )

    clock = getattr(time, sys.argv[3])
    began, accuracies = clock(), []
    for task, experience in enumerate(benchmark.train_stream):
        strategy.train(experience, drop_last=True)
        network.eval()
        accuracies = [accuracy(network, test.dataset, config["device"]) for test in benchmark.test_stream[: task + 1]]
    print(json.dumps({"seconds": clock() - began, "accuracy": fmean(accuracies)}))


@torch.no_grad()
def accuracy(network: Network, dataset: Any, device: str) -> float:
    batches = torch.utils.data.DataLoader(dataset, 128)
    right = sum(int((network(images.to(device)).argmax(1).cpu() == labels).sum()) for images, labels, _ in batches)
    return 100 * right / len(dataset)


if __name__ == "__main__":
    main()

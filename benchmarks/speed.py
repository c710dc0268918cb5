"""Time this engine and Avalanche in turn, on the same network, data, batches, augmentation and threads.

python -m venv avalanche && avalanche/bin/pip install avalanche-lib==0.6.0
python benchmarks/speed.py --avalanche avalanche/bin/python
python benchmarks/speed.py --avalanche avalanche/bin/python --backbone resnet18 --seeds 1
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
import timeit
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch

import ccl
from ccl.data import bundled, subsets
from ccl.training import devices
from ccl.training.evaluation import spread_rows

HERE = Path(__file__).resolve().parent
# Training and test images of each class, and the settings. LARGE tests few, so that training dominates.
LECTURE = (500, 240), {"epochs": 4, "buffer_size": 50, "crop": 1, "flip": False}
LARGE = (128, 2), {"epochs": 2, "buffer_size": 200, "crop": 4, "flip": True}
# Avalanche's DER++ replays one batch of 32 where the paper's replays two, so ours replays two of 16.
SAME_IMAGES = {"derpp": {"replay_batch_size": 16}}
MATRIX_SIDE = 2048


def write_data(path: Path, train_per_class: int, test_per_class: int) -> None:
    fashion = bundled.fashion()
    train = fashion.train[subsets.training_rows(fashion, train_per_class)]
    test = fashion.test[spread_rows(len(fashion.test), test_per_class * len(fashion.classes))]
    np.savez(path, x_train=train.images, y_train=train.labels, x_test=test.images, y_test=test.labels)


def ours(config: ccl.RunConfig) -> dict[str, Any]:
    """A whole run, with its live evaluation, events and checkpoints."""
    began = time.perf_counter()
    run = ccl.train(config, again=True)
    return {"seconds": time.perf_counter() - began, "accuracy": run.metrics["average_accuracy"], "run": run}


def avalanche(python: str, config: ccl.RunConfig) -> dict[str, Any]:
    command = [python, "-W", "ignore", str(HERE / "avalanche_side.py"), config.dataset, config.model_dump_json()]
    environment = os.environ | {"PYTHONPATH": str(HERE.parent)}
    return json.loads(
        subprocess.run(command, env=environment, text=True, capture_output=True, check=True).stdout.splitlines()[-1]
    )


def matrix_rate(device: torch.device, threads: int, precision: str) -> float:
    matrix = torch.rand(MATRIX_SIDE, MATRIX_SIDE, device=device, dtype=torch.bfloat16 if precision == "bf16" else None)
    with devices.using(device, threads):
        return 2 * MATRIX_SIDE**3 / min(timeit.repeat(lambda: (matrix @ matrix)[0, 0].item(), number=1, repeat=5))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--avalanche", required=True, help="the Python of an environment that has avalanche-lib")
    parser.add_argument("--backbone", default="cnn", help="mlp or cnn at lecture scale, or resnet18 on few images")
    parser.add_argument("--methods", nargs="+", default=["er", "derpp", "ccl"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    images, scale = LARGE if options.backbone == "resnet18" else LECTURE
    device = devices.pick("auto")

    print(f"{devices.describe(device)}, {options.threads} thread(s), torch {torch.__version__}\n")
    print("| Method | Baseline | Ours (s) | Its (s) | Ratio | Our accuracy | Its accuracy | GFLOP/s | Of a product |")
    print("|---" * 9 + "|")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CCL_HOME"], data = folder, Path(folder) / "data.npz"
        write_data(data, *images)
        shared = {"dataset": str(data), "backbone": options.backbone, "device": device.type, "threads": options.threads}
        for method in options.methods:
            params = ccl.RunConfig(method=method, backbone=options.backbone).params | SAME_IMAGES.get(method, {})
            settings = scale | shared | {"method": method, "params": params}
            pairs = []
            for seed in range(options.seeds):
                config = ccl.RunConfig(**settings, seed=seed)
                eager = ccl.RunConfig(**settings, seed=seed, precision="fp32", capture=False)
                pairs.append((ours(config), ours(eager) if method == "ccl" else avalanche(options.avalanche, config)))
            fast, slow = (fmean(pair[side]["seconds"] for pair in pairs) for side in (0, 1))
            accuracies = (", ".join(f"{pair[side]['accuracy']:.1f}" for pair in pairs) for side in (0, 1))
            run = pairs[0][0]["run"]
            rate, precision = run.metrics["flops"] / fast, run.history().environment["precision"]
            print(
                f"| {method} | {'our eager fp32' if method == 'ccl' else 'Avalanche'} | {fast:.1f} | {slow:.1f} "
                f"| {slow / fast:.2f}× | {' | '.join(accuracies)} | {rate / 1e9:.0f} "
                f"| {rate / matrix_rate(device, options.threads, precision):.0%} ({precision}) |",
                flush=True,
            )


if __name__ == "__main__":
    main()

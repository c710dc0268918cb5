"""Time this engine and a peer in turn, on the same network, data, batches, augmentation and threads.

python -m venv avalanche && avalanche/bin/pip install avalanche-lib==0.6.0
python benchmarks/speed.py --avalanche avalanche/bin/python
python benchmarks/speed.py --avalanche avalanche/bin/python --backbone resnet18 --seeds 1

Against Mammoth, whole commands are timed on Seq-MNIST with the published values. That needs Linux.

ccl data fetch mnist
python benchmarks/speed.py --mammoth mammoth/ --python mammoth/.venv/bin/python
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch

import ccl
from ccl.data import bundled, catalog, subsets
from ccl.data.dataset import Dataset
from ccl.paths import home
from ccl.training import devices
from ccl.training.evaluation import spread_rows

Outcome = dict[str, Any]

HERE = Path(__file__).resolve().parent
# Training and test images of each class, and the settings. LARGE tests few, so that training dominates.
LECTURE = (500, 240), {"epochs": 4, "buffer_size": 50, "crop": 1, "flip": False}
LARGE = (128, 2), {"epochs": 2, "buffer_size": 200, "crop": 4, "flip": True}
# Avalanche's DER++ replays one batch of 32 where the paper's replays two, so ours replays two of 16.
SAME_IMAGES = {"derpp": {"replay_batch_size": 16}}
MATRIX_SIDE = 2048
MAMMOTH_PARAMS = {"lr": "lr", "alpha": "alpha", "beta": "beta", "replay_batch_size": "minibatch_size"}
IDX_BYTES = 0x800  # how an IDX file of unsigned bytes begins


def write_data(path: Path, train_per_class: int, test_per_class: int) -> None:
    fashion = bundled.fashion()
    train = fashion.train[subsets.training_rows(fashion, train_per_class)]
    test = fashion.test[spread_rows(len(fashion.test), test_per_class * len(fashion.classes))]
    np.savez(path, x_train=train.images, y_train=train.labels, x_test=test.images, y_test=test.labels)


def clock_for(device: str, threads: int | None) -> Callable[[], float]:
    """Processor time leaves other programs out, but says nothing of a GPU or of several threads."""
    return time.process_time if (device, threads) == ("cpu", 1) else time.perf_counter


def ours(config: ccl.RunConfig) -> Outcome:
    """A whole run, with its live evaluation, events and checkpoints."""
    clock = clock_for(config.device, config.threads)
    began = clock()
    run = ccl.train(config, again=True)
    return {"seconds": clock() - began, "accuracy": run.metrics["average_accuracy"], "run": run}


def avalanche(python: str, config: ccl.RunConfig) -> Outcome:
    command = [python, "-W", "ignore", str(HERE / "avalanche_side.py"), config.dataset, config.model_dump_json()]
    command.append(clock_for(config.device, config.threads).__name__)
    environment = os.environ | {"PYTHONPATH": str(HERE.parent)}
    return json.loads(
        subprocess.run(command, env=environment, text=True, capture_output=True, check=True).stdout.splitlines()[-1]
    )


def matrix_rate(device: torch.device, threads: int, precision: str) -> float:
    matrix = torch.rand(MATRIX_SIDE, MATRIX_SIDE, device=device, dtype=torch.bfloat16 if precision == "bf16" else None)
    with devices.using(device, threads):
        timer = timeit.Timer(lambda: (matrix @ matrix)[0, 0].item(), timer=clock_for(device.type, threads))
        return 2 * MATRIX_SIDE**3 / min(timer.repeat(5, number=1))


def against_avalanche(options: argparse.Namespace) -> None:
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
            run = pairs[0][0]["run"]
            rate = run.metrics["flops"] / fmean(own["seconds"] for own, _ in pairs)
            precision = run.history().environment["precision"]
            print(
                f"| {method} | {'our eager fp32' if method == 'ccl' else 'Avalanche'} | {cells(pairs)} "
                f"| {rate / 1e9:.0f} | {rate / matrix_rate(device, options.threads, precision):.0%} ({precision}) |",
                flush=True,
            )


def cells(pairs: Sequence[tuple[Outcome, Outcome]]) -> str:
    own, theirs = (fmean(pair[side]["seconds"] for pair in pairs) for side in (0, 1))
    accuracies = (", ".join(f"{pair[side]['accuracy']:.1f}" for pair in pairs) for side in (0, 1))
    return f"{own:.1f} | {theirs:.1f} | {theirs / own:.2f}× | {' | '.join(accuracies)}"


def whole_command(words: Sequence[object], accuracy: str) -> Outcome:
    """A whole command on one thread. `accuracy` is a pattern, whose last match in the output counts."""
    before, environment = os.times(), os.environ | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    ended = subprocess.run(list(map(str, words)), env=environment, text=True, capture_output=True, check=False)
    if ended.returncode:
        sys.exit(ended.stderr)
    after = os.times()
    seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return {"seconds": seconds, "accuracy": float(re.findall(accuracy, ended.stdout + ended.stderr)[-1])}


def our_command(config: ccl.RunConfig) -> Outcome:
    words = ["--dataset", "mnist", "--preset", "paper", "--method", config.method, "--seed", config.seed]
    program = [sys.executable, "-m", "ccl.cli", "train", "--json", "--device", "cpu"]
    return whole_command([*program, *words], r'"average_accuracy": ([\d.]+)')


def mammoth(python: str, copy: Path, config: ccl.RunConfig, folder: str) -> Outcome:
    options = {
        **{"dataset": "seq-mnist", "model": config.method, "seed": config.seed},
        **{"n_epochs": config.epochs, "batch_size": config.batch_size, "buffer_size": config.buffer_size},
        **{theirs: config.params[own] for own, theirs in MAMMOTH_PARAMS.items() if own in config.params},
        **{"base_path": f"{folder}/", "num_workers": 0, "non_verbose": 1},  # its fastest settings
    }
    words = [f"--{key}={value}" for key, value in options.items()]
    return whole_command([python, HERE / "mammoth_side.py", copy.resolve(), *words], r"\[Class-IL\]: ([\d.]+)")


def write_idx(mnist: Dataset, folder: Path) -> None:
    """MNIST's original files, so that Mammoth has the same images and downloads nothing."""
    folder.mkdir(parents=True)
    for name, split in (("train", mnist.train), ("t10k", mnist.test)):
        for kind, values in (("images", split.images[..., 0]), ("labels", split.labels)):
            header = np.array([IDX_BYTES + values.ndim, *values.shape], ">i4").tobytes()
            (folder / f"{name}-{kind}-idx{values.ndim}-ubyte").write_bytes(header + values.astype(np.uint8).tobytes())


def against_mammoth(options: argparse.Namespace) -> None:
    mnist, downloads = catalog.load("mnist"), home() / "data"
    print("| Method | Ours (s) | Mammoth (s) | Ratio | Our accuracy | Its accuracy |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CCL_HOME"] = folder
        Path(folder, "data").symlink_to(downloads)
        for reader in ("MNIST", "MyMNIST"):  # torchvision looks in a folder with the name of the class
            write_idx(mnist, Path(folder, "MNIST", reader, "raw"))
        for method in (name for name in options.methods if name != "ccl"):
            configs = (
                ccl.RunConfig(dataset="mnist", preset="paper", method=method, seed=n) for n in range(options.seeds)
            )
            pairs = [(our_command(one), mammoth(options.python, options.mammoth, one, folder)) for one in configs]
            print(f"| {method} | {cells(pairs)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    peer = parser.add_mutually_exclusive_group(required=True)
    peer.add_argument("--avalanche", metavar="PYTHON", help="the Python of an environment that has avalanche-lib")
    peer.add_argument("--mammoth", metavar="FOLDER", type=Path, help="a copy of Mammoth")
    parser.add_argument("--python", default=sys.executable, help="the Python that has Mammoth's requirements")
    parser.add_argument("--methods", nargs="+", default=["er", "derpp", "ccl"])
    parser.add_argument("--seeds", type=int, default=3)
    own = parser.add_argument_group("with Avalanche")
    own.add_argument("--backbone", default="cnn", help="mlp or cnn at lecture scale, or resnet18 on few images")
    own.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    (against_mammoth if options.mammoth else against_avalanche)(options)


if __name__ == "__main__":
    main()

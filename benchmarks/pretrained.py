"""What a pretrained backbone costs. `ccl backbones fetch` gets the weights first; CCL_HOME should be an empty folder.

python benchmarks/pretrained.py first --cifar10 cifar10.npz    the first command, and further methods on its features
python benchmarks/pretrained.py extraction                     computing features, against a bare timm loop
python benchmarks/pretrained.py int8 --cifar10 cifar10.npz     SLDA on features in int8 and in fp32
python benchmarks/pretrained.py memory                         20,000 photos of 224 pixels
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import cv2
import numpy as np

Checks = dict[str, bool]

ROUNDS, ROUND_IMAGES = 3, 32
PHOTOS, CLASSES, SIDE = 20_000, 10, 224
MEMORY_CASES = {
    # The backbone's own memory does not grow with the photos. So a quick one sees them all, and a usual one a few.
    "frozen MobileNetV3, every photo": "--method slda --backbone timm:mobilenetv3_small_050 --set weights=random",
    "fine-tuned ResNet-18, ten steps": "--method er --backbone resnet18-imagenet --set frozen=false "
    "--tasks 2 --set steps_per_task=5 --set test_per_class=2",
}


def train(dataset: object, words: str) -> tuple[dict[str, Any], float, float]:
    """One whole `ccl train`: its result, its seconds, and its peak memory in GB (on Linux)."""
    command = [sys.executable, "-m", "ccl.cli", "train", "--json", "--device", "cpu", "--dataset", str(dataset)]
    began = time.perf_counter()
    with subprocess.Popen([*command, *words.split()], stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"ccl train {words} failed")
    return json.loads(output), time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e9


def first(options: argparse.Namespace) -> Checks:
    checks: Checks = {}
    for method in ("slda", "ncm", "ranpac", "er"):
        words = f"--method {method} --backbone dinov2-small --train-per-class 500 --set test_per_class=200"
        run, seconds, _ = train(options.cifar10, words)
        accuracy = run["metrics"]["average_accuracy"]
        print(f"{method}: {accuracy:.1f}% in {seconds:.1f} s", flush=True)
        if not checks:
            checks["the first command reaches 90% in under five minutes"] = accuracy >= 90 and seconds < 300
        else:
            checks[f"{method} then takes under ten seconds"] = seconds < 10
    return checks


def extraction(options: argparse.Namespace) -> Checks:
    least = {"resnet18-imagenet": 0.9, "dinov2-small": 1.5}
    return {f"{name} has {ratio} times timm's speed": _against_timm(name) >= ratio for name, ratio in least.items()}


def _against_timm(name: str) -> float:
    """Ours also enlarges, hashes and stores each image. The bare loop is handed tensors that are ready."""
    import timm
    import torch

    from ccl import RunConfig
    from ccl.settings.experiment import CPU, Experiment
    from ccl.training import devices
    from ccl.training.loading import feature_cache

    cache, rng = feature_cache(Experiment(RunConfig(backbone=name)).setup(), None), np.random.default_rng()
    about, side = cache.transfer.about, cache.transfer.side
    size: dict[str, Any] = {"img_size": side} if about.patch else {}
    model = timm.create_model(about.model, True, num_classes=0, **size).eval()
    model.to(memory_format=torch.channels_last)
    ready = torch.randn(ROUND_IMAGES, 3, side, side).contiguous(memory_format=torch.channels_last)

    def bare(bf16: bool) -> None:
        with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, enabled=bf16):
            torch.cat([model(batch) for batch in ready.split(cache.batch_size)])

    def ours() -> None:
        cache.features(rng.integers(256, size=(ROUND_IMAGES, 32, 32, 3), dtype=np.uint8))

    sides: dict[str, Callable[[], None]] = {f"ours in {cache.precision}": ours}
    sides["timm in fp32"] = partial(bare, bf16=False)
    if devices.uses_bf16("auto", name, CPU):
        sides["timm in bf16"] = partial(bare, bf16=True)
    with devices.using(CPU, threads=1):
        rounds = [list(map(_rate, sides.values())) for _ in range(1 + ROUNDS)][1:]  # the first round warms up
    rates = list(map(median, zip(*rounds, strict=True)))
    print(f"{name}, images a second:", ", ".join(map("{} {:.1f}".format, sides, rates)), flush=True)
    return rates[0] / rates[1]


def _rate(work: Callable[[], None]) -> float:
    began = time.process_time()
    work()
    return ROUND_IMAGES / (time.process_time() - began)


def int8(options: argparse.Namespace) -> Checks:
    words = "--method slda --backbone dinov2-small --train-per-class 200 --set test_per_class=200 --set precision="
    rounded, exact = (
        train(options.cifar10, words + precision)[0]["metrics"]["average_accuracy"] for precision in ("int8", "fp32")
    )
    print(f"SLDA: {rounded:.2f}% in int8, {exact:.2f}% in fp32")
    return {"int8 loses at most half a point": rounded >= exact - 0.5}


def memory(options: argparse.Namespace) -> Checks:
    checks, rng = {}, np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        for number in range(PHOTOS):
            path = Path(folder, f"class {number % CLASSES}", f"{number}.jpg")
            path.parent.mkdir(exist_ok=True)
            cv2.imwrite(str(path), cv2.resize(rng.integers(256, size=(8, 8, 3), dtype=np.uint8), (SIDE, SIDE)))
        for case, words in MEMORY_CASES.items():
            _, seconds, peak = train(folder, f"{words} --set image_size={SIDE} --set train_per_class=all")
            print(f"{case}: {peak:.2f} GB, {seconds:.0f} s", flush=True)
            checks[f"{case}: under 3 GB"] = peak < 3
    return checks


def main() -> None:
    parts = {part.__name__: part for part in (first, extraction, int8, memory)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--cifar10", default="cifar10", help="a path that holds CIFAR-10, in place of its download")
    options = parser.parse_args()
    checks = parts[options.part](options)
    for check, holds in checks.items():
        print("holds:" if holds else "FAILS:", check)
    sys.exit(not all(checks.values()))


if __name__ == "__main__":
    main()

"""The checks that need a CUDA device: eager against captured, exact resume, and timings.

python benchmarks/gpu.py
"""

import io
import itertools
import sys
import time
from statistics import fmean
from typing import Any

import torch

import ccl
from ccl.methods import METHODS
from ccl.settings import assembly
from ccl.training import devices
from ccl.training.loop import Trainer

SEQ_CIFAR10_STEPS = 78_000
ACCURACY_TOLERANCE = 2  # points
WARM_UP, TIMED = 20, 200


def trainer(device: torch.device, capture: bool, **settings: Any) -> Trainer:
    config = ccl.RunConfig(**settings)
    scenario = assembly.scenario_of(config, assembly.dataset_of(config))
    return Trainer(assembly.method_of(config, scenario, device), scenario, capture)


def finish(training: Trainer) -> float:
    *_, result = training.results()
    return fmean(result["networks"][training.method.predictor]["accuracy"])


def check(device: torch.device, method: str) -> bool:
    settings = {"method": method, "epochs": 1}
    captured, broken, resumed = (trainer(device, True, **settings) for _ in range(3))
    eager_accuracy, accuracy = finish(trainer(device, False, **settings)), finish(captured)

    next(event for event in broken.run() if event is None and broken.clock.total_steps >= 45)
    saved = io.BytesIO()
    torch.save(broken.state_dict(), saved)
    resumed.load_state_dict(torch.load(io.BytesIO(saved.getvalue()), map_location="cpu", weights_only=True))
    finish(resumed)
    exact = all(map(torch.equal, resumed.method.parameters(), captured.method.parameters()))

    status = captured.stepper.status
    print(f"{method}: {status}; accuracy {accuracy:.1f} against eager {eager_accuracy:.1f}; exact resume: {exact}")
    return status == "CUDA graph" and abs(accuracy - eager_accuracy) <= ACCURACY_TOLERANCE and exact


def step_seconds(device: torch.device, method: str, capture: bool, precision: str) -> float:
    training = trainer(device, capture, dataset="fashion-colour", method=method, preset="paper", precision=precision)
    training.watched = False
    steps = (event for event in training.run() if event is None)
    marks = []
    for count in (WARM_UP, TIMED):
        list(itertools.islice(steps, count))
        torch.cuda.synchronize(device)
        marks.append(time.perf_counter())
    return (marks[1] - marks[0]) / TIMED


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("These checks need a CUDA device, and PyTorch finds none.")
    device = devices.pick("cuda")
    with devices.using(device, threads=1):
        print(devices.describe(device))
        passed = [check(device, method) for method in METHODS]
        for method in ("er", "derpp", "ccl"):
            slow, fast = step_seconds(device, method, False, "fp32"), step_seconds(device, method, True, "auto")
            print(
                f"{method}, ResNet-18 at 28×28: {1000 * fast:.2f} ms a step, {1000 * slow:.2f} ms in eager fp32; "
                f"{SEQ_CIFAR10_STEPS:,} such steps take {fast * SEQ_CIFAR10_STEPS / 60:.1f} min"
            )
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()

"""What watching costs, how much memory a run takes, how a step scales, and how fast the corruption sliders are.

python benchmarks/overheads.py --cifar10 cifar10.npz
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Iterator
from statistics import median, quantiles
from typing import Any

import torch

import ccl
from ccl.inspection.snapshot import corrupted, final_snapshot
from ccl.settings.experiment import Experiment
from ccl.training import devices
from ccl.training.loop import Trainer
from ccl.vision.corruptions import CORRUPTIONS, SEVERITIES

CPU = torch.device("cpu")
REPEATS, TIMED_STEPS = 9, 200
# Trains a few steps, then scores all test sets and saves, which is when a run holds the most.
PEAK_MEMORY = """
import io, itertools, resource, sys, torch, ccl
from ccl.settings.experiment import Experiment
from ccl.training import devices, evaluation
from ccl.training.loop import Trainer
config = ccl.RunConfig(dataset=sys.argv[1], preset=sys.argv[2], device="cpu")
if config.preset == "lecture":
    ccl.train(config, again=True)
else:
    with devices.using(torch.device("cpu"), devices.cores()):
        scenario = Experiment(config).scenario
        trainer = Trainer(Experiment(config).method(torch.device("cpu")), scenario, watched=False)
        trainer.clock.total_steps = 1  # skips scoring the untrained network
        list(itertools.islice(trainer.run(), 6))
        tests = [trainer.test_set(task) for task in range(config.tasks)]
        evaluation.score(trainer.method, "shape", scenario, [test[:256] for test in tests])
        torch.save(trainer.state_dict(), io.BytesIO())
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)
"""


def unwatched(**settings: Any) -> Iterator[object]:
    """The loop alone: no live evaluation, event file or checkpoint."""
    config = ccl.RunConfig(**settings)
    scenario = Experiment(config).scenario
    return Trainer(Experiment(config).method(CPU), scenario, watched=False).run()


def watching(method: str) -> None:
    bare, full = [], []
    for _ in range(REPEATS):
        bare.append(timeit.timeit(lambda: list(unwatched(method=method)), number=1))
        full.append(timeit.timeit(lambda: ccl.train(ccl.RunConfig(method=method, device="cpu"), again=True), number=1))
    # Neighbours in time are compared, because a shared machine's speed drifts.
    low, middle, high = quantiles([1 - alone / watched for alone, watched in zip(bare, full, strict=True)], n=4)
    print(f"Watching {method}: {middle:.0%} of a run of {median(full):.1f} s (quartiles {low:.0%} and {high:.0%})")


def scaling() -> None:
    cases = {"base": (120, 200), "ten times the data": (1200, 200), "ten times the buffer": (120, 2000)}
    loops = [unwatched(method="er", epochs=100, train_per_class=n, buffer_size=size) for n, size in cases.values()]
    times: list[list[float]] = [[] for _ in cases]
    for _, (loop, taken) in itertools.product(range(TIMED_STEPS), zip(loops, times, strict=True)):
        began = time.perf_counter()
        next(loop)
        taken.append(time.perf_counter() - began)
    for name, taken in zip(cases, times, strict=True):
        print(f"Step of ER, {name}: {1000 * median(taken[TIMED_STEPS // 2 :]):.2f} ms")


def sliders(dataset: str) -> None:
    state = final_snapshot(ccl.train(ccl.RunConfig(dataset=dataset, epochs=1, train_per_class=50, device="cpu")))
    images, times = state.test_sets(1000), {}
    for name, severity in itertools.product(CORRUPTIONS, SEVERITIES):
        began = time.perf_counter()
        state.accuracy(corrupted(images, name, severity), state.method.predictor)
        times[name, severity] = time.perf_counter() - began
    slowest = max(times, key=times.__getitem__)
    print(f"Corrupting and scoring 1,000 images of {dataset}: at most {times[slowest]:.2f} s {slowest}")


def memory(dataset: str, preset: str) -> None:
    peak = float(subprocess.check_output([sys.executable, "-c", PEAK_MEMORY, dataset, preset]))
    print(f"Peak memory of CCL on {dataset}, {preset} preset: {peak:.2f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cifar10", default="cifar10", help="a path that holds CIFAR-10, in place of its download")
    cifar10 = parser.parse_args().cifar10
    with tempfile.TemporaryDirectory() as folder, devices.using(CPU, threads=1):
        if cifar10 != "cifar10":
            os.environ["CCL_HOME"] = folder
        for method in ("sgd", "er", "ccl"):
            watching(method)
        scaling()
        for dataset in ("fashion", cifar10):
            sliders(dataset)
        memory("fashion", "lecture")
        memory(cifar10, "paper")


if __name__ == "__main__":
    main()

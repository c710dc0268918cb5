"""The checks that need a CUDA device: captured steps, a stream for each run, the compiled step, and timings.

python benchmarks/gpu.py
python benchmarks/gpu.py --only streams compiled
"""

import argparse
import io
import itertools
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any, Self

import torch

import ccl
from ccl.analysis.metrics import mean_of_known
from ccl.methods import METHODS
from ccl.settings.experiment import Experiment
from ccl.training import devices, streams
from ccl.training.loop import Trainer

SEQ_CIFAR10_STEPS = 78_000
ACCURACY_TOLERANCE = 2  # points
RUNS_AT_ONCE, WARM_UP, TIMED = 4, 20, 200
PAPER = {"dataset": "fashion-colour", "preset": "paper"}
Finding = tuple[bool, str]


@dataclass(frozen=True)
class Rig:
    """Builds runs on one device, from settings that they share."""

    device: torch.device
    settings: dict[str, Any] = field(default_factory=dict)

    def but(self, **settings: Any) -> Self:
        return replace(self, settings=self.settings | settings)

    def trainer(self) -> Trainer:
        config = ccl.RunConfig(**self.settings)
        scenario = Experiment(config).scenario
        method = Experiment(config).method(self.device)
        return Trainer(method, scenario, config.capture, watched=False, compiled=config.compile)


def finish(training: Trainer) -> float:
    *_, result = training.results()
    return mean_of_known(result["networks"][training.method.predictor]["accuracy"])


def same_weights(first: Trainer, second: Trainer) -> bool:
    return all(map(torch.equal, first.method.parameters(), second.method.parameters()))


def resumed(rig: Rig) -> Trainer:
    """A run that was saved in its middle, and finished from the saved bytes."""
    broken, fresh, saved = rig.trainer(), rig.trainer(), io.BytesIO()
    middle = sum(plan.steps for plan in broken.plans) // 2
    next(event for event in broken.run() if event is None and broken.clock.total_steps >= middle)
    torch.save(broken.state_dict(), saved)
    fresh.load_state_dict(torch.load(io.BytesIO(saved.getvalue()), map_location="cpu", weights_only=True))
    finish(fresh)
    return fresh


def check_step(rig: Rig) -> Finding:
    """The rig's step is captured, learns as the plain eager one does, and resumes to the bit."""
    fast = rig.trainer()
    accuracy, eager = finish(fast), finish(rig.but(capture=False, compile=False).trainer())
    exact, status = same_weights(resumed(rig), fast), fast.stepper.status
    passed = status == "CUDA graph" and abs(accuracy - eager) <= ACCURACY_TOLERANCE and exact
    return passed, f"{status}; accuracy {accuracy:.1f} against eager {eager:.1f}; exact resume: {exact}"


def check_streams(rig: Rig, runs: int = RUNS_AT_ONCE) -> Finding:
    """Runs that share the device, each on a stream of its own, end with the weights that they reach alone."""
    together = threading.Barrier(runs)

    def train(seed: int) -> tuple[Trainer, bool]:
        with devices.using(rig.device, threads=1), streams.own(rig.device):
            together.wait()
            finish(training := rig.but(seed=seed).trainer())
            return training, streams.has_own()

    with ThreadPoolExecutor(runs) as pool:
        shared = list(pool.map(train, range(runs)))
    exact = 0
    for seed, (training, _) in enumerate(shared):
        finish(alone := rig.but(seed=seed).trainer())
        exact += same_weights(training, alone)
    own = sum(has_own for _, has_own in shared)
    captured = sum(training.stepper.status == "CUDA graph" for training, _ in shared)
    words = f"of {runs} runs, {own} had a stream, {captured} were captured, and {exact} ended as they do alone"
    return own == captured == exact == runs, words


def step_seconds(rig: Rig, runs: int = 1, own_stream: bool = False) -> float:
    """Wall time over the steps of all the runs. Capturing and compiling come before the clock starts."""
    marks: list[float] = []
    together = threading.Barrier(runs, action=lambda: marks.append(time.perf_counter()))

    def train(seed: int) -> None:
        try:
            with devices.using(rig.device, threads=1), streams.own(rig.device, own_stream):
                training = rig.but(seed=seed).trainer()
                steps = (event for event in training.run() if event is None)
                for count in (WARM_UP, TIMED):
                    list(itertools.islice(steps, count))
                    training.method.rate_share.item()  # reading waits for this run's stream
                    together.wait()
        except threading.BrokenBarrierError:  # another run has failed, and says why
            pass
        except BaseException:
            together.abort()
            raise

    with ThreadPoolExecutor(runs) as pool:
        list(pool.map(train, range(runs)))
    return (marks[1] - marks[0]) / TIMED / runs


def print_timings(rig: Rig) -> None:
    ways = {
        "eager fp32": (rig.but(capture=False, precision="fp32"), 1, False),
        "as it ships": (rig, 1, False),
        "compiled": (rig.but(compile=True), 1, False),
        f"{RUNS_AT_ONCE} runs on one stream": (rig, RUNS_AT_ONCE, False),
        f"{RUNS_AT_ONCE} runs, a stream each": (rig, RUNS_AT_ONCE, True),
        f"{RUNS_AT_ONCE} runs, a stream each, compiled": (rig.but(compile=True), RUNS_AT_ONCE, True),
    }
    for way, arguments in ways.items():
        seconds = step_seconds(*arguments)
        print(
            f"{rig.settings['method']}, ResNet-18 at 28×28, {way}: {1000 * seconds:.2f} ms a step; "
            f"{SEQ_CIFAR10_STEPS:,} such steps take {seconds * SEQ_CIFAR10_STEPS / 60:.1f} min",
            flush=True,
        )


def main() -> None:
    parts = ["captured", "streams", "compiled", "timings"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    only = parser.parse_args().only
    if not torch.cuda.is_available():
        sys.exit("These checks need a CUDA device, and PyTorch finds none.")
    rig = Rig(devices.pick("cuda"), {"epochs": 1})
    capturable = [name for name, method in METHODS.built_in.items() if method.capturable and method.from_scratch]
    checks = [
        *(("captured", check_step, rig.but(method=name)) for name in capturable),
        *(("streams", check_streams, rig.but(method=name)) for name in ("er", "ccl")),
        *(("compiled", check_step, rig.but(method=name, compile=True)) for name in ("er", "ccl")),
    ]
    failures = 0
    with devices.using(rig.device, threads=1):
        print(devices.describe(rig.device))
        for part, check, case in checks:
            if part in only:
                passed, words = check(case)
                failures += not passed
                print(f"{'holds' if passed else 'FAILS'}: {case.settings['method']}, {part}: {words}", flush=True)
    for method in ("er", "derpp", "ccl", "ccl-plus") if "timings" in only else ():
        print_timings(Rig(rig.device, PAPER | {"method": method}))
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()

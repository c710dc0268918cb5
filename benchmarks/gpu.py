"""All that needs a CUDA device, in pieces of under ten minutes. Repeat the command until it says that it is done.

python benchmarks/gpu.py OUT
python benchmarks/gpu.py OUT --only streams compiled
python benchmarks/gpu.py OUT --rehearse

It checks captured steps, a stream for each run and the compiled step, trains ER, DER++ and CCL on Seq-CIFAR10 under
the paper's protocol, and times a step. It needs `ccl data fetch cifar10`. An unfinished run waits in CCL_HOME.

OUT/findings.tsv has a line for each job that is done; delete a line to do that job again. To ship the three runs,
copy OUT/reproduced and OUT/recordings into assets/. The method cards then show their figures. A lesson must name the
recordings, with dataset = "cifar10" and preset = "paper", or scripts/record.py drops them.

Exit status: 0 if all is done and holds, 1 if all is done and something fails, 3 if there is more to do.
"""

import argparse
import io
import itertools
import sys
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import torch

import ccl
from ccl.analysis.metrics import mean_of_known
from ccl.data import catalog
from ccl.jobs.queue import JobQueue
from ccl.methods import METHODS
from ccl.research import reproduce
from ccl.research.sweep import runs_for
from ccl.settings.experiment import Experiment
from ccl.store.run import Run
from ccl.teaching import recordings
from ccl.training import compiling, devices, streams
from ccl.training.loop import Trainer

SEQ_CIFAR10_STEPS = 78_000
ACCURACY_TOLERANCE = 2  # points
RUNS_AT_ONCE, WARM_UP, TIMED = 4, 20, 200
PAPER = {"dataset": "fashion-colour", "preset": "paper"}
BENCHMARK, REPRODUCED = "seq-cifar10", ("er", "derpp", "ccl")
REHEARSAL = {"backbone": "cnn", "epochs": 2, "train_per_class": 8, "test_per_class": 4, "batch_size": 4}
REHEARSAL |= {"buffer_size": 8, "device": "cpu"}
PARTS = ("captured", "streams", "compiled", "paper", "timings")
SOME_FAIL, MORE_TO_DO = 1, 3
Finding = tuple[bool, str]
Job = Callable[[], Finding | None]  # None if the time ran out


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

    def train(seed: int) -> int:
        taken = 0
        try:
            with devices.using(rig.device, threads=1), streams.own(rig.device, own_stream):
                training = rig.but(seed=seed).trainer()
                steps = (event for event in training.run() if event is None)
                for count in (WARM_UP, TIMED):
                    taken = len(list(itertools.islice(steps, count)))
                    training.method.rate_share.item()  # reading waits for this run's stream
                    together.wait()
        except threading.BrokenBarrierError:  # another run has failed, and says why
            pass
        except BaseException:
            together.abort()
            raise
        return taken

    with ThreadPoolExecutor(runs) as pool:
        timed = sum(pool.map(train, range(runs)))
    return (marks[1] - marks[0]) / timed


def time_step(rig: Rig, runs: int, own_stream: bool) -> Finding:
    seconds = step_seconds(rig, runs, own_stream)
    minutes = seconds * SEQ_CIFAR10_STEPS / 60
    return True, f"{1000 * seconds:.2f} ms a step at 28×28; {SEQ_CIFAR10_STEPS:,} such steps take {minutes:.1f} min"


def train_published(method: str, departures: dict[str, Any], out: Path, deadline: float) -> Finding | None:
    """One seed of `ccl reproduce`, until the deadline. A finished run leaves its recording and its cells in `out`."""
    [run] = runs_for(reproduce.plan(BENCHMARK, [method], 1, departures))
    with JobQueue() as queue:  # leaving it stops the run, with its state saved
        if job := queue.train(run):
            job.done.wait(deadline - time.monotonic())
    if run.status == "failed":
        raise ccl.UserError(run.read_status().error)
    if run.status != "finished":
        print(f"{method} has taken {run.history().step:,} of {run.manifest.steps:,} steps.")
        return None
    spec = recordings.RecordingSpec.of(method=method, dataset=run.config.dataset, preset="paper")
    recordings.save(run, run.config, out / "recordings" / spec.name)
    # From the recordings, so that `out` is all that another machine needs of the finished runs.
    cells = reproduce.cells(map(Run, sorted((out / "recordings").iterdir())))
    (out / "reproduced").mkdir(exist_ok=True)
    (out / "reproduced" / f"{BENCHMARK}.json").write_bytes(reproduce.CELLS.dump_json(cells, indent=1))
    own = [cell for cell in cells if cell.method == method]
    words = "; ".join(f"{cell.published.setting} {' against '.join(cell.figures())}" for cell in own)
    return all(cell.agrees for cell in own), f"{words}; {run.history().seconds / 60:.1f} min"


def jobs(device: torch.device, departures: dict[str, Any], out: Path, deadline: float) -> dict[tuple[str, str], Job]:
    """By part and name. The timings come last, since they can best be spared."""
    rig, found = Rig(device, departures | {"epochs": 1, "backbone": None}), dict[tuple[str, str], Job]()
    for name, method in METHODS.built_in.items():
        if method.capturable and method.from_scratch:
            found["captured", name] = partial(check_step, rig.but(method=name))
    for name in ("er", "ccl"):
        found["streams", name] = partial(check_streams, rig.but(method=name))
    for name in ("er", "ccl"):
        found["compiled", name] = partial(check_step, rig.but(method=name, compile=True))
    for name in REPRODUCED:
        found["paper", name] = partial(train_published, name, departures, out, deadline)
    for name in ("er", "derpp", "ccl", "ccl-plus"):
        rig = Rig(device, PAPER | departures | {"method": name})
        ways = {
            "eager fp32": (rig.but(capture=False, precision="fp32"), 1, False),
            "as it ships": (rig, 1, False),
            "compiled": (rig.but(compile=True), 1, False),
            f"{RUNS_AT_ONCE} runs on one stream": (rig, RUNS_AT_ONCE, False),
            f"{RUNS_AT_ONCE} runs, a stream each": (rig, RUNS_AT_ONCE, True),
            f"{RUNS_AT_ONCE} runs, a stream each, compiled": (rig.but(compile=True), RUNS_AT_ONCE, True),
        }
        found |= {("timings", f"{name}, {way}"): partial(time_step, *arguments) for way, arguments in ways.items()}
    return found


def verdicts(findings: Path) -> dict[tuple[str, str], str]:
    lines = (line.split("\t") for line in findings.read_text("utf-8").splitlines() if line)
    return {(part, name): verdict for part, name, verdict, _ in lines}


def work(todo: dict[tuple[str, str], Job], findings: Path, deadline: float, judged: bool) -> int:
    """Do the jobs that have no line yet, until the deadline. Returns the exit status."""

    def note(key: tuple[str, str], verdict: str, words: str) -> None:
        line = "\t".join([*key, verdict, " ".join(words.split())])
        with findings.open("a", encoding="utf-8") as file:
            print(line, file=file)
        print(line, flush=True)

    findings.touch()
    for key in [key for key in todo if key not in verdicts(findings)]:
        try:
            finding = todo[key]()
        except Exception as error:
            traceback.print_exc()
            note(key, "FAILS", f"{type(error).__name__}: {error}")
            break  # after a CUDA error, all else in this process would fail too
        if finding:
            note(key, "rehearsed" if not judged else "holds" if finding[0] else "FAILS", finding[1])
        if not finding or time.monotonic() >= deadline:
            break
    done = [verdict for key, verdict in verdicts(findings).items() if key in todo]
    if left := len(todo) - len(done):
        print(f"{left} of {len(todo)} jobs are left. The same command goes on from here.")
        return MORE_TO_DO
    print(f"Done: {done.count('FAILS')} of {len(done)} jobs fail. See {findings}.")
    return SOME_FAIL if "FAILS" in done else 0


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--minutes", type=float, default=8, help="training stops then, and no further job begins")
    parser.add_argument("--rehearse", action="store_true", help="on the CPU, shrunk and unjudged, in OUT/rehearsal")
    options = parser.parse_args(arguments)
    deadline = time.monotonic() + 60 * options.minutes
    if not options.rehearse and not torch.cuda.is_available():
        raise ccl.UserError("These checks need a CUDA device, and PyTorch finds none. --rehearse needs none.")
    if "paper" in options.only:
        catalog.load("cifar10")  # if it is missing, that should show at once
    if options.rehearse:
        compiling.BACKEND = "aot_eager"  # it traces as the real one does, and spares the minutes of C++
    device = devices.pick("cpu" if options.rehearse else "cuda")
    out = options.out / "rehearsal" if options.rehearse else options.out
    out.mkdir(parents=True, exist_ok=True)
    todo = jobs(device, REHEARSAL if options.rehearse else {}, out, deadline)
    todo = {key: job for key, job in todo.items() if key[0] in options.only}
    with devices.using(device, threads=1):
        print(devices.describe(device))
        return work(todo, out / "findings.tsv", deadline, judged=not options.rehearse)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except ccl.UserError as error:
        sys.exit(str(error))

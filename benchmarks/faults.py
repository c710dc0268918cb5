"""Kill training at random moments, and time the refusal of oversized input under a memory cap. Needs Linux.

python benchmarks/faults.py
"""

import io
import os
import random
import re
import resource
import subprocess
import sys
import tempfile
import time
import zipfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import torch
from PIL import Image

import ccl
from ccl.data import catalog, own
from ccl.data.own.limits import SHARED_PIXELS_AT_ONCE
from ccl.hosting.host import Host
from ccl.hosting.limits import Limits
from ccl.hosting.visitor import Visitor
from ccl.jobs.queue import JobQueue
from ccl.settings.experiment import Experiment
from ccl.store import checkpoints
from ccl.store.create import find_or_create
from ccl.training.serialization import State

KILLS, METHODS = 20, ("ccl", "derpp", "si", "icarl")
SPARE_BYTES, MOST_SECONDS = 300_000_000, 2


def final_state(run: ccl.Run) -> State:
    return checkpoints.load(run.checkpoints.after(run.config.tasks - 1))["method"]


def kills() -> None:
    rng, found = random.Random(0), Counter[str]()
    unbroken = [ccl.train(ccl.RunConfig(method=name, epochs=1, device="cpu")) for name in METHODS]
    for expected in unbroken * (KILLS // len(METHODS)):
        run, _ = find_or_create(Experiment(expected.config), again=True)
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([sys.executable, "-m", "ccl.cli", "resume", run.id], **quiet) as process:  # type: ignore[call-overload]
            while not (run.path / "status.json").exists():
                time.sleep(0.01)
            time.sleep(rng.uniform(0, 1.1 * expected.history().seconds))
            process.kill()
        found[run.status] += 1
        assert ccl.resume(run).accuracy == expected.accuracy
        torch.testing.assert_close(final_state(run), final_state(expected), rtol=0, atol=0)
    print(f"{KILLS} kills left {dict(found)}. Each ended with the unbroken run's weights, to the bit.")


def refusals() -> None:
    bomb, giant = io.BytesIO(), io.BytesIO()
    with zipfile.ZipFile(bomb, "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(40):
            archive.writestr(f"{number % 2}/{number}.png", bytes(100_000_000))
    Image.new("1", (12_000, 12_000)).save(giant, "png")
    visitor = Visitor("guest", Host(Limits(), JobQueue()))
    cases: dict[str, Callable[[], object]] = {
        "a zip of 4 GB": lambda: catalog.imported(visitor.upload("bomb.zip", bomb.getvalue())),
        "a PNG of 144 megapixels": lambda: own.decode_picture(giant, 160, SHARED_PIXELS_AT_ONCE),
        "10,000 epochs": lambda: visitor.start([ccl.RunConfig(epochs=10_000)]),
    }
    in_use = int(re.findall(r"VmData:\s+(\d+)", Path("/proc/self/status").read_text())[0]) * 1024
    resource.setrlimit(resource.RLIMIT_DATA, (in_use + SPARE_BYTES, resource.RLIM_INFINITY))
    for name, attempt in cases.items():
        began = time.perf_counter()
        try:
            attempt()
        except ccl.UserError as refusal:
            print(f"{name}: refused in {time.perf_counter() - began:.2f} s. {refusal}")
            assert time.perf_counter() - began < MOST_SECONDS and "limit" in str(refusal)
        else:
            sys.exit(f"{name} was accepted.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CCL_HOME"] = folder
        kills()
        refusals()

"""Time and memory of `ccl predict` on N photos and on 10 N: python benchmarks/predicting.py [N]. Needs Linux.

It fails if the time grows more than 12 times, apart from the command's start, or the memory by more than a tenth.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

CCL, SIZE, CLASSES = [sys.executable, "-m", "ccl.cli"], (640, 480), 4
MOST_TIME, MOST_MEMORY = 12, 1.1


def write(folder: Path, numbers: range) -> None:
    for number in numbers:
        coarse = np.random.default_rng(number).integers(0, 256, (SIZE[1] // 4, SIZE[0] // 4, 3), dtype=np.uint8)
        (path := folder / str(number % CLASSES) / f"{number}.jpg").parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(coarse).resize(SIZE, Image.Resampling.NEAREST).save(path)


def measure(run: str, folder: Path, count: int) -> tuple[float, float]:
    """The command's seconds, and its peak of memory."""
    began = time.perf_counter()
    with subprocess.Popen([*CCL, "predict", run, str(folder)], stdout=subprocess.PIPE) as command:
        assert command.stdout and sum(1 for _ in command.stdout) == count + 1
        megabytes = os.wait4(command.pid, 0)[2].ru_maxrss * 1024 / 1e6
    seconds = time.perf_counter() - began
    print(f"| {count:,} | {seconds:.1f} | {megabytes:.0f} |", flush=True)
    return seconds, megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("few", metavar="N", type=int, nargs="?", default=2000)
    few = parser.parse_args().few
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CCL_HOME"], training, folder = scratch, Path(scratch, "training"), Path(scratch, "new")
        write(training, range(10 * CLASSES))
        train = [*CCL, "train", "--dataset", str(training), "--method", "ccl-plus", "--epochs", "1", "--json"]
        run = json.loads(subprocess.check_output(train, stderr=subprocess.DEVNULL))["run"]
        print("| Photos | Seconds, with the start | Peak memory, MB |\n|---|---|---|")
        found, written = [], 0
        for count in (1, few, 10 * few):
            write(folder, range(written, written := count))
            found.append(measure(run, folder, count))
    (start, _), (short, small), (long, large) = found
    slower, larger = (long - start) / (short - start), large / small
    print(f"Ten times the photos: {slower:.1f} times the time after the start, and {larger:.2f} times the memory.")
    sys.exit(not 0 < slower <= MOST_TIME or larger > MOST_MEMORY)


if __name__ == "__main__":
    main()

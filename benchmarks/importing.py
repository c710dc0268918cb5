"""Time and memory of checking N and 10 N images, near-copies included: python benchmarks/importing.py. Needs Linux."""

import multiprocessing
import os
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from ccl.data import own

CLASSES = 10
# Each kind with its size, its suffix, its N and the side that it is read at.
KINDS = {"Photos": ((640, 480), "jpg", 500, 64), "Thumbnails": ((32, 32), "png", 5000, None)}


def write(folder: Path, size: tuple[int, int], suffix: str, numbers: range) -> None:
    for number in numbers:
        coarse = np.random.default_rng(number).integers(0, 256, (size[1] // 4, size[0] // 4, 3), dtype=np.uint8)
        path = folder / str(number % CLASSES) / f"{number}.{suffix}"
        path.parent.mkdir(exist_ok=True)
        Image.fromarray(coarse).resize(size, Image.Resampling.NEAREST).save(path)


def resident_megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def measure(folder: Path, side: int | None, cores: int) -> tuple[float, float]:
    """The seconds of reading, with the search for copies, and the peak of extra memory."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    Image.init()  # Pillow's decoders are a fixed cost, not one of the import
    before, start = resident_megabytes("VmRSS"), time.perf_counter()
    own.read(folder, own.Reading(side)).as_json()
    seconds = time.perf_counter() - start
    for decoder in multiprocessing.active_children():
        decoder.terminate()  # or this process would wait five minutes for joblib's idle workers
    return seconds, resident_megabytes("VmHWM") - before


def main() -> None:
    every = len(os.sched_getaffinity(0))
    print("| Images | Cores | Seconds | Peak extra memory, MB |\n|---|---|---|---|")
    for kind, (size, suffix, few, side) in KINDS.items():
        with tempfile.TemporaryDirectory() as folder:
            written = 0
            for count, cores in ((few, every), (10 * few, every), (10 * few, 1)):
                write(Path(folder), size, suffix, range(written, count))
                written = count
                # A new process each time, since a process's peak never falls.
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                    seconds, peak = pool.submit(measure, Path(folder), side, cores).result()
                figures = f"{seconds:.1f} | {peak:.0f}"
                print(f"| {count:,} {kind.lower()} | {cores} | {figures} |", flush=True)


if __name__ == "__main__":
    main()

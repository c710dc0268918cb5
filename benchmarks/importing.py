"""Time and memory of importing N and 10 N photos: python benchmarks/importing.py [N]. Needs Linux."""

import io
import multiprocessing
import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from ccl.data import own

CLASSES = 10
PHOTO_SIZE = (640, 480)
IMAGE_SIZE = 64


def write_photos(root: Path, count: int) -> None:
    rng = np.random.default_rng(0)
    for label in range(CLASSES):
        photo = io.BytesIO()
        coarse = Image.fromarray(rng.integers(0, 256, (60, 80, 3), dtype=np.uint8))
        coarse.resize(PHOTO_SIZE).save(photo, "JPEG")
        (root / str(label)).mkdir(parents=True)
        for i in range(count // CLASSES):
            (root / str(label) / f"{i}.jpg").write_bytes(photo.getvalue())


def resident_megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def measure(root: Path) -> str:
    Image.init()  # Pillow's decoders are a fixed cost, not one of the import
    before, start = resident_megabytes("VmRSS"), time.process_time()
    data = own.read(root, own.Reading(IMAGE_SIZE)).dataset
    seconds, peak = time.process_time() - start, resident_megabytes("VmHWM") - before
    result = (data.train.images.nbytes + data.test.images.nbytes) / 1e6
    return f"| {len(data.train) + len(data.test):,} | {seconds:.2f} | {result:.0f} | {peak:.0f} |"


def main() -> None:
    count = int(sys.argv[1]) if sys.argv[1:] else 500
    print("| Photos | CPU seconds | Result, MB | Peak extra memory, MB |\n|---|---|---|---|")
    for photos in (count, 10 * count):
        # A new process each time, since a process's peak never falls.
        with tempfile.TemporaryDirectory() as root, multiprocessing.get_context("spawn").Pool(1) as pool:
            write_photos(Path(root), photos)
            print(pool.apply(measure, (Path(root),)))


if __name__ == "__main__":
    main()

"""Cut the bundled subset out of Fashion-MNIST.

apt-get install dataset-fashion-mnist
python scripts/make_bundled_data.py
"""

import argparse
import gzip
from pathlib import Path

import numpy as np

from ccl.data.bundled import ARCHIVE, CLASSES
from ccl.data.dataset import Images

# Multiples of six, so that the six domains get equal shares.
TRAIN, VALIDATION, TEST = 1200, 240, 240


def by_class(folder: Path, prefix: str, count: int) -> Images:
    """The first `count` images of every class, as (class, image, 28, 28)."""

    def read(name: str, header: int) -> Images:
        return np.frombuffer(gzip.decompress((folder / f"{prefix}-{name}-ubyte.gz").read_bytes()), np.uint8)[header:]

    images, labels = read("images-idx3", 16).reshape(-1, 28, 28), read("labels-idx1", 8)
    return np.stack([images[labels == label][:count] for label in range(len(CLASSES))])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    source = parser.parse_args().source
    train, validation = np.split(by_class(source, "train", TRAIN + VALIDATION), [TRAIN], axis=1)
    np.savez_compressed(ARCHIVE, train=train, validation=validation, test=by_class(source, "t10k", TEST))
    print(f"{ARCHIVE}: {ARCHIVE.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()

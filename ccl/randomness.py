"""Private random streams, so that nothing else in the process can change a result."""

import zlib

import numpy as np


def stream(seed: int, purpose: str, *position: int) -> np.random.Generator:
    """The generator for one purpose at one position (task, epoch, step) of one seed."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), *position])

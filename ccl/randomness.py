"""Private random streams, so that nothing else in the process can change a result."""

import itertools
import zlib
from collections.abc import Iterator

import numpy as np

AT_ONCE = 32  # just after a training step, with the processor's cache cold, one takes several times as long to make


def stream(seed: int, purpose: str, *position: int) -> np.random.Generator:
    """The generator for one purpose at one position (task, epoch, step) of one seed."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), *position])


def step_streams(seed: int, task: int, first_step: int) -> Iterator[np.random.Generator]:
    """The generator of each step in turn."""
    for start in itertools.count(first_step, AT_ONCE):
        yield from [stream(seed, "step", task, step) for step in range(start, start + AT_ONCE)]

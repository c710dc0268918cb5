"""Plain PyTorch draws from generators that all threads share. Seeding them under a lock makes it repeatable."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

# Merely building a layer draws from torch's generator, so that takes the lock too.
LOCK = threading.RLock()


@contextmanager
def seeded(rng: np.random.Generator, device: torch.device) -> Iterator[None]:
    """Inside, the generators of torch, NumPy and `random` follow from `rng`. Afterwards they are as before."""
    seed, generators = int(rng.integers(2**32)), [torch.default_generator]
    if device.type == "cuda":
        torch.cuda.init()
        generators.append(torch.cuda.default_generators[device.index or 0])
    with LOCK:
        torch_states = [generator.get_state() for generator in generators]
        numpy_state, python_state = np.random.get_state(), random.getstate()
        for generator in generators:
            generator.manual_seed(seed)
        if device.type == "mps":
            torch.mps.manual_seed(seed)
        np.random.seed(seed)
        random.seed(seed)
        try:
            yield
        finally:
            for generator, state in zip(generators, torch_states, strict=True):
                generator.set_state(state)
            np.random.set_state(numpy_state)
            random.setstate(python_state)

"""Generalised Class-IL (Mi et al., 2020): phases whose classes vary in number, recur and are unbalanced."""

from collections.abc import Sequence

import numpy as np

from ccl.data.dataset import Indices
from ccl.errors import UserError
from ccl.randomness import stream

STREAM_SEED = 1993  # the protocol gives every run the same stream
PHASE_SIZE = 1000
LONG_TAIL = 0.984**100  # the protocol's 0.984 a class, spread over any number of classes


def draw_phases(labels: Indices, order: Sequence[int], count: int, long_tailed: bool) -> list[Indices]:
    """The rows of `labels` that each phase trains on. No row is used twice."""
    if len(labels) < count:
        raise UserError(f"{len(labels)} training images cannot fill {count} phases. Use fewer tasks.")
    rng = stream(STREAM_SEED, "gcil")
    unused = [rng.permutation(np.flatnonzero(labels == label)) for label in order]
    weights = LONG_TAIL ** (np.arange(len(order)) / len(order)) if long_tailed else np.ones(len(order))
    size = min(PHASE_SIZE, len(labels) // count)
    phases = []
    for _ in range(count):
        available = np.flatnonzero([len(rows) for rows in unused])
        class_count = rng.integers(1, min(max(len(order) // 2, 2), len(available), size), endpoint=True)
        chosen = rng.choice(available, class_count, replace=False)
        # One image for every class first: the protocol's redrawing may never end on small phases.
        counts = 1 + rng.multinomial(size - class_count, weights[chosen] / weights[chosen].sum())
        phases.append(np.concatenate([unused[c][:n] for c, n in zip(chosen, counts, strict=True)]))
        for c, n in zip(chosen, counts, strict=True):
            unused[c] = unused[c][n:]
    return phases

"""Seeing a network's layers while it answers. Each thread sees only its own passes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import torch
from torch import Tensor

FEATURES = "features"  # the layer that the head reads


@dataclass(frozen=True)
class Tap:
    output: Tensor
    # Lays the output, or a gradient of it, out as (N, units) or (N, channels, rows, columns).
    arrange: Callable[[Tensor], Tensor]


_seen: ContextVar[dict[str, Tap] | None] = ContextVar("layers", default=None)


def note(layer: str, output: Tensor, arrange: Callable[[Tensor], Tensor] = lambda output: output) -> Tensor:
    if not torch.compiler.is_dynamo_compiling() and (seen := _seen.get()) is not None:
        seen[layer] = Tap(output, arrange)
    return output


@contextmanager
def tapped() -> Iterator[dict[str, Tap]]:
    """Collects each layer's latest output, in the order of the layers."""
    seen: dict[str, Tap] = {}
    before = _seen.set(seen)
    try:
        yield seen
    finally:
        _seen.reset(before)

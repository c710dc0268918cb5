"""Seeing a network's layers while it answers. Each thread sees only its own passes."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from torch import Tensor

FEATURES = "features"  # the layer that the head reads

_seen: ContextVar[dict[str, Tensor] | None] = ContextVar("layers", default=None)


def note(layer: str, output: Tensor) -> Tensor:
    if (seen := _seen.get()) is not None:
        seen[layer] = output
    return output


@contextmanager
def tapped() -> Iterator[dict[str, Tensor]]:
    """Collects each layer's latest output, in the order of the layers."""
    seen: dict[str, Tensor] = {}
    before = _seen.set(seen)
    try:
        yield seen
    finally:
        _seen.reset(before)

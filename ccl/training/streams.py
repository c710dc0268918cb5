"""A CUDA stream for each run, so that runs in threads fill one GPU together. Alone, their kernels are too small."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import torch

POOL = 32  # PyTorch hands out so many streams of one priority, and then the same ones again
HIGH_PRIORITY = -1  # a pool of its own, apart from the one that runs without a pair capture on


@dataclass(frozen=True)
class StreamPair:
    """Two streams that no other run has meanwhile.

    A graph keeps the cuBLAS workspace of the stream that it was captured on. Graphs that replay at the same time
    must therefore have been captured on different streams.
    """

    run: torch.cuda.Stream
    capture: torch.cuda.Stream


_free: dict[torch.device, list[StreamPair]] = {}
_lock = threading.Lock()
_pair: ContextVar[StreamPair | None] = ContextVar("pair", default=None)


@contextmanager
def own(device: torch.device, wanted: bool = True) -> Iterator[None]:
    """Give the calling thread a pair. When all sixteen are taken, it stays on the shared stream."""
    if not (wanted and device.type == "cuda" and (pair := _take(device))):
        yield
        return
    token = _pair.set(pair)
    try:
        pair.run.wait_stream(torch.cuda.current_stream(device))
        with torch.cuda.stream(pair.run):
            yield
    finally:
        _pair.reset(token)
        pair.run.synchronize()
        with _lock:
            _free[device].append(pair)


def has_own() -> bool:
    return _pair.get() is not None


def for_capture(device: torch.device) -> torch.cuda.Stream:
    return pair.capture if (pair := _pair.get()) else torch.cuda.Stream(device)


def _take(device: torch.device) -> StreamPair | None:
    with _lock:
        if device not in _free:
            pool = [torch.cuda.Stream(device, priority=HIGH_PRIORITY) for _ in range(POOL)]
            _free[device] = list(map(StreamPair, pool[::2], pool[1::2]))
        return _free[device].pop() if _free[device] else None

"""A CUDA stream for each run, so that runs in threads fill one GPU together. Alone, their kernels are too small."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import torch

POOL = 32  # PyTorch hands out so many streams of one priority, and then the same ones again
HIGH_PRIORITY = -1  # a pool of its own, apart from the one that runs without a lane capture on


@dataclass(frozen=True)
class Lane:
    """Two streams that no other run has meanwhile.

    A graph keeps the cuBLAS workspace of the stream that it was captured on. Graphs that replay at the same time
    must therefore have been captured on different streams.
    """

    run: torch.cuda.Stream
    capture: torch.cuda.Stream


_free: dict[torch.device, list[Lane]] = {}
_lock = threading.Lock()
_lane: ContextVar[Lane | None] = ContextVar("lane", default=None)


@contextmanager
def own(device: torch.device, wanted: bool = True) -> Iterator[None]:
    """Give the calling thread a lane. When all sixteen are taken, it stays on the shared stream."""
    if not (wanted and device.type == "cuda" and (lane := _take(device))):
        yield
        return
    token = _lane.set(lane)
    try:
        lane.run.wait_stream(torch.cuda.current_stream(device))
        with torch.cuda.stream(lane.run):
            yield
    finally:
        _lane.reset(token)
        lane.run.synchronize()
        with _lock:
            _free[device].append(lane)


def has_own() -> bool:
    return _lane.get() is not None


def for_capture(device: torch.device) -> torch.cuda.Stream:
    return lane.capture if (lane := _lane.get()) else torch.cuda.Stream(device)


def _take(device: torch.device) -> Lane | None:
    with _lock:
        if device not in _free:
            pool = [torch.cuda.Stream(device, priority=HIGH_PRIORITY) for _ in range(POOL)]
            _free[device] = list(map(Lane, pool[::2], pool[1::2]))
        return _free[device].pop() if _free[device] else None

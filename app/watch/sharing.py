"""Working a view out once for all who watch it, on one thread, so that a class cannot crowd out its training."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from typing import Any, TypeVar

import torch

from ccl.training import devices

T = TypeVar("T")
REST_FACTOR = 3  # a view earns this many times its cost in rest, so a busy server renews it less often

_worker = ThreadPoolExecutor(1, "views")
_lock = threading.Lock()


class _View:
    last_rest_ends = 0.0  # rests queue up, so that many views together take no more time than one

    def __init__(self) -> None:
        self.earlier: Future[Any] | None = None
        self.newest: Future[Any] | None = None
        self.rests_until = 0.0

    def renew(self, work: Callable[[], Any]) -> Any:
        began = time.monotonic()
        try:
            return _on_one_core(work)
        finally:
            now = time.monotonic()
            self.rests_until = _View.last_rest_ends = max(now, _View.last_rest_ends) + REST_FACTOR * (now - began)


def exact(work: Callable[[], T]) -> T:
    return _worker.submit(_on_one_core, work).result()


def recent(key: Hashable, work: Callable[[], T]) -> T:
    """The last result under this key, while the next is worked out. Only the first has to be waited for."""
    with _lock:
        view = _view(key)
        if view.newest is None or (view.newest.done() and time.monotonic() >= view.rests_until):
            view.earlier, view.newest = view.newest, _worker.submit(view.renew, work)
        shown = view.earlier if view.earlier and not view.newest.done() else view.newest
    return shown.result()


@lru_cache(maxsize=64)
def _view(key: Hashable) -> _View:
    return _View()


def _on_one_core(work: Callable[[], T]) -> T:
    with devices.using(torch.device("cpu"), threads=1):
        return work()

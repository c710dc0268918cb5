"""A re-entrant lock that waiting threads get in turn, and that its owner can release for a while."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class FairLock:
    def __init__(self) -> None:
        self._owned, self._next_in_line = threading.Lock(), threading.Lock()
        self._owner: int | None = None

    @contextmanager
    def held(self) -> Iterator[None]:
        if self._owner == threading.get_ident():
            yield
            return
        self._take()
        try:
            yield
        finally:
            self._give_up()

    @contextmanager
    def released(self) -> Iterator[None]:
        if self._owner != threading.get_ident():
            yield
            return
        self._give_up()
        try:
            yield
        finally:
            self._take()

    def _take(self) -> None:
        with self._next_in_line:  # or the thread that has just let go would take it straight back
            self._owned.acquire()
        self._owner = threading.get_ident()

    def _give_up(self) -> None:
        self._owner = None
        self._owned.release()

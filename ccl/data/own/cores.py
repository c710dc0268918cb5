"""Spreads the work on many pictures over all cores."""

import io
import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO, TypeVar

from ccl.data.own import limits, pictures
from ccl.data.own.containers.files import File
from ccl.data.own.pictures import Unreadable
from ccl.errors import UserError

Result = TypeVar("Result")
Work = Callable[[BinaryIO, bool], Result]  # takes a picture's content, and whether it is deep

# Pillow lets other threads run while it decodes. But a small picture's time goes to Python, which only processes share.
SMALL_PIXELS = 100 * 100
PICTURES_PER_PROCESS = 2000  # fewer do not repay its start
BATCH, MOST_SENT_BYTES = 128, 1_000_000


@dataclass(frozen=True, slots=True)
class Picture:
    file: File
    pixels: int
    is_deep: bool
    has_pages: bool


def count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def each(work: Work[Result], found: Sequence[Picture]) -> Iterator[Result | Unreadable]:
    """The results, in the order of the pictures."""
    largest = max((picture.pixels for picture in found), default=1)
    workers = max(min(count(), limits.MAX_PIXELS_AT_ONCE // max(largest, 1)), 1)
    if workers > 1 and sum(picture.pixels for picture in found) >= SMALL_PIXELS * len(found):
        jobs = (partial(_attempt, work, picture.file.open, picture.is_deep) for picture in found)
        return _in_order(ThreadPoolExecutor(workers), jobs, 8 * workers)
    workers = min(workers, len(found) // PICTURES_PER_PROCESS)
    if workers > 1 and max(picture.file.size for picture in found) <= MOST_SENT_BYTES:
        return _in_processes(work, found, workers)
    return (_attempt(work, picture.file.open, picture.is_deep) for picture in found)


def _in_processes(work: Work[Result], found: Sequence[Picture], workers: int) -> Iterator[Result | Unreadable]:
    # Unlike the standard library's pool, loky's does not run the user's script again in each process.
    from loky import ProcessPoolExecutor

    def content(picture: Picture) -> tuple[bytes | Unreadable, bool]:
        return _attempt(lambda stream, is_deep: stream.read(), picture.file.open, False), picture.is_deep

    jobs = (partial(_batch, work, [*map(content, found[at : at + BATCH])]) for at in range(0, len(found), BATCH))
    executor = ProcessPoolExecutor(workers, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN))
    try:
        for results in _in_order(executor, jobs, 2 * workers):
            yield from results
    except BrokenExecutor:
        raise UserError("A process that decoded pictures died, perhaps short of memory. Try again.") from None


def _in_order(executor: Executor, jobs: Iterable[Callable[[], Result]], ahead: int) -> Iterator[Result]:
    """Only a few jobs are under way at a time, so that memory stays bounded and a stop is quick."""
    pending: deque[Future[Result]] = deque()
    with executor:
        for job in jobs:
            pending.append(executor.submit(job))
            if len(pending) > ahead:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _batch(work: Work[Result], contents: list[tuple[bytes | Unreadable, bool]]) -> list[Result | Unreadable]:
    return [
        content if isinstance(content, Unreadable) else _attempt(work, partial(io.BytesIO, content), is_deep)
        for content, is_deep in contents
    ]


def _attempt(work: Work[Result], opener: Callable[[], BinaryIO], is_deep: bool) -> Result | Unreadable:
    try:
        with pictures.explained(), opener() as stream:
            return work(stream, is_deep)
    except Unreadable as error:
        return Unreadable(str(error))  # without the traceback, which holds the picture

"""Where CCL Lab keeps its files, and how it writes them.

New content is made under a hidden name, as a draft, and then renamed. The writer holds a lock beside its draft. The
system frees that when the writer dies, which tells a draft that a kill left behind from one in progress.
"""

import glob
import os
import shutil
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

import platformdirs
from filelock import FileLock

T = TypeVar("T")

# Windows refuses to replace, rename or delete an open file, and to open one that is being replaced.
PATIENCE_SECONDS = 5.0 if sys.platform == "win32" else 0.0
DRAFT_ENDING = f".{'[0-9a-f]' * 8}.tmp"  # as a pattern


def expanded(path: Path | str) -> Path:
    """A typed path. As in a shell, ~name stays as it is if there is no such user; `Path.expanduser` would raise."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def home() -> Path:
    """The folder of runs, downloads and uploads."""
    chosen = os.environ.get("CCL_HOME")
    return expanded(chosen) if chosen else platformdirs.user_data_path("ccl-lab", appauthor=False)


def patiently(action: Callable[[], T]) -> T:
    """Act on a file that a viewer, or a virus scanner, may have open for a moment."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            return action()
        time.sleep(0.005)
    return action()


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """A hidden name beside `path`, for a file or a folder. Whatever still lies there at the end is removed."""
    stem = f".{path.name[:48]}"  # with its endings, a name must fit in 255 bytes
    _clear(path.parent, glob.escape(stem))
    draft = path.with_name(f"{stem}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        path.parent.stat()  # the lock would make a missing folder, such as that of a run just deleted
        with _owning(draft):
            yield draft
    except OSError as error:
        ours = (None, str(path.parent), str(draft), f"{draft}.lock")
        if error.filename in ours and error.strerror:  # name the file that the user knows
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Write `path` so that readers, and a crash, find the old content or the new, never a part."""
    with drafting(path) as draft:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        patiently(lambda: draft.replace(path))


def write_whole(path: Path, content: bytes | memoryview) -> None:
    with atomic_write(path) as file:
        file.write(content)


def remove_folder(path: Path) -> None:
    """Readers find the whole folder or none of it."""
    with drafting(path) as draft:
        patiently(lambda: path.rename(draft))


def clear_drafts() -> None:
    """Remove what killed writers left in the home. None writes deeper than runs/ID, and datasets may be huge."""
    for levels in ("", "*/", "*/*/"):
        _clear(home(), f"{levels}.*")


def _clear(folder: Path, stem: str) -> None:
    for found in glob.glob(f"{stem}{DRAFT_ENDING}*", root_dir=folder):  # noqa: PTH207 (Path.glob enters drafts)
        if (name := found.removesuffix(".lock")).endswith(".tmp"):
            with suppress(OSError), _owning(folder / name, timeout=0):  # a held lock raises an OSError too
                pass


@contextmanager
def _owning(draft: Path, timeout: float = -1) -> Iterator[None]:
    lock = FileLock(f"{draft}.lock")
    lock.acquire(timeout)
    try:
        yield
    finally:
        with suppress(OSError):  # what is left lies under a name that nothing reads, until it is cleared
            is_folder = draft.is_dir() and not draft.is_symlink()
            patiently(lambda: shutil.rmtree(draft) if is_folder else draft.unlink())
        lock.release()
        with suppress(OSError):
            Path(lock.lock_file).unlink()

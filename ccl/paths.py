"""Where CCL Lab keeps its files, and how it writes them."""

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

T = TypeVar("T")

# Windows refuses to replace, rename or delete an open file, and to open one that is being replaced.
PATIENCE_SECONDS = 5.0 if sys.platform == "win32" else 0.0


def home() -> Path:
    """The folder of runs, downloads and uploads."""
    chosen = os.environ.get("CCL_HOME")
    return Path(chosen).expanduser() if chosen else platformdirs.user_data_path("ccl-lab", appauthor=False)


def patiently(action: Callable[[], T]) -> T:
    """Act on a file that a viewer, or a virus scanner, may have open for a moment."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            return action()
        time.sleep(0.005)
    return action()


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Write `path` so that readers, and a crash, find the old content or the new, never a part."""
    draft = _hidden(path)
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        patiently(lambda: draft.replace(path))
    except OSError as error:
        if error.filename in (None, str(draft)) and error.strerror:  # name the file that the user knows
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        draft.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes | memoryview) -> None:
    with atomic_write(path) as file:
        file.write(content)


def remove_folder(path: Path) -> None:
    """Readers find the whole folder or none of it."""
    hidden = patiently(lambda: path.rename(_hidden(path)))
    with suppress(OSError):  # what is left lies under a name that nothing reads
        patiently(lambda: shutil.rmtree(hidden))


def _hidden(path: Path) -> Path:
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")

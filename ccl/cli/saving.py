"""Writing to a path that the user gave. A command replaces its own earlier output there, and nothing else."""

import hashlib
import itertools
import json
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from ccl.cli.output import notify
from ccl.errors import UserError
from ccl.paths import atomic_write, drafting, patiently, write_whole

CHECKSUMS = ".ccl-report.json"  # in a report's folder: the SHA-256 of each file as it was written


def replacing(path: Path, is_ours: Callable[[Path], bool]) -> AbstractContextManager[BinaryIO]:
    # An empty file, as from mktemp, holds nothing to lose.
    if path.exists() and not (path.is_file() and (not path.stat().st_size or is_ours(path))):
        raise _taken(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    return atomic_write(path)


def save_folder(folder: Path, files: Iterable[tuple[str, bytes]], is_ours: Callable[[Path], bool]) -> None:
    """A file that was edited since it was written is kept under another name. `is_ours` judges the whole folder."""
    folder.mkdir(parents=True, exist_ok=True)
    with drafting(folder / CHECKSUMS) as draft:
        new = {}
        for name, content in files:
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            write_whole(draft / name, content)
            new[name] = _checksum(draft / name)

        written, present = _written(folder), [name for name in new if (folder / name).exists()]
        changed = [name for name in present if _checksum(folder / name) not in (written.get(name), new[name])]
        if (foreign := [name for name in changed if name not in written]) and (written or not is_ours(folder)):
            raise _taken(folder / foreign[0])
        for name in new:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_whole(folder / CHECKSUMS, json.dumps({"format": 1, "files": written | new}).encode())
        for name in changed:
            _set_aside(folder / name)
        for name in new:
            patiently(partial((draft / name).replace, folder / name))


def _written(folder: Path) -> dict[str, str]:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return dict(json.loads((folder / CHECKSUMS).read_bytes())["files"])
    return {}


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _set_aside(path: Path) -> None:
    names = (path.with_name(f"{path.name}.{number}.bak") for number in itertools.count(1))
    kept = path.rename(next(name for name in names if not name.exists()))
    notify(f"{path} may hold your edits, so it is kept as {kept.name}.")


def _taken(path: Path) -> UserError:
    return UserError(f"{path} exists, and this command did not write it. Give another path, or move it away.")

"""Walking a folder."""

import hashlib
import os
import stat
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from ccl.data.own import limits
from ccl.data.own.containers.files import Entry, File, is_litter, require_shallow
from ccl.data.own.containers.spelling import Spelling
from ccl.data.own.names import composed
from ccl.data.own.reading import Notes


@contextmanager
def entries(path: Path, spelling: Spelling, notes: Notes) -> Iterator[Iterator[Entry]]:
    yield (
        name if stat.S_ISDIR(status.st_mode) else File(name, status.st_size, partial(open_file, where))
        for name, where, status in _walk(path, spelling, notes)
    )


def signature(path: Path) -> Hashable:
    """Changes whenever a file under `path` is added, removed, renamed or written. Opens no file.

    A program can set a file's time of modification back, but not the time of its last change, st_ctime.
    """
    try:
        found = _walk(path, Spelling(None), Notes()) if path.is_dir() else [("", "", path.stat())]
        facts = (
            name if stat.S_ISDIR(s.st_mode) else (name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, _, s in found
        )
        return str(path.resolve()), hashlib.sha256("\n".join(sorted(map(repr, facts))).encode()).hexdigest()
    except OSError:
        return str(path), None


def open_file(where: str) -> BinaryIO:
    return Path(where).open("rb")


def _walk(root: Path, spelling: Spelling, notes: Notes) -> Iterator[tuple[str, str, os.stat_result]]:
    """The relative name, location and status of each folder and regular file. Links are followed."""
    pending: list[tuple[str, Path, tuple[Path, ...]]] = [("", root, (root.resolve(),))]
    seen = 0
    while pending:
        prefix, folder, ancestors = pending.pop()
        require_shallow(len(ancestors) - 1)
        with os.scandir(folder) as found:
            for entry in found:
                seen += 1
                limits.require_within(seen, limits.MAX_FILES, "or more files and folders")
                name = prefix + composed(spelling.decode(os.fsencode(entry.name)))
                if is_litter(entry.name):
                    notes.skip(name, "hidden or system file")
                    continue
                try:
                    status = entry.stat()
                except OSError as error:
                    notes.skip(name, f"cannot be opened: {error.strerror}")
                    continue
                if stat.S_ISREG(status.st_mode):
                    yield name, entry.path, status
                elif not stat.S_ISDIR(status.st_mode):
                    notes.skip(name, "not a regular file")
                elif (target := Path(entry.path).resolve()) in ancestors:
                    notes.skip(name, "a link to a folder that contains it")
                elif not os.access(target, os.R_OK):
                    notes.skip(name, "cannot be opened: Permission denied")
                else:
                    yield name, entry.path, status
                    pending.append((f"{name}/", target, (*ancestors, target)))

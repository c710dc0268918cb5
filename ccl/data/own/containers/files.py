"""What every container delivers, and the limits that hold for all of them."""

import io
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import IO, BinaryIO

from ccl.data.own import limits
from ccl.data.own.names import composed, natural
from ccl.data.own.reading import Notes
from ccl.errors import UserError

LITTER = {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "thumbs.db", "desktop.ini"}


@dataclass(frozen=True, slots=True)
class File:
    path: str  # relative, with forward slashes
    size: int
    open: Callable[[], BinaryIO]


Entry = File | str  # a folder is only its path


@dataclass(frozen=True)
class Listing:
    files: list[File]  # in natural order
    folders: list[str]


def screened(entries: Iterable[Entry], notes: Notes, on_disk: bool) -> Listing:
    files, folders = [], []
    for entry in entries:
        if isinstance(entry, str):
            folders.append(entry)
        # A Parquet file on disk is read a few rows at a time. Any other file is read whole.
        elif entry.size > limits.MAX_FILE_BYTES and not (on_disk and is_parquet(entry)):
            notes.skip(entry.path, f"{entry.size:,} bytes; the limit for a file is {limits.MAX_FILE_BYTES:,}")
            if is_parquet(entry):
                notes.warn(f"{entry.path} is too large to read from an archive. Unpack it and give the folder.")
        else:
            files.append(entry)
    limits.require_within(sum(file.size for file in files), notes.limits.total_bytes, "bytes")
    return Listing(sorted(files, key=lambda file: natural(file.path)), folders)


def is_parquet(file: File) -> bool:
    return file.path.lower().endswith(".parquet")


def is_litter(name: str) -> bool:
    return name.startswith(".") or name.casefold() in LITTER


def require_shallow(depth: int) -> None:
    limits.require_within(depth, limits.MAX_DEPTH, "levels of folders", "Choose a folder further in.")


def require_modest(unpacked: int, archive_name: str, packed: int) -> None:
    if unpacked > max(limits.RATIO_COUNTS_FROM_BYTES, limits.MAX_PACKING_RATIO * packed):
        raise UserError(
            f"'{archive_name}' unpacks to {unpacked:,} bytes or more, over the limit of {limits.MAX_PACKING_RATIO} "
            "times its size. If you trust it, save it without compression."
        )


def members(named: Iterable[tuple[str, int, Callable[[], BinaryIO] | None]], notes: Notes) -> Iterator[Entry]:
    """An archive's entries, from the name, size and opener of each. A folder has no opener."""
    litter = set()
    for name, size, opener in named:
        parts = [p for p in composed(name if "/" in name else name.replace("\\", "/")).split("/") if p not in ("", ".")]
        if (at := next((i for i, part in enumerate(parts) if is_litter(part)), None)) is not None:
            litter.add("/".join(parts[: at + 1]))
        elif opener and not name.endswith("\\"):
            require_shallow(len(parts) - 1)
            yield File("/".join(parts), size, opener)
        elif 0 < len(parts) <= limits.MAX_DEPTH:
            yield "/".join(parts)
    for name in litter:
        notes.skip(name, "hidden or system file")


class Spool:
    """A temporary file for content that can only be unpacked from start to end, and is then read in any order."""

    def __init__(self, file: IO[bytes], most_bytes: int) -> None:
        self.file, self.most_bytes, self.size, self._turn = file, most_bytes, 0, threading.Lock()

    def add(self, content: bytes) -> int:
        """Returns where the content starts."""
        self.size += len(content)
        limits.require_within(self.size, self.most_bytes, "or more bytes")
        self.file.write(content)
        return self.size - len(content)

    def open(self, start: int, size: int) -> BinaryIO:
        with self._turn:
            self.file.seek(start)
            return io.BytesIO(self.file.read(size))

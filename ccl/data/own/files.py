"""Lists a folder or a zip within the limits, so that later steps need not know which it was."""

import io
import os
import stat
import zipfile
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

from ccl.data.own import limits
from ccl.data.own.names import composed, natural
from ccl.data.own.report import Notes
from ccl.errors import UserError

LITTER = {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "thumbs.db", "desktop.ini"}
ENCRYPTED_FLAG, UTF8_FLAG = 0x1, 0x800


@dataclass(frozen=True, slots=True)
class File:
    path: str  # relative, with forward slashes
    size: int
    open: Callable[[], BinaryIO]


@contextmanager
def listing(path: Path, notes: Notes) -> Iterator[list[File]]:
    """The files that might be pictures, in natural order."""
    if path.is_dir():
        found = _walk(path, notes)
        yield _screen((File(name, s.st_size, partial(_open, where)) for name, where, s in found), notes)
    else:
        with open_archive(path) as archive:
            yield _screen(_members(archive, notes), notes)


def signature(path: Path) -> Hashable:
    """Changes whenever a file under `path` is added, removed, renamed or written. Opens no file."""
    path = path.expanduser()
    try:
        found = _walk(path, Notes()) if path.is_dir() else [("", "", path.stat())]
        return str(path.resolve()), hash(frozenset((name, s.st_size, s.st_mtime_ns) for name, _, s in found))
    except OSError:
        return str(path), None


def open_archive(path: Path) -> zipfile.ZipFile:
    """Open a zip or an .npz, unless unpacking it would be impossible or unreasonable."""
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise UserError(
            f"'{path.name}' is not a zip or .npz file, or it is cut off. "
            "Give a folder of class folders, a zip of one, or a file written by numpy.savez."
        ) from error
    try:
        _require_unpackable(archive.infolist(), path)
    except UserError:
        archive.close()
        raise
    return archive


def _require_unpackable(members: list[zipfile.ZipInfo], path: Path) -> None:
    limits.require_within(len(members), limits.MAX_FILES, "files and folders")
    remedy = "Unpack it yourself and give the folder."
    if any(member.flag_bits & ENCRYPTED_FLAG for member in members):
        raise UserError(f"'{path.name}' is protected by a password. {remedy}")
    # zipfile cannot bound the output of the other methods.
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise UserError(f"'{path.name}' is packed with a method other than Deflate. {remedy}")
    unpacked = sum(member.file_size for member in members)
    if unpacked > max(limits.RATIO_COUNTS_FROM_BYTES, limits.MAX_PACKING_RATIO * path.stat().st_size):
        raise UserError(
            f"'{path.name}' unpacks to {unpacked:,} bytes, over the limit of {limits.MAX_PACKING_RATIO} "
            "times its size. If you trust it, save it without compression."
        )


def _screen(files: Iterable[File], notes: Notes) -> list[File]:
    kept = []
    for file in files:
        if file.size > limits.MAX_FILE_BYTES:
            notes.skip(file.path, f"{file.size:,} bytes; the limit for a file is {limits.MAX_FILE_BYTES:,}")
        else:
            kept.append(file)
    limits.require_within(sum(file.size for file in kept), limits.MAX_TOTAL_BYTES, "bytes")
    return sorted(kept, key=lambda file: natural(file.path))


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name.casefold() in LITTER


def _require_shallow(depth: int) -> None:
    limits.require_within(depth, limits.MAX_DEPTH, "levels of folders", "Choose a folder further in.")


def _open(where: str) -> BinaryIO:
    return Path(where).open("rb")


def _walk(root: Path, notes: Notes) -> Iterator[tuple[str, str, os.stat_result]]:
    """The relative name, location and status of each regular file. Links are followed."""
    pending: list[tuple[str, Path, tuple[Path, ...]]] = [("", root, (root.resolve(),))]
    seen = 0
    while pending:
        prefix, folder, ancestors = pending.pop()
        _require_shallow(len(ancestors) - 1)
        with os.scandir(folder) as entries:
            for entry in entries:
                seen += 1
                limits.require_within(seen, limits.MAX_FILES, "or more files and folders")
                name = prefix + composed(os.fsencode(entry.name).decode(errors="backslashreplace"))
                if _is_litter(entry.name):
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
                    pending.append((f"{name}/", target, (*ancestors, target)))


def _members(archive: zipfile.ZipFile, notes: Notes) -> Iterator[File]:
    litter = set()
    for member in archive.infolist():
        name = _member_name(member, notes)
        parts = [part for part in name.split("/") if part not in ("", ".")]
        if (at := next((i for i, part in enumerate(parts) if _is_litter(part)), None)) is not None:
            litter.add("/".join(parts[: at + 1]))
        elif not name.endswith("/"):
            _require_shallow(len(parts) - 1)
            yield File("/".join(parts), member.file_size, partial(_unpack, archive, member))
    for name in litter:
        notes.skip(name, "hidden or system file")


def _member_name(member: zipfile.ZipInfo, notes: Notes) -> str:
    name = member.filename
    if not member.flag_bits & UTF8_FLAG and not name.isascii():
        # macOS and Linux write UTF-8 without saying so, and zipfile then assumes code page 437.
        with suppress(UnicodeEncodeError):
            try:
                name = name.encode("cp437").decode()
            except UnicodeDecodeError:
                notes.warn(
                    "The zip does not say how its names are encoded. "
                    "If they look wrong, unpack it yourself and give the folder."
                )
    return composed(name if "/" in name else name.replace("\\", "/"))


def _unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> BinaryIO:
    with archive.open(member) as packed:
        # Asking for the declared size bounds a member whose header lies; its CRC then fails.
        return io.BytesIO(packed.read(member.file_size))

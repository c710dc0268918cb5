"""Zip archives, which an .npz is too."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from ccl.data.own import limits
from ccl.data.own.containers.files import Entry, members, require_modest
from ccl.data.own.containers.spelling import Spelling
from ccl.data.own.reading import Notes
from ccl.errors import UserError

ENCRYPTED_FLAG, UTF8_FLAG = 0x1, 0x800


@contextmanager
def entries(path: Path, spelling: Spelling, notes: Notes) -> Iterator[Iterator[Entry]]:
    with open_zip(path) as archive:
        listed = archive.infolist()
        # Where a zip does not state UTF-8, zipfile assumes code page 437, which gives the bytes back.
        unstated = [m for m in listed if not m.flag_bits & UTF8_FLAG and not m.filename.isascii()]
        spelled = spelling.decode_all([m.orig_filename.encode("cp437") for m in unstated], otherwise="cp437")
        names = dict(zip(unstated, spelled, strict=True))
        named = (
            (names.get(m, m.filename), m.file_size, None if m.filename.endswith("/") else partial(_unpack, archive, m))
            for m in listed
        )
        yield members(named, notes)


def open_zip(path: Path) -> zipfile.ZipFile:
    """Open a zip or an .npz, unless unpacking it would be impossible or unreasonable."""
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise UserError(
            f"'{path.name}' is not a zip or .npz file, or it is cut off. Give a folder of pictures, a zip or tar "
            "archive of one, a Parquet file, or a file written by numpy.savez."
        ) from error
    try:
        _require_unpackable(archive.infolist(), path)
    except UserError:
        archive.close()
        raise
    return archive


def _require_unpackable(listed: list[zipfile.ZipInfo], path: Path) -> None:
    limits.require_within(len(listed), limits.MAX_FILES, "files and folders")
    remedy = "Unpack it yourself and give the folder."
    if any(member.flag_bits & ENCRYPTED_FLAG for member in listed):
        raise UserError(f"'{path.name}' is protected by a password. {remedy}")
    # zipfile cannot bound the output of the other methods.
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in listed):
        raise UserError(f"'{path.name}' is packed with a method other than Deflate. {remedy}")
    require_modest(sum(member.file_size for member in listed), path.name, path.stat().st_size)
    if any(member.volume for member in listed) or path.with_suffix(".z01").exists():
        raise UserError(f"'{path.name}' is the last part of a split zip, whose first is a .z01 file. {remedy}")
    # A download in several pieces can have its index, at the end, and still lack the middle.
    with path.open("rb") as file:
        for member in listed:
            file.seek(max(member.header_offset, 0))
            if member.header_offset < 0 or file.read(2) != b"PK":
                raise UserError(f"'{path.name}' is incomplete: it lacks {member.filename}. Pack or download it again.")


def _unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> BinaryIO:
    with archive.open(member) as packed:
        # Asking for the declared size bounds a member whose header lies; its CRC then fails.
        return io.BytesIO(packed.read(member.file_size))

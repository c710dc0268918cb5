"""Tar archives, plain or compressed. They have no index, so they are unpacked once into one temporary file."""

import lzma
import posixpath
import tarfile
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from ccl.data.own import limits
from ccl.data.own.containers.files import Entry, Spool, members, require_modest
from ccl.data.own.containers.spelling import Spelling
from ccl.data.own.reading import Notes
from ccl.errors import UserError

SUFFIXES = (".tar", ".gz", ".tgz", ".bz2", ".tbz2", ".xz", ".txz")
MAX_HEADER_BYTES, MAX_PADDING_BYTES = 16_384, 2**22

Member = tuple[int, Callable[[], BinaryIO] | None]  # its size, and its opener unless it is a folder


class _Header(tarfile.TarInfo):
    """tarfile would read a long name or other extension whole, and take a damaged header for the archive's end."""

    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        if self.type == tarfile.GNUTYPE_SPARSE or (not self.isreg() and self.size > MAX_HEADER_BYTES):
            raise tarfile.ReadError("a header is over the limit")
        return super()._proc_member(archive)  # type: ignore[misc]

    def _proc_gnusparse_10(self, *_: object) -> None:
        raise tarfile.ReadError("it holds a sparse file")

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
        try:
            return super().fromtarfile(archive)
        except (tarfile.InvalidHeaderError, tarfile.TruncatedHeaderError, tarfile.EmptyHeaderError) as error:  # type: ignore[attr-defined]
            raise tarfile.ReadError(str(error)) from None


@contextmanager
def entries(path: Path, spelling: Spelling, notes: Notes) -> Iterator[Iterator[Entry]]:
    with tempfile.TemporaryFile() as scratch, path.open("rb") as file:
        try:
            with tarfile.open(fileobj=file, tarinfo=_Header, encoding="utf-8") as archive:
                found = _unpack(archive, Spool(scratch, notes.limits.total_bytes), path, notes)
                _require_proper_end(archive)
        except (tarfile.TarError, EOFError, zlib.error, lzma.LZMAError, OSError, RecursionError) as error:
            if isinstance(error, OSError) and error.errno:  # gzip and bz2 give no number, and the disk does
                raise
            raise UserError(
                f"'{path.name}' is not a tar archive, or it is incomplete, damaged or cut off. Download it again."
            ) from error
        names = spelling.decode_all([name.encode(errors="surrogateescape") for name in found])
        yield members(((name, *member) for name, member in zip(names, found.values(), strict=True)), notes)


def _require_proper_end(archive: tarfile.TarFile) -> None:
    """Any block of zeros ends a tar archive, and an unfinished download has zeros in place of what is missing."""
    rest = archive.fileobj.read(MAX_PADDING_BYTES)  # gzip, too, checks its sum only at the end
    size = archive.fileobj.tell()
    record = max(tarfile.RECORDSIZE, size & -size)  # writers pad to 10,240 bytes, or to a power of two
    if any(rest) or len(rest) > min(record, MAX_PADDING_BYTES - 1):
        raise tarfile.ReadError("more follows its end")


def _unpack(archive: tarfile.TarFile, spool: Spool, path: Path, notes: Notes) -> dict[str, Member]:
    found: dict[str, Member] = {}
    links = {}
    packed, declared = path.stat().st_size, 0
    for count, header in enumerate(archive, 1):
        declared += header.size
        limits.require_within(count, limits.MAX_FILES, "or more files and folders")
        limits.require_within(declared, notes.limits.total_bytes, "or more bytes")
        require_modest(max(declared, header.offset), path.name, packed)
        name = posixpath.normpath(header.name)
        if header.isdir():
            found[name] = 0, None
        elif header.islnk() or header.issym():  # only ever to another member, never to this machine's files
            start = posixpath.dirname(name) if header.issym() else ""
            links[name] = posixpath.normpath(posixpath.join(start, header.linkname))
        elif header.isreg():
            content = archive.extractfile(header) if header.size <= limits.MAX_FILE_BYTES else None
            found[name] = header.size, partial(spool.open, spool.add(content.read() if content else b""), header.size)
    for name, target in links.items():
        if target in found and found[target][1]:
            found[name] = found[target]
        else:
            notes.skip(name.encode(errors="backslashreplace").decode(), "a link to no file in the archive")
    return found

"""Lists a folder, a zip or a tar archive within the limits, so that later steps need not know which it was."""

import hashlib
import io
import lzma
import os
import posixpath
import re
import stat
import tarfile
import tempfile
import threading
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any, BinaryIO

from ccl.data.own import limits
from ccl.data.own.names import composed, folder_of, natural, some, with_parents
from ccl.data.own.reading import Notes
from ccl.errors import UserError

TAR_SUFFIXES = (".tar", ".gz", ".tgz", ".bz2", ".tbz2", ".xz", ".txz")
SUFFIXES = (".zip", ".npz", ".parquet", *TAR_SUFFIXES)
LITTER = {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "thumbs.db", "desktop.ini"}
HIDDEN = "hidden or system file"
UNFINISHED = (".part", ".partial", ".crdownload", ".download", ".incomplete", ".aria2")
ONE_OF = re.compile(r"(?<!\d)(\d{1,9})([ _-]?of[ _-]?(\d{1,9}))(?!\d)", re.IGNORECASE)
PART_OF = re.compile(r"(part|batch|chunk|shard)[ _.-]?\d+[ _-]?of[^/]*$", re.IGNORECASE)  # '3 of 5' may be a class
NUMBERED = re.compile(r"(?:(?:part|batch|chunk|shard)[ _.-]?|(?<!\d)(?=\d+\.parquet$))(\d{1,6})[^\d/]*$", re.IGNORECASE)
# What Windows uses in China, Japan, Taiwan, Korea, Russia, and western and central Europe.
OFFERED_ENCODINGS = ("gbk", "cp932", "big5", "cp949", "cp866", "cp850", "cp852")
ENCRYPTED_FLAG, UTF8_FLAG = 0x1, 0x800
MAX_HEADER_BYTES, MAX_PADDING_BYTES = 16_384, 2**22

Opener = Callable[[], BinaryIO]
Member = tuple[int, Opener | None]  # its size, and its opener unless it is a folder


@dataclass(frozen=True, slots=True)
class File:
    path: str  # relative, with forward slashes
    size: int
    open: Opener


@dataclass(frozen=True)
class Listing:
    files: list[File]  # in natural order
    folders: list[str]


def is_parquet(file: File) -> bool:
    return file.path.lower().endswith(".parquet")


def require_modest(unpacked: int, archive_name: str, packed: int) -> None:
    if unpacked > max(limits.RATIO_COUNTS_FROM_BYTES, limits.MAX_PACKING_RATIO * packed):
        raise UserError(
            f"'{archive_name}' unpacks to {unpacked:,} bytes or more, over the limit of {limits.MAX_PACKING_RATIO} "
            "times its size. If you trust it, save it without compression."
        )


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


@contextmanager
def listing(path: Path, encoding: str | None, notes: Notes) -> Iterator[Listing]:
    if path.is_file() and (part := ONE_OF.search(path.name)) and int(part[3]) > 1:
        notes.warn(f"{path.name} is only one of {int(part[3])} parts. For all, unpack or put them into one folder.")
    if path.is_file() and path.suffix.lower() == ".parquet":
        yield Listing([on_disk(path)], [])
        return
    spelling = Spelling(encoding)
    with ExitStack() as stack:
        if path.is_dir():
            entries: list[File | str] = [
                name if stat.S_ISDIR(status.st_mode) else File(name, status.st_size, partial(_open, where))
                for name, where, status in _walk(path, spelling, notes)
            ]
        elif path.name.lower().endswith(TAR_SUFFIXES):
            spool = Spool(stack.enter_context(tempfile.TemporaryFile()), notes.limits.total_bytes)
            entries = list(_entries(_tar_members(path, spool, spelling, notes), notes))
        else:
            entries = list(_entries(_zip_members(stack.enter_context(open_zip(path)), spelling), notes))
        files = [entry for entry in entries if isinstance(entry, File)]
        _require_complete([file.path for file in files], notes)
        spelling.report(notes)
        yield Listing(_within_limits(files, path.is_dir(), notes), [e for e in entries if isinstance(e, str)])


def on_disk(path: Path) -> File:
    return File(path.name, path.stat().st_size, partial(_open, str(path)))


def _open(where: str) -> BinaryIO:
    return Path(where).open("rb")


def _within_limits(files: list[File], are_on_disk: bool, notes: Notes) -> list[File]:
    kept = []
    for file in files:
        # A Parquet file on disk is read a few rows at a time. Any other file is read whole.
        if file.size <= limits.MAX_FILE_BYTES or (are_on_disk and is_parquet(file)):
            kept.append(file)
        elif is_parquet(file):
            raise UserError(f"{file.path} is too large to read from an archive. Unpack it and give the folder.")
        else:
            notes.skip(file.path, f"{file.size:,} bytes; the limit for a file is {limits.MAX_FILE_BYTES:,}")
    limits.require_within(sum(file.size for file in kept), notes.limits.total_bytes, "bytes")
    return sorted(kept, key=lambda file: natural(file.path))


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name.casefold() in LITTER


def _require_shallow(depth: int) -> None:
    limits.require_within(depth, limits.MAX_DEPTH, "levels of folders", "Choose a folder further in.")


class Spelling:
    """Takes names for UTF-8, as macOS and Linux write them, and `encoding` for those that are not."""

    def __init__(self, encoding: str | None) -> None:
        self.encoding = encoding
        self.foreign: list[bytes] = []

    def decode(self, raw: bytes, otherwise: str = "utf-8") -> str:
        try:
            return raw.decode()
        except UnicodeDecodeError:
            self.foreign.append(raw)
            return raw.decode(self.encoding or otherwise, errors="backslashreplace")

    def decode_all(self, names: list[bytes], otherwise: str = "utf-8") -> list[str]:
        """An archive has one encoding throughout, though a short name in GBK can be valid UTF-8 by chance."""
        decoded = [self.decode(raw, otherwise) for raw in names]
        if self.encoding and self.foreign:
            return [raw.decode(self.encoding, errors="backslashreplace") for raw in names]
        return decoded

    def report(self, notes: Notes) -> None:
        if not self.foreign:
            return
        example = next(part for part in self.foreign[0].split(b"/") if not part.isascii())
        for encoding in dict.fromkeys(filter(None, (self.encoding, *OFFERED_ENCODINGS))):
            with suppress(UnicodeError):
                b"/".join(self.foreign).decode(encoding)
                notes.choices.encodings[encoding] = example.decode(encoding)
        if self.encoding not in notes.choices.encodings:
            offers = [f"encoding={encoding} gives {name}" for encoding, name in notes.choices.encodings.items()]
            notes.warn(
                f"The file names are not in {self.encoding or 'UTF-8'}, so they may look wrong. "
                f"Set their encoding: {'; '.join(offers[:5])}."
            )


# Folders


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


def _walk(root: Path, spelling: Spelling, notes: Notes) -> Iterator[tuple[str, str, os.stat_result]]:
    """The relative name, location and status of each folder and regular file. Links are followed."""
    pending: list[tuple[str, Path, tuple[Path, ...]]] = [("", root, (root.resolve(),))]
    seen = 0
    while pending:
        prefix, folder, ancestors = pending.pop()
        _require_shallow(len(ancestors) - 1)
        with os.scandir(folder) as found:
            for entry in found:
                seen += 1
                limits.require_within(seen, limits.MAX_FILES, "or more files and folders")
                name = prefix + composed(spelling.decode(os.fsencode(entry.name)))
                if _is_litter(entry.name):
                    notes.skip(name, HIDDEN)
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


# Archives


def _entries(members: Iterable[tuple[str, Member]], notes: Notes) -> Iterator[File | str]:
    """An archive's files, and the paths of its folders."""
    litter = set()
    for name, (size, opener) in members:
        parts = [p for p in composed(name if "/" in name else name.replace("\\", "/")).split("/") if p not in ("", ".")]
        if (at := next((i for i, part in enumerate(parts) if _is_litter(part)), None)) is not None:
            litter.add("/".join(parts[: at + 1]))
        elif opener and not name.endswith("\\"):
            _require_shallow(len(parts) - 1)
            yield File("/".join(parts), size, opener)
        elif 0 < len(parts) <= limits.MAX_DEPTH:
            yield "/".join(parts)
    for name in litter:
        notes.skip(name, HIDDEN)


def _zip_members(archive: zipfile.ZipFile, spelling: Spelling) -> Iterator[tuple[str, Member]]:
    # Where a zip does not state UTF-8, zipfile assumes code page 437, which gives the bytes back.
    unstated = [m for m in archive.infolist() if not m.flag_bits & UTF8_FLAG and not m.filename.isascii()]
    spelled = spelling.decode_all([m.orig_filename.encode("cp437") for m in unstated], otherwise="cp437")
    names = dict(zip(unstated, spelled, strict=True))
    for m in archive.infolist():
        yield names.get(m, m.filename), (m.file_size, None if m.filename.endswith("/") else partial(_unzip, archive, m))


@contextmanager
def open_zip(path: Path) -> Iterator[zipfile.ZipFile]:
    """Open a zip or an .npz, unless unpacking it would be impossible or unreasonable."""
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise UserError(
            f"'{path.name}' is not a zip or .npz file, or it is cut off. Give a folder of pictures, a zip or tar "
            "archive of one, a Parquet file, or a file written by numpy.savez."
        ) from error
    with archive:
        _require_unpackable(archive.infolist(), path)
        yield archive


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


def _unzip(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> BinaryIO:
    with archive.open(member) as packed:
        # Asking for the declared size bounds a member whose header lies; its CRC then fails.
        return io.BytesIO(packed.read(member.file_size))


def _tar_members(path: Path, spool: Spool, spelling: Spelling, notes: Notes) -> Iterator[tuple[str, Member]]:
    """A tar archive has no index, so it is unpacked once into one temporary file."""
    try:
        with path.open("rb") as file, tarfile.open(fileobj=file, tarinfo=_TarHeader, encoding="utf-8") as archive:
            found = _untar(archive, spool, path, notes)
            _require_proper_end(archive)
    except (tarfile.TarError, EOFError, zlib.error, lzma.LZMAError, OSError, RecursionError) as error:
        if isinstance(error, OSError) and error.errno:  # gzip and bz2 give no number, and the disk does
            raise
        raise UserError(
            f"'{path.name}' is not a tar archive, or it is incomplete, damaged or cut off. Download it again."
        ) from error
    names = spelling.decode_all([name.encode(errors="surrogateescape") for name in found])
    return zip(names, found.values(), strict=True)


class _TarHeader(tarfile.TarInfo):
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


def _require_proper_end(archive: tarfile.TarFile) -> None:
    """Any block of zeros ends a tar archive, and an unfinished download has zeros in place of what is missing."""
    rest = archive.fileobj.read(MAX_PADDING_BYTES)  # gzip, too, checks its sum only at the end
    size = archive.fileobj.tell()
    record = max(tarfile.RECORDSIZE, size & -size)  # writers pad to 10,240 bytes, or to a power of two
    if any(rest) or len(rest) > min(record, MAX_PADDING_BYTES - 1):
        raise tarfile.ReadError("more follows its end")


def _untar(archive: tarfile.TarFile, spool: Spool, path: Path, notes: Notes) -> dict[str, Member]:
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


@contextmanager
def open_parquet(file: File) -> Iterator[tuple[Any, list[int]]]:
    """The file, and the unpacked size of each group of its rows."""
    import pyarrow as pa  # which takes long
    import pyarrow.parquet as pq

    with file.open() as stream:
        try:
            table = pq.ParquetFile(stream)
            yield table, [table.metadata.row_group(group).total_byte_size for group in range(table.num_row_groups)]
        except (pa.ArrowException, OSError) as error:
            raise UserError(f"'{file.path}' is not a Parquet file, or it is cut off. Download it again.") from error


# Telling from their names that parts are missing


def _require_complete(paths: list[str], notes: Notes) -> None:
    """Names such as train-00002-of-00004.parquet tell what is missing. A gap in other numbers only suggests it."""
    folders = sorted(with_parents(map(folder_of, paths)))
    shards = [path for path in paths if path.lower().endswith(".parquet")] + list(filter(PART_OF.search, folders))
    tables = [path for path in paths if path.lower().endswith((".csv", ".tsv", ".jsonl"))]
    if missing := _missing_shards(shards):
        raise UserError(
            f"The data is incomplete. Missing: {some(missing)}. Download the rest or, to use only the parts that "
            "are here, take the 'of' and the total out of their names."
        )
    missing, series = _missing_shards(tables + folders), defaultdict(list)
    for path in dict.fromkeys(shards + tables + folders):
        if not ONE_OF.search(path) and (match := NUMBERED.search(path)):
            series[path[: match.start(1)], path[match.end(1) :]].append(match[1])
    for (before, after), numbers in series.items():
        present, width = set(map(int, numbers)), min(map(len, numbers))
        if len(span := range(min(present), max(present))) < 2 * len(present):  # or else they are no count
            missing += [f"{before}{number:0{width}}{after}" for number in span if number not in present]
    if missing:
        notes.warn(f"The data may be incomplete, since its numbered parts lack {some(missing)}.")
    if unfinished := [path for path in paths if path.lower().endswith(UNFINISHED)]:
        notes.warn(f"The data may be incomplete, since it holds unfinished downloads: {some(unfinished, 3)}.")


def _missing_shards(paths: list[str]) -> list[str]:
    """A series may be spread over folders, or each folder may have its own."""
    series, missing = defaultdict(list), list[str]()
    for path in paths:
        if match := ONE_OF.search(name := path.rpartition("/")[2]):
            series[name[: match.start()], match[2], int(match[3])].append((folder_of(path), match[1]))
    for (before, of, total), shards in series.items():
        is_spread = len({number for _, number in shards}) == len(shards)
        width, by_folder = min(len(number) for _, number in shards), defaultdict(set)
        for folder, number in shards:
            by_folder[shards[0][0] if is_spread else folder].add(int(number))
        for folder, present in by_folder.items():
            first = int(total in present or (0 not in present and width < 3))  # only programs count from 0
            absent = (number for number in range(first, first + total) if number not in present)
            names = (f"{folder}/{before}{number:0{width}}{of}".lstrip("/") for number in absent)
            missing += islice(names, limits.MAX_FILES - len(missing))
    return missing

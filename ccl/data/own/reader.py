"""From a path to a dataset: list the files, label the pictures, decode them, and split them."""

import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

from ccl.data.dataset import Dataset
from ccl.data.own import decoding, depth, labels, splitting
from ccl.data.own.arrays import is_npz, read_npz
from ccl.data.own.files import SUFFIXES, File, Listing, Spool, is_parquet, listing, on_disk
from ccl.data.own.limits import DEFAULT_LIMITS, IMAGE_SIZES, ReadLimits
from ccl.data.own.names import PICTURE_SUFFIX, folder_of, natural, some, with_parents
from ccl.data.own.reading import GUESSED, Notes, Pool, Reading, ReadProgress, Role, Unclear, unclear
from ccl.data.own.report import Import
from ccl.errors import UserError

UNREADABLE = re.compile("damaged|not a picture|cannot be opened|limit")  # among the reasons for skipping a file


def read(
    path: Path,
    reading: Reading = GUESSED,
    progress: ReadProgress | None = None,
    table: Path | None = None,
    limits: ReadLimits = DEFAULT_LIMITS,
) -> Import:
    """Import a folder, an archive, a Parquet file or an .npz. `progress` is told the images done and their total.

    `reading.labels` is only looked for inside the dataset. If it means a file outside, that is given as `table`.
    """
    _check(reading)
    notes = Notes(limits=limits)
    try:
        pool = _pool(path, table, reading, progress or (lambda done, total: None), notes)
    except OSError as error:
        raise UserError(f"'{path}' cannot be read ({error.strerror}). Check its name and permissions.") from error
    if reading.pixel_range and not notes.choices.pixel_range:
        notes.warn("pixel_range has no effect, because the pictures have 8 bits.")
    lost = [s.path for s in notes.skipped if UNREADABLE.search(s.reason) and PICTURE_SUFFIX.search(s.path)]
    if lost:
        notes.warn(f"Pictures that cannot be read ({len(lost):,}) are left out: {some(sorted(lost, key=natural), 3)}.")
    with unclear(notes):
        dataset, origins, copies = splitting.split(pool, reading, notes)
    skipped = tuple(sorted(notes.skipped, key=lambda skipped: natural(skipped.path)))
    sentence = _sentence(dataset, pool, notes)
    return Import(dataset, origins, sentence, skipped, tuple(notes.warnings), notes.choices, copies)


def _check(reading: Reading) -> None:
    sizes = IMAGE_SIZES
    if reading.image_size is not None and reading.image_size not in sizes:
        raise UserError(
            f"The image size {reading.image_size} is out of range. Choose {sizes[0]} to {sizes[-1]} pixels."
        )
    if reading.pixel_range:
        depth.parse(reading.pixel_range)
    try:
        b"\xff".decode(reading.encoding or "utf-8", errors="backslashreplace")
    except (LookupError, ValueError):
        raise UserError(f"Unknown encoding '{reading.encoding}'. Examples are gbk, cp932 and cp1252.") from None


def _pool(path: Path, table: Path | None, reading: Reading, progress: ReadProgress, notes: Notes) -> Pool:
    if not (path.is_dir() or path.is_file()):
        raise UserError(f"There is no file or folder at '{path}'. Give a folder, an archive or an .npz file.")
    if path.is_file() and path.suffix.lower() in (".npz", ".parquet") and (reading.layout or reading.labels):
        raise Unclear(f"'{path.name}' holds its own labels, so layout and labels do not apply. Leave them out.")
    if is_npz(path):
        return read_npz(path, reading, progress, notes)
    outside = on_disk(table) if table else None
    return _read_pictures(path, outside, reading, progress, notes)


def _read_pictures(path: Path, table: File | None, reading: Reading, progress: ReadProgress, notes: Notes) -> Pool:
    with listing(path, reading.encoding, notes) as listed:
        if shards := [] if reading.layout or reading.labels else _shards(listed):
            return _read_shards(shards, listed, reading, progress, notes)
        found, others = decoding.with_headers(listed.files, notes)
        paths = [picture.file.path for picture in found]
        if not found:
            _skip(others, notes)
            raise UserError(f"'{path.name}' has no pictures in class folders.{notes.first_skipped()}")
        with unclear(notes):
            places, tables = labels.place(paths, list(others), table, reading, notes)
        _skip({file: reason for file, reason in others.items() if file.path not in tables}, notes)
        _warn_of_empty_folders(listed, [*paths, *tables], notes)
        return decoding.pool_of(found, places, reading, progress, notes)


def _shards(listed: Listing) -> list[File]:
    if not (files := list(filter(is_parquet, listed.files))):
        return []
    from ccl.data.own import parquet  # pyarrow takes long to import

    shards = list(filter(parquet.holds_pictures, files))
    if not shards and files == listed.files:
        raise UserError(f"'{files[0].path}' has no column of pictures. It must hold their bytes, not their paths.")
    return shards


def _read_shards(shards: list[File], listed: Listing, reading: Reading, progress: ReadProgress, notes: Notes) -> Pool:
    from ccl.data.own import parquet

    beside = sorted(set(listed.files) - set(shards), key=lambda file: natural(file.path))
    _skip(dict.fromkeys(beside, "the Parquet files are read"), notes)
    labels.name_unused((file.path for file in beside), notes, can_be_followed=False)
    with tempfile.TemporaryFile() as scratch:
        with unclear(notes):
            rows = parquet.unpack(shards, reading, Spool(scratch, notes.limits.total_bytes), notes)
        found, others = decoding.with_headers(rows.files, notes)
        _skip(others, notes)
        return decoding.pool_of(found, rows.places, reading, progress, notes, rows.class_order)


def _skip(reasons: Mapping[File, str], notes: Notes) -> None:
    for file, reason in reasons.items():
        is_archive = file.path.lower().endswith(SUFFIXES)
        notes.skip(file.path, "an archive inside the dataset; unpack it first" if is_archive else reason)
    if archives := [file.path for file in reasons if file.path.lower().endswith(SUFFIXES)]:
        notes.warn(f"Archives inside the dataset are not opened: {some(archives, 3)}.")


def _warn_of_empty_folders(listed: Listing, used: list[str], notes: Notes) -> None:
    filled = with_parents(map(folder_of, used))
    every = with_parents([*listed.folders, *(folder_of(file.path) for file in listed.files)])
    if empty := sorted((folder for folder in every - filled if folder_of(folder) in filled), key=natural):
        notes.warn(f"Folders without one readable picture are left out: {some(empty)}.")


def _sentence(data: Dataset, pool: Pool, notes: Notes) -> str:
    given = set(pool.roles.tolist())
    if Role.TEST in given:
        split = "your own validation and test splits" if data.validation else "your own test split"
    elif Role.VALIDATION in given:
        split = "your own validation split as the test split"
    else:
        split = "a fifth of each class held out as the test split"
        if data.train.groups is not None and not notes.choices.grouped_by and not data.leaks:
            split += ", with copies kept on one side"
    if columns := notes.choices.grouped_by:
        split += f"; images grouped by {' and '.join(f'{column!r}' for column in columns)}"
        split += "" if data.leaks else ", with each group on one side"
    domains = f"{len(data.domains)} domains ({some(data.domains, 3)}) from {notes.domains_from}"
    classes = f"{len(data.classes)} classes" if data.classes[1:] else "1 class"
    parts = [f"{classes} from {notes.classes_from}", split, domains if data.domains else "no domains"]
    if span := notes.choices.pixel_range:
        parts.append(f"pixel values from {depth.show(span)}")
    return "; ".join(parts) + "."

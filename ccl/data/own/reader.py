"""From a path to a dataset."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from ccl.data.dataset import Dataset
from ccl.data.own import depth, first_reader, limits, splitting
from ccl.data.own.containers.files import File
from ccl.data.own.containers.folders import open_file
from ccl.data.own.names import natural, some
from ccl.data.own.npz import is_npz, read_npz
from ccl.data.own.photos import read_photos
from ccl.data.own.pool import Pool, Progress, Role
from ccl.data.own.reading import FIRST_READER, GUESSED, READER, Reading
from ccl.data.own.report import Import, Notes, Unclear, unclear
from ccl.errors import UserError


def read(path: Path, reading: Reading = GUESSED, progress: Progress | None = None, table: Path | None = None) -> Import:
    """Import a folder, an archive, a Parquet file or an .npz. `progress` is told the images done and their total.

    `reading.labels` is only looked for inside the dataset. If it means a file outside, that is given as `table`.
    """
    _check(reading)
    path, notes = path.expanduser(), Notes()
    try:
        pool = _pool(path, table, reading, progress or (lambda done, total: None), notes)
    except OSError as error:
        raise UserError(f"'{path}' cannot be read ({error.strerror}). Check its name and permissions.") from error
    if reading.pixel_range and not notes.choices.pixel_range:
        notes.warn("pixel_range has no effect, because the pictures have 8 bits.")
    with unclear(notes):
        dataset, origins = splitting.split(pool, notes)
    skipped = tuple(sorted(notes.skipped, key=lambda skipped: natural(skipped.path)))
    return Import(dataset, origins, _sentence(dataset, pool, notes), skipped, tuple(notes.warnings), notes.choices)


def _check(reading: Reading) -> None:
    sizes = limits.IMAGE_SIZES
    if reading.image_size is not None and reading.image_size not in sizes:
        raise UserError(
            f"The image size {reading.image_size} is out of range. Choose {sizes[0]} to {sizes[-1]} pixels."
        )
    if reading.reader not in (FIRST_READER, READER):
        raise UserError(f"There is no reader {reading.reader}. Leave 'reader' out.")
    if reading.reader == FIRST_READER and replace(reading, image_size=None, input_size=None, reader=READER) != GUESSED:
        raise UserError("reader=1 repeats older runs, and knows no setting but image_size. Leave 'reader' out.")
    if reading.pixel_range:
        depth.parse(reading.pixel_range)
    try:
        b"\xff".decode(reading.encoding or "utf-8", errors="backslashreplace")
    except (LookupError, ValueError):
        raise UserError(f"Unknown encoding '{reading.encoding}'. Examples are gbk, cp932 and cp1252.") from None


def _pool(path: Path, table: Path | None, reading: Reading, progress: Progress, notes: Notes) -> Pool:
    if not (path.is_dir() or path.is_file()):
        raise UserError(f"There is no file or folder at '{path}'. Give a folder, an archive or an .npz file.")
    if reading.reader == FIRST_READER:
        return first_reader.read(path, reading, progress, notes)
    if path.is_file() and path.suffix.lower() in (".npz", ".parquet") and (reading.layout or reading.labels):
        raise Unclear(f"'{path.name}' holds its own labels, so layout and labels do not apply. Leave them out.")
    if is_npz(path):
        return read_npz(path, reading, progress, notes)
    outside = File(table.name, table.stat().st_size, partial(open_file, str(table))) if table else None
    return read_photos(path, outside, reading, progress, notes)


def _sentence(data: Dataset, pool: Pool, notes: Notes) -> str:
    given = set(pool.roles.tolist())
    if Role.TEST in given:
        split = "your own validation and test splits" if data.validation else "your own test split"
    elif Role.VALIDATION in given:
        split = "your own validation split as the test split"
    else:
        split = "a fifth of each class held out as the test split"
    domains = f"{len(data.domains)} domains ({some(data.domains, 3)}) from {notes.domains_from}"
    parts = [f"{len(data.classes)} classes from {notes.classes_from}", split, domains if data.domains else "no domains"]
    if span := notes.choices.pixel_range:
        parts.append(f"pixel values from {depth.show(span)}")
    return "; ".join(parts) + "."

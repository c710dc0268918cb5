"""A CSV, JSON Lines or Parquet file as a header and rows of text, whose cells name pictures."""

import csv
import io
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice, takewhile
from typing import Any, TypeVar

from ccl.data.own import limits
from ccl.data.own.columns import FILE, LABEL, all_named, tidy
from ccl.data.own.files import File, is_parquet, open_parquet
from ccl.data.own.folders import as_split, role_in
from ccl.data.own.names import PICTURE_SUFFIX, composed, folder_of, stem_of
from ccl.data.own.reading import Role
from ccl.errors import UserError

T = TypeVar("T")
Cells = dict[str, str]  # by column
Line = tuple[int, list[str]]  # its number, and its cells
Hint = str | Role | None  # a folder's name or path, or a split

DELIMITERS = "\t;,|"
NOT_READ = (".xlsx", ".xls", ".ods", ".numbers", ".json", ".xml", ".mat")
SAMPLE_ROWS, DELIMITER_ROWS, TITLE_ROWS = 2000, 200, 20
LONGEST_LINE = 20_000


@dataclass(frozen=True)
class Sheet:
    """A table as text."""

    name: str
    header: list[str]  # "column 1" and so on, if the file has none
    has_header: bool
    rows: Callable[[], Iterator[tuple[int, Cells]]]  # each with its line's number


class PictureIndex:
    """Finds a picture by the end of its path, with or without its suffix, and in either letter case."""

    def __init__(self, paths: Sequence[str]) -> None:
        self.paths = set(paths)
        self.by_end: dict[str, set[str]] = defaultdict(set)
        self.by_hint: dict[Hint, set[str]] = defaultdict(set)
        hints = {folder: list(_hints(folder)) for folder in set(map(folder_of, paths))}
        for path in paths:
            parts = _parts(path)
            for start in range(len(parts)):
                self.by_end["/".join(parts[start:])].add(path)
            for hint in hints[folder_of(path)]:
                self.by_hint[hint].add(path)

    def find(self, written: str, table_folder: str = "", hints: Iterable[Hint] = ()) -> set[str]:
        """All pictures that fit. Where several do, the table's own folder and then the `hints` choose."""
        written = composed(written).strip().replace("\\", "/").removeprefix("./")
        if (beside := f"{table_folder}/{written}".lstrip("/")) in self.paths:
            return {beside}
        found = self._ending_in(_parts(written)[-limits.MAX_DEPTH - 1 :])
        if not found and (number := tidy(written)).isdecimal():
            found = self._ending_in(_parts(number))
        for hint in (f"{table_folder}/", *hints):
            if len(found) > 1:
                found = found & self.by_hint.get(hint.casefold() if isinstance(hint, str) else hint, set()) or found
        if 1 < len(found) < 10:  # 1.jpg beside 1.png, 01.png or 1.PNG
            name = written.rpartition("/")[2]
            return {path for path in found if name in (path.rpartition("/")[2], stem_of(path))} or found
        return found

    def _ending_in(self, parts: list[str]) -> set[str]:
        """A path from another machine starts with folders that are not here."""
        for start in range(len(parts)):
            if found := self.by_end.get("/".join(parts[start:])):
                if not start:
                    return found
                dropped = parts[start - 1]
                # The row test/1.png does not mean train/1.png, nor does dog/1.png mean cat/1.png.
                if dropped in self.by_hint or as_split(dropped):
                    return {path for path in found if path.count("/") == len(parts) - start - 1}
                return found
        return set()


def _parts(path: str) -> list[str]:
    *folders, name = PICTURE_SUFFIX.sub("", path).casefold().split("/")
    # A spreadsheet drops the zeros of 007.
    name = name.lstrip("0") or "0" if name.isdecimal() else name
    return [*(folder for folder in folders if folder not in ("", ".")), name]


def _hints(folder: str) -> Iterator[Hint]:
    names = folder.casefold().split("/")
    yield from names
    yield from ("/".join(names[:end]) + "/" for end in range(1, len(names) + 1))
    if (role := role_in(folder)) is not None:
        yield role


def read_sheet(file: File, encoding: str | None, pictures: PictureIndex) -> Sheet:
    if is_parquet(file):
        return _from_objects(file.path, lambda: _bounded(file.path, _parquet_objects(file)))
    text = _text(file, encoding)
    if file.path.lower().endswith(".jsonl"):
        return _from_objects(file.path, partial(_json_objects, file.path, text))
    return _from_csv(file.path, text, pictures)


def _text(file: File, encoding: str | None) -> str:
    """Unicode tells its own form. No other encoding is guessed: in a short table, a detector takes frêne for fręne."""
    if file.path.lower().endswith(NOT_READ):
        raise UserError(f"{file.path} is not a CSV file. Save it as 'CSV UTF-8'.")
    with file.open() as stream:
        content = stream.read()
    for attempt in filter(None, (json.detect_encoding(content), encoding)):  # the setting may be for file names alone
        with suppress(UnicodeError):
            if "\0" not in (text := content.decode(attempt)):
                return text
    raise UserError(
        f"{file.path} is not {encoding or 'UTF-8'} text. Save it as 'CSV UTF-8', or set its encoding: "
        "encoding=cp1252 for Excel's plain CSV in western languages."
    )


def _bounded(name: str, lines: Iterable[T]) -> Iterator[tuple[int, T]]:
    for number, line in enumerate(lines, 1):
        limits.require_within(number, 2 * limits.MAX_FILES, f"or more lines in {name}")
        limits.require_within(len(str(line)), LONGEST_LINE, f"characters in line {number} of {name}")
        yield number, line


def _json_objects(name: str, text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in _bounded(name, io.StringIO(text, newline=None)):
        if line.strip():
            try:
                yield number, {key.strip(): value for key, value in json.loads(line).items()}
            except (ValueError, AttributeError, RecursionError):
                example = '{"file_name": "1.jpg", "label": "cat"}'
                raise UserError(f"Line {number} of {name} is not one JSON object, such as {example}.") from None


def _parquet_objects(file: File) -> Iterator[dict[str, Any]]:
    with open_parquet(file) as (table, group_bytes):
        limits.require_within(sum(group_bytes), limits.MAX_TABLE_BYTES, "bytes of label tables")
        for batch in table.iter_batches(8, use_threads=False):  # few, since each may repeat one very long value
            yield from batch.to_pylist()


def _from_objects(name: str, objects: Callable[[], Iterator[tuple[int, dict[str, Any]]]]) -> Sheet:
    def listed(value: Any) -> list[Any]:
        return value if isinstance(value, list) else [] if value is None else [value]

    sample = [item for _, row in islice(objects(), SAMPLE_ROWS) for item in row.items()]
    nested = {key for key, value in sample if any(isinstance(each, dict | list) for each in listed(value))}
    header = list(dict.fromkeys(key for key, _ in sample if key not in nested))
    limits.require_within(len(header), 2 * limits.MAX_CLASSES, f"columns in {name}")

    def rows() -> Iterator[tuple[int, Cells]]:
        for number, row in objects():
            yield number, {key: " ".join(map(str, listed(row.get(key)))).strip() for key in header}

    return Sheet(name, header, True, rows)


def _from_csv(name: str, text: str, pictures: PictureIndex) -> Sheet:
    def regularity(delimiter: str) -> float:
        sample = list(islice(_csv_lines(name, text, delimiter, is_trial=True), DELIMITER_ROWS))
        return _usual_width(sample)[0] / max(len(sample), 1)

    delimiter = max((d for d in DELIMITERS if d in text), key=regularity, default=" ")
    top = [line for line in islice(_csv_lines(name, text, delimiter), TITLE_ROWS) if sum(map(bool, line[1])) > 1]
    start, header = _header(top, pictures) or (0, [f"column {i + 1}" for i in range(_usual_width(top)[1])])
    if twice := [column for column, count in Counter(header).items() if column and count > 1]:
        raise UserError(f"{name} has two columns called '{twice[0]}'. Rename or remove one.")

    def rows() -> Iterator[tuple[int, Cells]]:
        width = len(header)
        for number, cells in _csv_lines(name, text, delimiter):
            if number > start and cells[:width] != header:
                if any(cells[width:]):
                    raise UserError(
                        f"Line {number} of {name} has more cells than the table has columns. "
                        f"Put quotes around a value that contains '{delimiter}'."
                    )
                yield number, dict(zip(header, cells + [""] * width, strict=False))

    return Sheet(name, header, start > 0, rows)


def _csv_lines(name: str, text: str, delimiter: str, is_trial: bool = False) -> Iterator[Line]:
    start, lines = 1, list[str]()

    def remembered() -> Iterator[str]:
        for _, line in _bounded(name, io.StringIO(text, newline=None)):
            lines.append(line)
            yield line

    try:
        for cells in csv.reader(remembered(), delimiter=delimiter, skipinitialspace=True):
            # A lenient reader allows a space after a closing quote, but lets an unclosed one swallow the next rows.
            if not is_trial and any(line.strip() for line in lines[1:]):
                tight = (re.sub(rf'" +(?={re.escape(delimiter)}|$)', '"', line) for line in lines)
                next(csv.reader(tight, delimiter=delimiter, skipinitialspace=True, strict=True))
            if any(cells := [cell.strip() for cell in cells]) and not cells[0].startswith("# "):
                yield start, cells
            start += len(lines)
            lines.clear()
    except csv.Error as error:
        raise UserError(f"Line {start} of {name} cannot be read ({error}). Look for an unclosed quote.") from error


def _usual_width(lines: list[Line]) -> tuple[int, int]:
    """How many lines have the commonest number of cells above one, and that number."""
    widths = Counter(len(cells) for _, cells in lines if len(cells) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 1))


def _header(top: list[Line], pictures: PictureIndex) -> Line | None:
    """The row above the data that has most of the usual names, or else the last one above it."""
    has_suffixes = any(PICTURE_SUFFIX.search(cell) for _, cells in top for cell in cells)

    def is_data(cells: list[str]) -> bool:
        return any(PICTURE_SUFFIX.search(cell) if has_suffixes else cell and pictures.find(cell) for cell in cells)

    above = takewhile(lambda line: not is_data(line[1]), top)
    return max(above, key=lambda line: (len(all_named(line[1], FILE + LABEL)), line[0]), default=None)

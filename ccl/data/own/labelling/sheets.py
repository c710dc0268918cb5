"""From a CSV file to its header and rows, as spreadsheets and scripts save one."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, takewhile

from ccl.data.own import limits
from ccl.data.own.containers.files import File
from ccl.data.own.labelling import columns
from ccl.data.own.labelling.matching import Pictures
from ccl.data.own.names import PICTURE_SUFFIX
from ccl.errors import UserError

DELIMITERS = "\t;,|"
NOT_CSV = (".xlsx", ".xls", ".ods", ".numbers", ".json", ".jsonl")
SAMPLE_ROWS, TITLE_ROWS = 200, 20
LONGEST_LINE = 20_000

Record = tuple[int, list[str]]  # the line's number, and its cells


@dataclass(frozen=True)
class Sheet:
    name: str
    text: str
    delimiter: str
    header: list[str]  # "column 1" and so on, if the file has none
    header_line: int  # 0 if the file has none

    def rows(self) -> Iterator[tuple[int, dict[str, str]]]:
        width = len(self.header)
        for line, cells in _records(self.name, self.text, self.delimiter):
            if line > self.header_line and cells[:width] != self.header:
                if any(cells[width:]):
                    raise UserError(
                        f"Line {line} of {self.name} has more cells than the table has columns. "
                        f"Put quotes around a value that contains '{self.delimiter}'."
                    )
                yield line, dict(zip(self.header, cells + [""] * width, strict=False))


def read(file: File, encoding: str | None, pictures: Pictures) -> Sheet:
    text = _text(file, encoding)
    delimiter = _delimiter(file.path, text)
    top = [
        record for record in islice(_records(file.path, text, delimiter), TITLE_ROWS) if sum(map(bool, record[1])) > 1
    ]
    line, names = _header(top, pictures) or (0, [f"column {i + 1}" for i in range(_usual_width(top)[1])])
    for name, count in Counter(names).items():
        if name and count > 1:
            raise UserError(f"{file.path} has two columns called '{name}'. Rename or remove one.")
    return Sheet(file.path, text, delimiter, names, line)


def _text(file: File, encoding: str | None) -> str:
    if file.path.lower().endswith(NOT_CSV):
        raise UserError(f"{file.path} is not a CSV file. Save it as 'CSV UTF-8'.")
    with file.open() as stream:
        content = stream.read()
    for attempt in filter(None, ("utf-8-sig", encoding)):
        with suppress(UnicodeError):
            if "\0" not in (text := content.decode(attempt)):
                return text
    raise UserError(
        f"{file.path} is not {encoding or 'UTF-8'} text. Save it as 'CSV UTF-8', or set its encoding: "
        "encoding=cp1252 for Excel's plain CSV in western languages, or encoding=utf-16 for its Unicode text."
    )


def _records(name: str, text: str, delimiter: str) -> Iterator[Record]:
    def lines() -> Iterator[str]:
        for number, line in enumerate(io.StringIO(text, newline=None), 1):
            limits.require_within(number, 2 * limits.MAX_FILES, f"or more lines in {name}")
            limits.require_within(len(line), LONGEST_LINE, f"characters in line {number} of {name}")
            yield line

    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True)
    try:
        start = 1
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]) and not cells[0].startswith("# "):
                yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"Line {start} of {name} cannot be read ({error}). Look for an unclosed quote.") from error


def _usual_width(records: list[Record]) -> tuple[int, int]:
    """How many records have the commonest number of cells above one, and that number."""
    widths = Counter(len(cells) for _, cells in records if len(cells) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 1))


def _delimiter(name: str, text: str) -> str:
    fitting = {d: _usual_width(list(islice(_records(name, text, d), SAMPLE_ROWS)))[0] for d in DELIMITERS if d in text}
    return max(fitting, key=fitting.__getitem__, default=" ")


def _header(top: list[Record], pictures: Pictures) -> Record | None:
    """The row above the data that has most of the usual names, or else the last one above it."""
    has_suffixes = any(PICTURE_SUFFIX.search(cell) for _, cells in top for cell in cells)

    def is_data(cells: list[str]) -> bool:
        return any(PICTURE_SUFFIX.search(cell) if has_suffixes else cell and pictures.find(cell) for cell in cells)

    def known(record: Record) -> tuple[int, int]:
        return len(columns.all_named(record[1], columns.FILE + columns.LABEL)), record[0]

    return max(takewhile(lambda record: not is_data(record[1]), top), key=known, default=None)

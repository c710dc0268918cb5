"""Label tables: from a CSV or JSON Lines file to its rows, and from each row to a picture, its class and its split."""

import csv
import io
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice, takewhile
from typing import Any, TypeVar

from ccl.data.own import limits
from ccl.data.own.files import File, is_parquet, open_parquet
from ccl.data.own.folders import as_split, role_in, role_of
from ccl.data.own.names import PICTURE_SUFFIX, composed, folder_of, some, stem_of
from ccl.data.own.reading import Notes, Role
from ccl.errors import UserError

T = TypeVar("T")
Cells = dict[str, str]  # by column
Line = tuple[int, list[str]]  # its number, and its cells
Hint = str | Role | None  # a folder's name or path, or a split

# The usual names of columns. The likeliest come first.
FILE = (
    *("filepath", "filepaths", "imagepath", "imgpath", "path", "filename", "filenames", "file", "fname", "imagefile"),
    *("imagename", "imgname", "image", "images", "img", "picture", "photo", "imageid", "imgid", "id", "idcode", "name"),
)
LABEL = (
    *("label", "labels", "class", "classname", "labelname", "category", "finelabel", "species", "breed", "diagnosis"),
    *("dx", "target", "classid", "labelid", "categoryid", "coarselabel", "y"),
)
SPLIT = ("split", "splits", "datasplit", "partition")
DOMAIN = ("domain", "domains", "domainname")
_ALWAYS = "(patient|lesion|video|subject|participant)"
_WITH_ID = f"({_ALWAYS}|pat|person|case|study|series|exam|scan|slide|specimen|clip|recording|sequence|group)"
_ID = "((instance)?uu?id|u?ids?|identifier|no|nr|num|number|key|hash)"
# Words before the noun need an id after it, since has_lesion and skin_lesion name no lesion.
GROUP = re.compile(
    rf"(source|src|original|parent)?{_ALWAYS}(name|code|idx|index|file|filename|path)?"
    rf"|.*{_ALWAYS}{_ID}|{_WITH_ID}{_ID}|id(of)?{_WITH_ID}e?"
)
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "<na>", "?", "-"}
WHOLE = re.compile(r"-?(\d{1,15}[.,]00?|\d([.,]\d+)?[eE]\+0\d)")
ASIDE = re.compile(r"|unnamed\d*|index|id|no|nr|row|remarks?|comments?|notes|.+filenames?")  # such as mask_file_name
FLAG = re.compile(r"is[ _]?(\w+)", re.IGNORECASE)  # fastai's is_valid
YES, NO = {"1", "true", "yes"}, {"0", "false", "no", ""}

DELIMITERS = "\t;,|"
NOT_READ = (".xlsx", ".xls", ".ods", ".numbers", ".json", ".xml", ".mat")
METADATA = re.compile(r"(^|/)metadata\.(csv|jsonl|parquet)$", re.IGNORECASE)
SPLIT_TABLE = re.compile(r"train.{0,9}(test|val).{0,12}split|^(data_?)?splits?\.|partition", re.IGNORECASE)
REWRITE = "rewrite it as a CSV with the columns file, label and split (train or test), and choose that as labels."
SAMPLE_ROWS, DELIMITER_ROWS, TITLE_ROWS = 2000, 200, 20
LONGEST_LINE = 20_000


@dataclass(frozen=True)
class Sheet:
    """A table as text."""

    name: str
    header: list[str]  # "column 1" and so on, if the file has none
    has_header: bool
    rows: Callable[[], Iterator[tuple[int, Cells]]]  # each with its line's number


@dataclass(frozen=True, slots=True)
class LabelRow:
    label: str
    role: Role | None
    domain: str


@dataclass
class LabelTable:
    """What a table says about the pictures."""

    name: str
    label_column: str | None  # None where each class has a column of its own
    domain_column: str | None
    has_labels: bool  # or else it only lists the pictures of splits or domains
    is_metadata: bool  # as Hugging Face documents it
    is_doubtful: bool  # its labels may be something else, so nobody is advised to follow it
    rows: dict[str, LabelRow] = field(default_factory=dict)  # by the picture's path
    without_picture: list[str] = field(default_factory=list)
    contradicted: set[str] = field(default_factory=set)  # pictures with several classes or splits
    unticked: int = 0  # rows of zeros, where each class has a column


class NoLabels(UserError):
    """The table is about something else."""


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


# From a file to its header and rows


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


# From rows to labelled pictures


def read_labels(sheet: Sheet, pictures: PictureIndex, asked_column: str | None, notes: Notes) -> LabelTable:
    sample = [cells for _, cells in islice(sheet.rows(), SAMPLE_ROWS)]
    file = _file_column(sheet, sample, pictures, asked_column)
    sample = [cells for cells in sample if pictures.find(cells[file]) and sum(map(bool, cells.values())) > 1]
    split, read_role = _split_column([c for c in sheet.header if c not in (file, asked_column)], sample)
    domain = named([column for column in sheet.header if column != asked_column], DOMAIN)
    free = [c for c in sheet.header if c not in (file, split, domain) and not ASIDE.fullmatch(plain(c))]
    table_role = role_in(sheet.name)
    is_list = not (free or asked_column) and bool(split or domain or table_role is not None)
    if is_list or (not asked_column and _is_one_hot(free, sample)):
        label = None
    elif not asked_column and not sheet.has_header and free:
        if SPLIT_TABLE.search(sheet.name.rpartition("/")[2]):
            raise NoLabels(f"{sheet.name} seems to hold splits, in a code of its own. To use it, {REWRITE}")
        label, notes.choices.columns = free[0], free
    else:
        label = label_column(sheet.header, {file, split, domain}, asked_column, sheet.name, notes)

    is_metadata = bool(METADATA.search(sheet.name)) and file == "file_name" and is_label(label)
    only_numbers = not sheet.has_header and all(cells[file].isdecimal() for cells in sample)
    is_doubtful = only_numbers or bool(GROUP.fullmatch(plain(label or "")))
    table = LabelTable(sheet.name, label, domain, not is_list, is_metadata, is_doubtful)
    for line, cells in sheet.rows():
        where = f"In line {line} of {sheet.name}"
        if not pictures.find(cells[file]):
            table.without_picture.append(f"{cells[file] or 'no name'} (line {line})")
            continue
        names = [cells[label]] if label else [c for c in free if cells[c] != "0" and _is_ticked(cells[c], where)]
        table.unticked += not (names or is_list)
        name = tidy("".join(names[:1]).removeprefix("" if label else "Unlabeled"))
        row = LabelRow(name, read_role(cells, where), tidy(cells[domain]) if domain else "")
        if domain and not row.domain:
            raise UserError(f"{where}, the domain is empty. Name it, or remove the column '{domain}'.")
        path, *others = found = pictures.find(
            cells[file], folder_of(sheet.name), (row.domain, row.role, table_role, name)
        )
        if others:
            raise UserError(
                f"{where}, '{cells[file]}' fits {some(sorted(found), 3)}. Write its folder in the table too."
            )
        if table.rows.setdefault(path, row) != row or names[1:]:
            table.contradicted.add(path)
    if not table.rows:
        raise NoLabels(_no_pictures(sheet, pictures, table.without_picture))
    are_captions = len({row.label for row in table.rows.values()}) > max(0.9 * len(table.rows), 10)
    is_split = as_split(sheet.name.rpartition("/")[2])  # a test.csv may list one picture of each class
    if are_captions and sheet.has_header and label and not (asked_column or is_label(label) or is_split):
        raise NoLabels(f"The column '{label}' of {sheet.name} differs in nearly every row, so it holds no classes.")
    return table


def read_groups(sheet: Sheet, pictures: PictureIndex, asked: str, notes: Notes) -> bool:
    """Notes each picture's patient or the like, whether or not this table gives the classes. Says if it could."""
    file = _file_column(sheet, [cells for _, cells in islice(sheet.rows(), SAMPLE_ROWS)], pictures, None)
    if grouping := group_columns([column for column in sheet.header if column != file], asked, notes):
        for _, cells in sheet.rows():
            if len(paths := pictures.find(cells[file], folder_of(sheet.name))) > 1:
                roles = map(role_in, (*cells.values(), sheet.name))
                paths = pictures.find(cells[file], folder_of(sheet.name), (*cells.values(), *roles))
            for path in paths if len(paths) == 1 else ():
                note_groups(path, {column: cells[column] for column in grouping}, notes)
    return bool(grouping)


def _no_pictures(sheet: Sheet, pictures: PictureIndex, written: list[str]) -> str:
    examples = f" It has {some(written, 2)}." if written else ""
    return f"No row of {sheet.name} names one of the pictures, such as {min(pictures.paths)}.{examples}"


def _file_column(sheet: Sheet, sample: list[Cells], pictures: PictureIndex, asked_column: str | None) -> str:
    """Row numbers and labels can equal the names of numbered files, so a suffix and a fitting name count first."""
    usual = all_named(sheet.header, FILE)

    def merit(column: str) -> tuple[bool, bool, bool, int, int]:
        values = {cells[column] for cells in sample} - {""}
        found = [value for value in values if pictures.find(value)]
        rank = -usual.index(column) if column in usual else 0
        return (
            any(map(PICTURE_SUFFIX.search, found)),
            bool(found) and column in usual,
            column in usual,
            len(found),
            rank,
        )

    merits = {column: merit(column) for column in sheet.header if column != asked_column}
    named_or_found = [column for column, (_, _, is_usual, found, _) in merits.items() if is_usual or found]
    if not named_or_found:
        raise NoLabels(_no_pictures(sheet, pictures, []))
    return max(named_or_found, key=merits.__getitem__)


def _split_column(header: list[str], sample: list[Cells]) -> tuple[str | None, Callable[[Cells, str], Role | None]]:
    """Found by its name or by its values, and with the function that reads it."""
    others = [column for column in header if plain(column) not in LABEL]
    by_values = [
        column
        for column in others
        if sample and 2 * sum(bool(as_split(cells[column])) for cells in sample) > len(sample)
        if len({cells[column] for cells in sample}) < 10
    ]
    if split := named(header, SPLIT) or next(iter(by_values), None):
        return split, lambda cells, where: role_of(cells[split], where)
    for flag in others:
        if (match := FLAG.fullmatch(flag)) and (meant := as_split(match[1])):
            marked, rest = meant[1], Role.TEST if meant[1] is Role.TRAIN else Role.TRAIN
            return flag, lambda cells, where: marked if _is_ticked(cells[flag], where) else rest  # noqa: B023
    return None, lambda cells, where: None


def _is_one_hot(free: list[str], sample: list[Cells]) -> bool:
    """Roboflow gives each class a column of ones and zeros."""
    odd = ([cells for cells in sample if tidy(cells[column]).casefold() not in YES | NO] for column in free)
    # A stray value is left to the reading of its row, which names the line.
    return len(free) > 1 and not named(free, LABEL) and all(10 * len(o) <= len(sample) for o in odd)


def _is_ticked(cell: str, where: str) -> bool:
    if (value := tidy(cell).casefold()) not in YES | NO:
        raise UserError(f"{where}, '{cell}' stands where 1 or 0 should. Correct it, or set label_column.")
    return value in YES


# Which column holds what, going by its name


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def all_named(header: Sequence[str], names: Sequence[str]) -> list[str]:
    return sorted((column for column in header if plain(column) in names), key=lambda c: names.index(plain(c)))


def named(header: Sequence[str], names: Sequence[str]) -> str | None:
    return next(iter(all_named(header, names)), None)


def is_label(column: str | None) -> bool:
    return plain(column or "") in LABEL


def tidy(cell: str) -> str:
    """Whole numbers get one spelling: pandas writes 1.0 in a column that has a gap, and NumPy writes 1.000e+00."""
    text = " ".join(composed(cell).split())
    is_disguised = WHOLE.fullmatch(text) or (text.isdecimal() and not text.isascii() and len(text) < 10)
    if is_disguised and (number := float(text.replace(",", "."))).is_integer():
        return str(int(number))
    return text


def label_column(
    header: Sequence[str], taken: Collection[str | None], asked: str | None, table: str, notes: Notes
) -> str:
    free = [column for column in header if column not in taken and not ASIDE.fullmatch(plain(column))]
    notes.choices.columns = list(dict.fromkeys([*notes.choices.columns, *free]))
    if asked:
        if chosen := asked if asked in header else named(header, [plain(asked)]):
            return chosen
        raise UserError(f"{table} has no column '{asked}'. Set label_column to one of: {some(free, 12)}.")
    known = all_named(free, LABEL)
    if len(known) > 1:
        notes.warn(f"The classes are taken from the column '{known[0]}'. Set label_column={known[1]} to use that one.")
    if known or len(free) == 1:
        return (known or free)[0]
    if not free:
        raise UserError(f"{table} has no column of labels. Give each row a picture and its class.")
    raise UserError(
        f"It is unclear which column of {table} holds the class. Set label_column to one of: {some(free, 12)}."
    )


def group_columns(header: Sequence[str], asked: str, notes: Notes) -> list[str]:
    """The columns whose values must stay on one side of a split. People come first.

    With group=none they still show a leak.
    """
    notes.choices.group_columns = list(dict.fromkeys([*notes.choices.group_columns, *filter(None, header)]))
    if asked in ("auto", "none"):
        found = [column for column in header if GROUP.fullmatch(plain(column))]
        return sorted(found, key=lambda column: not re.search("pat(?!h)|subject|participant|person", plain(column)))
    return [asked] if asked in header else all_named(header, [plain(asked)])[:1]


def note_groups(path: str, cells: Mapping[str, str], notes: Notes) -> None:
    for column, cell in cells.items():
        if (value := tidy(cell)).casefold() not in MISSING | {"-1", "unknown", "none"}:
            spelling = named(list(notes.groups), [plain(column)]) or column  # as in an earlier table
            notes.groups.setdefault(spelling, {})[path] = value

"""Label tables: from each row of a sheet to a picture, its class and its split."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice

from ccl.data.own.columns import (
    ASIDE,
    DOMAIN,
    FILE,
    GROUP,
    LABEL,
    SPLIT,
    all_named,
    group_columns,
    is_label,
    label_column,
    named,
    note_groups,
    plain,
    tidy,
)
from ccl.data.own.folders import as_split, role_in, role_of
from ccl.data.own.names import PICTURE_SUFFIX, folder_of, some
from ccl.data.own.reading import Notes, Role
from ccl.data.own.sheets import SAMPLE_ROWS, Cells, PictureIndex, Sheet
from ccl.errors import UserError

FLAG = re.compile(r"is[ _]?(\w+)", re.IGNORECASE)  # fastai's is_valid
YES, NO = {"1", "true", "yes"}, {"0", "false", "no", ""}

METADATA = re.compile(r"(^|/)metadata\.(csv|jsonl|parquet)$", re.IGNORECASE)
SPLIT_TABLE = re.compile(r"train.{0,9}(test|val).{0,12}split|^(data_?)?splits?\.|partition", re.IGNORECASE)
REWRITE = "rewrite it as a CSV with the columns file, label and split (train or test), and choose that as labels."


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

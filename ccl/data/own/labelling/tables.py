"""Label tables: a row for each picture, with its class and perhaps its split and domain."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice

from ccl.data.own.labelling import columns, split_names
from ccl.data.own.labelling.matching import Pictures
from ccl.data.own.labelling.sheets import SAMPLE_ROWS, Sheet
from ccl.data.own.names import PICTURE_SUFFIX, folder_of, some
from ccl.data.own.reading import Notes, Role
from ccl.errors import UserError

Cells = dict[str, str]

YES, NO = {"1", "true", "yes"}, {"0", "false", "no", ""}
FLAG = re.compile(r"is[ _]?(\w+)", re.IGNORECASE)  # fastai's is_valid
SEVERAL = "\n"  # stands for the class of a row that ticks more than one


@dataclass(frozen=True, slots=True)
class Row:
    label: str
    role: Role | None
    domain: str


@dataclass
class Table:
    name: str
    label_column: str | None  # None where each class has a column of its own
    domain_column: str | None
    has_labels: bool = True  # or else it only lists the pictures of splits or domains
    rows: dict[str, Row] = field(default_factory=dict)  # by the picture's path
    without_picture: list[str] = field(default_factory=list)
    contradicted: set[str] = field(default_factory=set)  # pictures with several classes or splits


class NoPictures(UserError):
    """The table is about something else."""


def read(sheet: Sheet, pictures: Pictures, asked_column: str | None, notes: Notes) -> Table:
    sample = [cells for _, cells in islice(sheet.rows(), 10 * SAMPLE_ROWS)]
    file = _file_column(sheet, sample, pictures, asked_column)
    sample = [cells for cells in sample if pictures.find(cells[file]) and sum(map(bool, cells.values())) > 1]
    split, role_of = _split_column([c for c in sheet.header if c not in (file, asked_column)], sample)
    domain = columns.named([column for column in sheet.header if column != asked_column], columns.DOMAIN)
    free = [c for c in sheet.header if c not in (file, split, domain) and not columns.is_aside(c)]
    table_role = split_names.role_in(sheet.name)
    is_list = not (free or asked_column) and bool(split or domain or table_role is not None)
    if is_list or (not asked_column and _is_one_hot(free, sample)):
        label = None
    elif not asked_column and not sheet.header_line and free:
        label, notes.choices.columns = free[0], free
    else:
        label = columns.label_column(sheet.header, {file, split, domain}, asked_column, sheet.name, notes)

    table = Table(sheet.name, label, domain, not is_list)
    for line, cells in sheet.rows():
        where = f"In line {line} of {sheet.name}"
        if any("\n" in cells[column] for column in (file, label) if column):
            raise UserError(f"{where}, a value runs over several lines. Look for an unclosed quote.")
        if not pictures.find(cells[file]):
            table.without_picture.append(f"{cells[file] or 'no name'} (line {line})")
            continue
        name = columns.tidy(cells[label]) if label else _ticked(cells, free, where)
        row = Row(name, role_of(cells, where), columns.tidy(cells[domain]) if domain else "")
        if domain and not row.domain:
            raise UserError(f"{where}, the domain is empty. Name it, or remove the column '{domain}'.")
        found = pictures.find(cells[file], folder_of(sheet.name), (row.domain, row.role, table_role, row.label))
        if len(found) > 1:
            raise UserError(
                f"{where}, '{cells[file]}' fits {some(sorted(found), 3)}. Write its folder in the table too."
            )
        (path,) = found
        if table.rows.setdefault(path, row) != row or name == SEVERAL:
            table.contradicted.add(path)
    if not table.rows:
        raise NoPictures(_no_pictures(sheet, pictures, table.without_picture))
    return table


def read_groups(sheet: Sheet, pictures: Pictures, asked: str, notes: Notes) -> None:
    """Notes each picture's patient or the like, whether or not this table gives the classes."""
    file = _file_column(sheet, [cells for _, cells in islice(sheet.rows(), SAMPLE_ROWS)], pictures, None)
    if grouping := columns.group_columns([column for column in sheet.header if column != file], asked, notes):
        for _, cells in sheet.rows():
            if len(paths := pictures.find(cells[file], folder_of(sheet.name))) > 1:
                roles = map(split_names.role_in, (*cells.values(), sheet.name))
                paths = pictures.find(cells[file], folder_of(sheet.name), (*cells.values(), *roles))
            for path in paths if len(paths) == 1 else ():
                columns.note_groups(path, {column: cells[column] for column in grouping}, notes)


def _no_pictures(sheet: Sheet, pictures: Pictures, written: list[str]) -> str:
    examples = f" It has {some(written, 2)}." if written else ""
    return f"No row of {sheet.name} names one of the pictures, such as {min(pictures.paths)}.{examples}"


def _file_column(sheet: Sheet, sample: list[Cells], pictures: Pictures, asked_column: str | None) -> str:
    """Row numbers and labels can equal the names of numbered files, so a suffix and a fitting name count first."""
    usual = columns.all_named(sheet.header, columns.FILE)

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
        raise NoPictures(_no_pictures(sheet, pictures, []))
    return max(named_or_found, key=merits.__getitem__)


def _split_column(header: list[str], sample: list[Cells]) -> tuple[str | None, Callable[[Cells, str], Role | None]]:
    """Found by its name or by its values, and with the function that reads it."""
    others = [column for column in header if columns.plain(column) not in columns.LABEL]
    by_values = [
        column
        for column in others
        if sample and 2 * sum(bool(split_names.as_split(cells[column])) for cells in sample) > len(sample)
        if len({cells[column] for cells in sample}) < 10
    ]
    if split := columns.named(header, columns.SPLIT) or next(iter(by_values), None):
        return split, lambda cells, where: split_names.role_of(cells[split], where)
    for flag in others:
        if (match := FLAG.fullmatch(flag)) and (meant := split_names.as_split(match[1])):
            marked, rest = meant[1], Role.TEST if meant[1] is Role.TRAIN else Role.TRAIN
            return flag, lambda cells, where: marked if _is_ticked(cells[flag], where) else rest  # noqa: B023
    return None, lambda cells, where: None


def _is_one_hot(free: list[str], sample: list[Cells]) -> bool:
    """Roboflow gives each class a column of ones and zeros."""
    odd = ([cells for cells in sample if columns.tidy(cells[column]).casefold() not in YES | NO] for column in free)
    # A stray value is left to the reading of its row, which names the line.
    return len(free) > 1 and not columns.named(free, columns.LABEL) and all(10 * len(o) <= len(sample) for o in odd)


def _is_ticked(cell: str, where: str) -> bool:
    if (value := columns.tidy(cell).casefold()) not in YES | NO:
        raise UserError(f"{where}, '{cell}' stands where 1 or 0 should. Correct it, or set label_column.")
    return value in YES


def _ticked(cells: Cells, classes: list[str], where: str) -> str:
    ticked = [name for name in classes if cells[name] != "0" and _is_ticked(cells[name], where)]
    return SEVERAL if ticked[1:] else columns.tidy("".join(ticked).removeprefix("Unlabeled"))


def usual_spellings(names: list[str], notes: Notes) -> dict[str, str]:
    """A typed 'Cat' is 'cat', whereas single letters in two cases are two classes."""
    usual: dict[str, str] = {}
    spelled = {}
    for name, _ in Counter(names).most_common():
        spelled[name] = usual.setdefault(name.casefold() if len(name) > 1 else name, name)
    if changed := [f"{name} as {spelling}" for name, spelling in spelled.items() if name != spelling]:
        notes.warn(f"Names that differ only in letter case are read as one: {some(changed)}.")
    return spelled

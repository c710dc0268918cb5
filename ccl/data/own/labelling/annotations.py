"""Finding a dataset's label tables, and merging what they say."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from ccl.data.own import limits
from ccl.data.own.containers.files import File
from ccl.data.own.labelling import columns, sheets, split_names, tables
from ccl.data.own.labelling.matching import Pictures
from ccl.data.own.labelling.tables import Row, Table
from ccl.data.own.names import composed, some
from ccl.data.own.reading import Notes, Reading, Role
from ccl.errors import UserError

TABLE = re.compile(r"\.[ct]sv$|(label|annotation|^train|^val|^test)[^/]*\.txt$", re.IGNORECASE)
DUMMY = re.compile("submission", re.IGNORECASE)  # Kaggle's sample gives every test picture one made-up label


@dataclass
class Annotations:
    tables: list[Table] = field(default_factory=list)
    lists: list[Table] = field(default_factory=list)  # tables without labels, such as a train.txt of names
    problems: list[str] = field(default_factory=list)  # with tables that nobody asked for

    @property
    def names(self) -> str:
        return some([table.name for table in self.tables], 3)

    def rows(self, notes: Notes) -> dict[str, Row]:
        """The labelled pictures."""
        roles = roles_by_name(self.tables)
        rows: dict[str, Row] = {}
        first_table: dict[str, str] = {}
        contradicted = set[str]().union(*(table.contradicted for table in self.tables))
        for table in self.tables:
            for path, given in table.rows.items():
                row = given if given.role is not None else replace(given, role=roles.get(table.name))
                known, first = rows.setdefault(path, row), first_table.setdefault(path, table.name)
                if known.label != row.label:
                    raise UserError(
                        f"{first} and {table.name} give {path} different classes. "
                        f"Set labels={first} or labels={table.name} to choose."
                    )
                if known.role is None:
                    rows[path] = replace(known, role=row.role)
                elif row.role not in (None, known.role):
                    contradicted.add(path)
            if missing := table.without_picture:
                notes.warn(f"Rows of {table.name} without a picture ({len(missing):,}): {some(missing)}.")
                for written in missing:
                    notes.skip(f"{table.name}: {written}", "the row has no picture")
        if contradicted:
            notes.warn(f"Pictures with several classes or splits count as unlabelled: {some(sorted(contradicted), 3)}.")
        unlabelled = _missing({row.label for row in rows.values()}, notes)
        rows = {path: row for path, row in rows.items() if row.label not in unlabelled and path not in contradicted}
        labels = tables.usual_spellings([row.label for row in rows.values()], notes)
        _warn_of_lists(set(labels.values()), notes)
        domains = tables.usual_spellings([row.domain for row in rows.values()], notes)
        return {path: Row(labels[row.label], row.role, domains[row.domain]) for path, row in rows.items()}

    def describe(self, notes: Notes) -> None:
        label, domain = self.tables[0].label_column, self.tables[0].domain_column
        notes.classes_from = f"the column '{label}' of {self.names}" if label else f"the columns of {self.names}"
        if domain:
            notes.domains_from = f"the column '{domain}'"


def roles_by_name(found: list[Table]) -> dict[str, Role | None]:
    """Where train.csv has a test.csv beside it, the names give the split."""
    roles = {table.name: split_names.role_in(table.name.rpartition("/")[2]) for table in found}
    return roles if len(set(roles.values()) - {None}) > 1 else {}


def find(paths: list[str], others: list[File], outside: File | None, reading: Reading, notes: Notes) -> Annotations:
    """The tables that `reading` names or, if it names none, all that are about these pictures."""
    likely = [f for f in others if TABLE.search(name := f.path.rpartition("/")[2]) and not DUMMY.search(name)]
    notes.choices.tables = [file.path for file in likely]
    chosen = [outside] if outside else _named(reading.labels, others, likely) if reading.labels else likely
    found = Annotations()
    if not chosen:
        return found
    pictures, size = Pictures(paths), 0
    for file in dict.fromkeys([*chosen, *likely]):
        with suppress(UserError):  # a table that gives the classes is read again below, and refused there
            limits.require_within(file.size, limits.MAX_TABLE_BYTES, "bytes of label tables")
            tables.read_groups(sheets.read(file, reading.encoding, pictures), pictures, reading.group, notes)
    for file in chosen:
        try:
            size += file.size
            limits.require_within(size, limits.MAX_TABLE_BYTES, "bytes of label tables")
            sheet = sheets.read(file, reading.encoding, pictures)
            table = tables.read(sheet, pictures, reading.label_column, notes)
            (found.tables if table.has_labels else found.lists).append(table)
        except UserError as error:
            if reading.labels:
                raise
            if not isinstance(error, tables.NoPictures):
                found.problems.append(str(error))
    # Kaggle's test.csv has no labels, and its one other column must not be taken for them.
    if sure := [table for table in found.tables if columns.plain(table.label_column or "") in columns.LABEL]:
        found.tables = sure
    return found


def _missing(labels: set[str], notes: Notes) -> set[str]:
    """The labels that mean that there is none. -1 often does, unless it is one of two classes."""
    missing = {label for label in labels if label.casefold() in columns.MISSING}
    if labels - missing - {"-1", "1"}:
        missing |= labels & {"-1"}
    if written := sorted(missing - {""}):
        notes.warn(f"These labels are taken to mean 'unlabelled': {some(written)}. If one is a class, rename it.")
    return missing


def _warn_of_lists(labels: set[str], notes: Notes) -> None:
    parts = {label: re.split(r"[ ,;|]+", label) for label in labels}
    if lists := sorted(label for label, words in parts.items() if words[1:] and labels.issuperset(words)):
        notes.warn(f"Labels that list several classes count as classes of their own: {some(lists, 3)}.")


def _named(labels: str, others: list[File], likely: list[File]) -> list[File]:
    wanted = composed(labels).replace("\\", "/").removeprefix("./")
    found = [file for file in others if file.path == wanted]
    found = found or [file for file in others if fnmatchcase(f"/{file.path}", "*/" + wanted.replace("[", "[[]"))]
    if not found and "," in labels:
        return list(dict.fromkeys(file for part in labels.split(",") for file in _named(part.strip(), others, likely)))
    if not found:
        present = f" It holds {some([file.path for file in likely])}." if likely else ""
        raise UserError(f"The label table '{labels}' was not found, nor is it inside the dataset.{present}")
    return found

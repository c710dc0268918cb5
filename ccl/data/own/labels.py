"""Gives each picture its class, domain and split. The user's word comes first, then folders, tables and file names."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from ccl.data.own import columns, folders, limits, sheets, tables
from ccl.data.own.files import File
from ccl.data.own.folders import WORD_THEN_NUMBER, FolderLayout, Placing
from ccl.data.own.names import composed, folder_of, some
from ccl.data.own.reading import Notes, Place, Reading, Role
from ccl.data.own.tables import LabelRow, LabelTable
from ccl.errors import UserError

LIKELY_TABLE = re.compile(r"\.([ct]sv|jsonl)$|^metadata\.parquet$|(label|annotation|^train|^val|^test).*\.txt$", re.I)
ANY_TABLE = (".csv", ".tsv", ".txt", ".lst", ".jsonl", ".ndjson", ".parquet", *sheets.NOT_READ)
DUMMY = re.compile("submission", re.I)  # Kaggle's sample gives every test picture one made-up label
PROSE = re.compile(r"read_?me|licen[cs]e|copying|citation|requirements|dataset_infos?\.json", re.I)


@dataclass
class FoundTables:
    labelled: list[LabelTable] = field(default_factory=list)
    lists: list[LabelTable] = field(default_factory=list)  # without labels, such as a train.txt of names
    grouping: set[str] = field(default_factory=set)  # the names of those that give each picture's patient or the like
    problems: dict[str, str] = field(default_factory=dict)  # with tables that nobody asked for, by name


def place(
    pictures: list[str], others: list[File], outside: File | None, reading: Reading, notes: Notes
) -> tuple[dict[str, Place], set[str]]:
    """The place of each picture that has one, and the names of the tables that were used."""
    notes.choices.levels = folders.names_by_level(folders.folders_of(pictures))
    splits = folders.splits_alone(pictures)
    training = [path for path, place in splits.places.items() if place.role is Role.TRAIN]
    notes.choices.name_patterns = folders.name_patterns(training)
    notes.choices.layout = reading.layout or str(splits.layout)
    layout = FolderLayout.parse(reading.layout) if reading.layout else None
    remarks = Notes()  # these count only if the folders do
    placing = folders.follow(layout, pictures, remarks) if layout else folders.guess(pictures, remarks)
    classless = placing if layout else splits
    notes.choices.layout = str(classless.layout)

    found = _find_tables(pictures, others, outside, reading, notes)
    follows_lists = bool(found.lists and reading.labels)
    has_classes = "class" in str(layout) if layout else len(placing.classes) > 1
    if len(placing.classes) == reading.least_classes == 1 and not (layout or found.labelled):
        has_classes = not folders.as_split(min(placing.classes))
    is_weak = not has_classes or (not layout and folders.are_parts(placing.classes))
    completing = [table for table in found.labelled if has_classes and _completes(table, placing, splits)]
    is_asked = is_weak or reading.labels or reading.label_column
    leading = found.labelled if is_asked else [] if layout else _overruling_metadata(found.labelled, placing)
    used = completing or leading

    if leading and not completing:
        places = _from_tables(pictures, leading, classless, notes)
    elif found.problems and (not has_classes or reading.label_column):
        raise UserError(next(iter(found.problems.values())))
    else:
        words = notes.choices.name_patterns.get(WORD_THEN_NUMBER)
        if is_weak and not layout and words and folders.are_words(words):
            placing = folders.follow(FolderLayout(splits.layout.words, WORD_THEN_NUMBER), pictures, Notes())
            notes.warn(
                f"No folders name classes, so the start of each file's name does: {some(sorted(placing.classes))}."
            )
        elif has_classes:
            notes.warnings += remarks.warnings
            if words and not layout and _names_cut_across(words, placing):
                notes.warn(_name_offer(splits, WORD_THEN_NUMBER, words))
        elif len((beside := _beside_split_words(pictures, classless.layout, notes)).classes) > 1:
            placing = beside
        elif follows_lists:
            raise UserError(f"{found.lists[0].name} has no column of labels. Give each row a picture and its class.")
        else:
            raise UserError(_no_classes(placing, splits, layout, others, notes))
        places = _from_folders(placing, completing, splits, notes)
        if not follows_lists:
            places = _without_unlabelled_splits(places)
            reason = f"it does not fit the layout {placing.layout}" if layout else "outside the class folders"
            notes.leave_out([path for path in pictures if path not in places], "Pictures without a class", reason)

    if follows_lists:
        places, used = _from_lists(places, found.lists, notes), used + found.lists
    names = {table.name for table in used} | found.grouping
    explained = names if reading.labels else names | _offer_tables(found, used, places, notes)
    name_unused([file.path for file in others if file.path not in explained], notes)
    return places, names


# The sources of classes


def _from_folders(placing: Placing, completing: list[LabelTable], splits: Placing, notes: Notes) -> dict[str, Place]:
    layout, places = placing.layout, dict(placing.places)
    notes.choices.layout, notes.domains_from = str(layout), layout.source("domain")
    notes.classes_from = layout.source("class") or layout.source("split") or "the folders' names"
    if completing:
        notes.classes_from += f" and {_names(completing)}"
        for path, row in _merged(completing, notes).items():
            if path in splits.places:
                places[path] = Place(splits.places[path].role, row.domain, row.label)
    return places


def _from_tables(pictures: list[str], found: list[LabelTable], classless: Placing, notes: Notes) -> dict[str, Place]:
    label, domain = found[0].label_column, found[0].domain_column
    notes.classes_from = f"the column '{label}' of {_names(found)}" if label else f"the columns of {_names(found)}"
    notes.domains_from = f"the column '{domain}'" if domain else classless.layout.source("domain")
    if not (rows := _merged(found, notes)):
        raise UserError(f"No row has a label in {notes.classes_from}. Fill it in, or set label_column.")
    places = {
        path: _overlaid(classless.places.get(path, Place(Role.TRAIN, "", "")), row)
        for path, row in rows.items()
        if row.role is not None or path in classless.places
    }
    unlabelled = [path for path in pictures if path not in rows]
    notes.leave_out(unlabelled, f"Pictures without a label in {_names(found)}", "no row gives its label")
    outside = [path for path in rows if path not in places]
    notes.leave_out(outside, "Pictures outside the split folders", "outside the split folders")
    return places


def _from_lists(places: dict[str, Place], lists: list[LabelTable], notes: Notes) -> dict[str, Place]:
    """The listed pictures, each with the class that it already has."""
    classed = [
        replace(t, rows={p: replace(row, label=places[p].label) for p, row in t.rows.items() if p in places})
        for t in lists
    ]
    rows = _merged(classed, notes)
    if column := lists[0].domain_column:
        notes.domains_from = f"the column '{column}'"
    unlisted = [path for path in places if path not in rows]
    notes.leave_out(unlisted, f"Pictures without a row in {_names(lists)}", "no row lists it")
    classless = sorted({path for table in lists for path in table.rows} - places.keys())
    notes.leave_out(classless, "Pictures without a class", "outside the class folders")
    return {path: _overlaid(places[path], row) for path, row in rows.items()}


def _overlaid(place: Place, row: LabelRow) -> Place:
    return Place(place.role if row.role is None else row.role, row.domain or place.domain, row.label)


def _beside_split_words(pictures: list[str], layout: FolderLayout, notes: Notes) -> Placing:
    """train_cat and test_cat each name a split and a class."""
    level, places = layout.words.index("split") if "split" in layout.words else 0, {}
    for path in pictures:
        name = "".join(folder_of(path).split("/")[level : level + 1])
        if (split := folders.as_split(name)) and split.other_words:
            pieces = re.split(r"([\W_]+|(?<=[a-z])(?=[A-Z]))", name)
            places[path] = Place(split.role, "", "".join(p for p in pieces if not folders.as_split(p)).strip(" _.-"))
    spelled = _usual_spellings((place.label for place in places.values()), notes)
    return Placing({path: replace(place, label=spelled[place.label]) for path, place in places.items()}, layout)


def _completes(table: LabelTable, placing: Placing, splits: Placing) -> bool:
    """Whether the table labels only a loose test or validation folder, as in Tiny-ImageNet."""
    classes = placing.classes
    is_loose = all(path not in placing.places or placing.places[path].label not in classes for path in table.rows)
    return is_loose and any(row.label in classes and path in splits.places for path, row in table.rows.items())


def _overruling_metadata(found: list[LabelTable], placing: Placing) -> list[LabelTable]:
    """Hugging Face's metadata comes before the folders, unless it only renames or subdivides their classes."""
    metadata = [table for table in found if table.is_metadata]
    rows = ((path, row.label) for table in metadata for path, row in table.rows.items())
    pairs = {(label, placing.places[path].label) for path, label in rows if label and path in placing.places}
    folder_by_label = dict(pairs)
    agrees = len(folder_by_label) == len(pairs) and len(set(folder_by_label.values())) > 1
    return metadata if len(folder_by_label) > 1 and not agrees else []


def _without_unlabelled_splits(places: dict[str, Place]) -> dict[str, Place]:
    """A competition's test pictures lie in one folder, such as test/images, that is no class."""
    labels = defaultdict(set)
    for place in places.values():
        labels[place.role].add(place.label)
    trained = labels[Role.TRAIN]
    unlabelled = {role for role, found in labels.items() if len(found) == 1 and not found & trained}
    return {path: place for path, place in places.items() if place.role not in unlabelled}


# Finding and merging tables


def _find_tables(
    paths: list[str], others: list[File], outside: File | None, reading: Reading, notes: Notes
) -> FoundTables:
    """The tables that `reading` names or, if it names none, all that are about these pictures."""
    likely = [f for f in others if LIKELY_TABLE.search(name := f.path.rpartition("/")[2]) and not DUMMY.search(name)]
    notes.choices.tables = [file.path for file in likely]
    ordered = [outside] if outside else _named(reading.labels, others, likely) if reading.labels else likely
    found, size, chosen = FoundTables(), 0, set(ordered)
    if not chosen:
        return found
    pictures = sheets.PictureIndex(paths)
    for file in dict.fromkeys([*ordered, *likely]):  # one that was not chosen may still give the groups
        try:
            size += file.size
            limits.require_within(size, limits.MAX_TABLE_BYTES, "bytes of label tables")
            sheet = sheets.read_sheet(file, reading.encoding, pictures)
            with suppress(tables.NoLabels):
                if tables.read_groups(sheet, pictures, reading.group, notes):
                    found.grouping.add(file.path)
            if file in chosen:
                table = tables.read_labels(sheet, pictures, reading.label_column, notes)
                (found.labelled if table.has_labels else found.lists).append(table)
        except UserError as error:
            if reading.labels and file in chosen:
                raise
            if not (reading.labels or isinstance(error, tables.NoLabels)):
                found.problems[file.path] = str(error)
    # Kaggle's test.csv has no labels, and its one other column must not be taken for them.
    found.labelled = [table for table in found.labelled if columns.is_label(table.label_column)] or found.labelled
    if not reading.labels:  # a CSV that was put beside a download's own table is meant to replace it
        found.labelled = [
            t for t in found.labelled if not t.name.lower().endswith((".jsonl", ".parquet"))
        ] or found.labelled
    return found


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


def _merged(found: list[LabelTable], notes: Notes) -> dict[str, LabelRow]:
    """The labelled pictures."""
    roles = _roles_by_name(found)
    rows: dict[str, LabelRow] = {}
    first_table: dict[str, str] = {}
    contradicted = set[str]().union(*(table.contradicted for table in found))
    for table in found:
        for path, given in table.rows.items():
            row = given if given.role is not None else replace(given, role=roles.get(table.name))
            known, first = rows.setdefault(path, row), first_table.setdefault(path, table.name)
            if known.label != row.label and path not in contradicted:
                raise UserError(
                    f"{first} and {table.name} give {path} different classes. "
                    f"Set labels={first} or labels={table.name} to choose."
                )
            if known.role is None:
                rows[path] = replace(known, role=row.role)
            elif row.role not in (None, known.role):
                contradicted.add(path)
        if table.unticked:
            notes.warn(
                f"Rows of {table.name} that are all zeros ({table.unticked:,}) are left out. If they are a class of "
                "their own, such as 'healthy', add a column of that name with a 1 in these rows."
            )
        if missing := table.without_picture:
            notes.warn(f"Rows of {table.name} without a picture ({len(missing):,}): {some(missing)}.")
            for written in missing:
                notes.skip(f"{table.name}: {written}", "the row has no picture")
    if contradicted:
        notes.warn(f"Pictures with several classes or splits count as unlabelled: {some(sorted(contradicted), 3)}.")
    rows = {path: row for path, row in rows.items() if path not in contradicted}
    unlabelled = _missing({row.label for row in rows.values()}, notes)
    rows = {path: row for path, row in rows.items() if row.label not in unlabelled}
    labels = _usual_spellings((row.label for row in rows.values()), notes)
    domains = _usual_spellings((row.domain for row in rows.values()), notes)
    classes = set(labels.values())
    if lists := sorted(c for c in classes if (words := re.split(r"[ ,;|]+", c))[1:] and classes.issuperset(words)):
        notes.warn(f"Labels that list several classes count as classes of their own: {some(lists, 3)}.")
    return {path: LabelRow(labels[row.label], row.role, domains[row.domain]) for path, row in rows.items()}


def _names(found: Sequence[LabelTable]) -> str:
    return some([table.name for table in found], 3)


def _roles_by_name(found: list[LabelTable]) -> dict[str, Role | None]:
    """Where train.csv has a test.csv beside it, the names give the split."""
    roles = {table.name: folders.role_in(table.name.rpartition("/")[2]) for table in found}
    return roles if len(set(roles.values()) - {None}) > 1 else {}


def _missing(labels: set[str], notes: Notes) -> set[str]:
    """The labels that mean that there is none. -1 often does, unless it is one of two classes."""
    missing = {label for label in labels if label.casefold() in columns.MISSING}
    if labels - missing - {"-1", "1"}:
        missing |= labels & {"-1"}
    if written := sorted(missing - {""}):
        notes.warn(f"These labels are taken to mean 'unlabelled': {some(written)}. If one is a class, rename it.")
    return missing


def _usual_spellings(names: Iterable[str], notes: Notes) -> dict[str, str]:
    """A typed 'Cat' is 'cat', whereas single letters in two cases are two classes."""
    usual: dict[str, str] = {}
    spelled = {n: usual.setdefault(n.casefold() if len(n) > 1 else n, n) for n, _ in Counter(names).most_common()}
    if changed := [f"{name} as {spelling}" for name, spelling in spelled.items() if name != spelling]:
        notes.warn(f"Names that differ only in letter case are read as one: {some(changed)}.")
    return spelled


# Advice


def name_unused(paths: Iterable[str], notes: Notes, can_be_followed: bool = True) -> None:
    """Of the files that went unused, name those that may hold classes or splits."""
    unused = [path for path in paths if path.lower().endswith(ANY_TABLE) and not PROSE.match(path.rpartition("/")[2])]
    if unused := sorted(unused, key=lambda path: path.count("/")):
        remedy = tables.REWRITE if can_be_followed else "add them to the Parquet files as a column label or split."
        notes.warn(f"Tables that are not used: {some(unused, 10)}. If one gives classes or splits, {remedy}")


def _offer_tables(found: FoundTables, used: list[LabelTable], places: dict[str, Place], notes: Notes) -> set[str]:
    """Say how to follow the tables that would give another dataset. Returns the names of all that were mentioned."""
    for name, problem in found.problems.items():
        notes.warn(f"No classes are taken from {name}. {problem}")

    def offer(offered: list[LabelTable], sentence: str) -> set[str]:
        counts = Counter(row.label for table in offered for row in table.rows.values() if row.label)
        if all(table.has_labels for table in offered) and sum(count > 1 for count in counts.values()) < 2:
            return set(found.problems)  # following them would be refused
        names = [table.name for table in offered]
        notes.choices.tables = list(dict.fromkeys([*notes.choices.tables, ",".join(names)]))
        notes.warn(f"{sentence} Set labels={','.join(names)} to follow {'them' if names[1:] else 'it'}.")
        return {*names, *found.problems}

    def splits_otherwise(table: LabelTable, role: Role | None = None) -> bool:
        pairs = ((places[path], row) for path, row in table.rows.items() if path in places)
        return any({role, row.role} - {None, p.role} or row.domain not in ("", p.domain) for p, row in pairs)

    def labels_otherwise(table: LabelTable) -> bool:
        pairs = {(places[path].label, row.label) for path, row in table.rows.items() if path in places}
        is_renaming = len(pairs) == len(dict(pairs)) == len({label for _, label in pairs})
        return not is_renaming or not (used or places.keys() >= table.rows.keys())

    taken = {table.name for table in used}
    spare = [table for table in found.labelled if table.name not in taken and not table.is_doubtful]
    for candidates, beside in ((found.lists, used), (spare, [])):
        roles = _roles_by_name(candidates)
        telling = [t for t in candidates if roles.get(t.name) is not None or not (roles or t.has_labels)]
        if any(splits_otherwise(table, roles.get(table.name)) for table in telling):
            return offer(beside + telling, "Tables list splits or domains, and are not followed.")
    differing = [table for table in spare if splits_otherwise(table) or labels_otherwise(table)]
    # Tables for different pictures, such as one in each split, are followed together.
    are_parts = sum(len(table.rows) for table in spare) == len({path for table in spare for path in table.rows})
    mentioned = set(found.grouping)
    for offered in [spare] if differing and are_parts else [[table] for table in differing]:
        mentioned |= offer(offered, "A table that is not followed says otherwise.")
    if same := [table.name for table in spare if table.name not in mentioned and table not in differing]:
        notes.warn(f"Tables that are not used, since they sort the pictures in the same way: {some(same, 10)}.")
    return {*mentioned, *same, *found.problems}


def _names_cut_across(words: list[str], placing: Placing) -> bool:
    """In monday/cat_1.jpg and tuesday/cat_1.jpg, the folders may not be the classes."""
    said = ((place.label, folders.read_name(WORD_THEN_NUMBER, path)) for path, place in placing.places.items())
    pairs = {(label, parts["class"]) for label, parts in said if parts}
    crossings = sum(not folders.as_split(word) for _, word in pairs)
    return folders.are_words(words) and crossings >= 2 * max(len(words), len(placing.classes))


def _name_offer(splits: Placing, pattern: str, classes: list[str]) -> str:
    layout = FolderLayout(splits.layout.words, pattern)
    return f"Set layout={layout} if the file names give the classes: {some(classes, 3)}."


def _no_classes(
    placing: Placing, splits: Placing, layout: FolderLayout | None, others: list[File], notes: Notes
) -> str:
    if layout:
        return f"The layout {placing.layout} names no class. Add one, or give a table with labels=FILE.csv instead."
    found = f"At least two classes are needed; found: {some(sorted(placing.classes))}."
    start = found if placing.classes else "There are pictures, but their folders name no classes."
    offers = [_name_offer(splits, *item) for item in notes.choices.name_patterns.items()]
    if sum(len(names) > 1 for names in notes.choices.levels) > 1:
        offers.append("If another folder level holds them, name it with a layout such as class/split/*.")
    unused = [f"No row of {some(notes.choices.tables, 3)} labels a picture."] if notes.choices.tables else []
    if foreign := [file.path for file in others if file.path.lower().endswith(sheets.NOT_READ)]:
        unused.append(f"If {some(foreign, 2)} holds the labels, save it as 'CSV UTF-8'.")
    expected = (
        "Put each class in a folder of its own, such as cats/1.jpg or train/cats/1.jpg, "
        "or give a CSV of files and their classes with labels=FILE.csv instead."
    )
    return " ".join([start, *offers[:2], *unused, expected + notes.first_skipped()])

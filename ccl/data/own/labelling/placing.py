"""Chooses between the sources of labels. The user's word comes first, then folders, tables and file names."""

from collections import defaultdict
from collections.abc import Sequence

from ccl.data.own.containers.files import File
from ccl.data.own.labelling import annotations, file_names, guess, lists, sheets, split_names
from ccl.data.own.labelling.annotations import Annotations
from ccl.data.own.labelling.folders import Placing, folders_of, names_by_level, usual_depth
from ccl.data.own.labelling.layout import Layout, follow
from ccl.data.own.labelling.tables import Table
from ccl.data.own.names import folder_of, some
from ccl.data.own.reading import Notes, Place, Reading, Role
from ccl.errors import UserError

EXPECTED = (
    "Put each class in a folder of its own, such as cats/1.jpg and dogs/1.jpg, "
    "or give a CSV of files and their classes with labels=FILE.csv"
)


def place(
    pictures: list[str], others: list[File], outside: File | None, reading: Reading, notes: Notes
) -> tuple[dict[str, Place], set[str]]:
    """The place of each picture that has one, and the names of the tables that were used."""
    notes.choices.levels = names_by_level(folders_of(pictures))
    splits = _splits_alone(pictures)
    training = [path for path, place in splits.places.items() if place.role is Role.TRAIN]
    notes.choices.name_patterns = file_names.plausible(training)
    notes.choices.layout = reading.layout or splits.layout
    layout = Layout.parse(reading.layout) if reading.layout else None
    about_folders = Notes()  # these count only if the folders do
    placing = follow(layout, pictures, about_folders) if layout else guess.guess(pictures, about_folders)
    if layout:
        notes.choices.layout = placing.layout
    found = annotations.find(pictures, others, outside, reading, notes)
    has_classes = "class" in layout if layout else len(placing.classes) > 1
    is_weak = not has_classes or (not layout and guess.are_parts(placing.classes))
    completing = Annotations([t for t in found.tables if has_classes and _completes(t, placing, splits)])
    completes = bool(completing.tables)

    if found.tables and not completes and (is_weak or reading.labels or reading.label_column):
        return _from_tables(pictures, found, placing if layout else splits, notes), {t.name for t in found.tables}
    if found.lists and not has_classes and reading.labels:
        raise UserError(f"{found.lists[0].name} has no column of labels. Give each row a picture and its class.")
    if found.problems and (not has_classes or reading.label_column):
        raise UserError(found.problems[0])
    if is_weak and not layout and _names_are_plain(notes):
        placing, about_folders = _from_names(pictures, splits, notes), Notes()
    elif not has_classes:
        raise UserError(_no_classes(placing, splits, layout, others, notes))
    elif not layout:
        _offer_names(placing, splits, about_folders, notes.choices.name_patterns)

    notes.warnings += about_folders.warnings
    notes.choices.layout = placing.layout
    notes.classes_from, notes.domains_from = placing.source("class"), placing.source("domain")
    places = dict(placing.places)
    if completes:
        notes.classes_from += f" and {completing.names}"
        for path, row in completing.rows(notes).items():
            if path in splits.places:
                places[path] = Place(splits.places[path].role, row.domain, row.label)
    if found.lists and reading.labels:
        return lists.follow(places, found.lists, notes), {table.name for table in found.lists}
    if not lists.offer(found, placing, notes) and not layout:
        _offer_tables(found, completing, placing, notes)
    places = _without_unlabelled_splits(places)
    reason = f"it does not fit the layout {placing.layout}" if layout else "outside the class folders"
    notes.leave_out([path for path in pictures if path not in places], "Pictures without a class", reason)
    return places, {table.name for table in completing.tables}


def _splits_alone(pictures: Sequence[str]) -> Placing:
    """What the folders say where they give no classes."""
    folders = folders_of(pictures)
    inside = guess.take_splits(folders, Notes())
    level = inside[0].split_level
    roles = {folder.path: folder.role for folder in inside}
    if level is None:  # a lone test folder, beside images/ for instance
        lone = {f.path: s[1] for f in folders for name in f.names if (s := split_names.as_split(name)) and not s[0]}
        if Role.TRAIN in (roles | lone).values():
            roles |= lone
    places = {p: Place(roles[folder_of(p)], "", "") for p in pictures if folder_of(p) in roles}
    return Placing(places, tuple("split" if at == level else "*" for at in range(usual_depth(inside))))


def _completes(table: Table, placing: Placing, splits: Placing) -> bool:
    """Whether the table labels only a loose test or validation folder, as in Tiny-ImageNet."""
    classes = placing.classes
    is_loose = all(path not in placing.places or placing.places[path].label not in classes for path in table.rows)
    return is_loose and any(row.label in classes and path in splits.places for path, row in table.rows.items())


def _from_tables(pictures: list[str], found: Annotations, folders: Placing, notes: Notes) -> dict[str, Place]:
    notes.choices.layout, notes.domains_from = folders.layout, folders.source("domain")
    found.describe(notes)
    for problem in found.problems:
        notes.warn(f"A table is not used. {problem}")
    rows, places = found.rows(notes), {}
    if not rows:
        raise UserError(f"No row has a label in {notes.classes_from}. Fill it in, or set label_column.")
    for path, row in rows.items():
        if row.role is not None or path in folders.places:
            beside = folders.places.get(path, Place(Role.TRAIN, "", ""))
            places[path] = Place(beside.role if row.role is None else row.role, row.domain or beside.domain, row.label)
    unlabelled = [path for path in pictures if path not in rows]
    notes.leave_out(unlabelled, f"Pictures without a label in {found.names}", "no row gives its label")
    outside = [path for path in rows if path not in places]
    notes.leave_out(outside, "Pictures outside the split folders", "outside the split folders")
    return places


def _names_are_plain(notes: Notes) -> bool:
    classes = notes.choices.name_patterns.get(file_names.WORD_THEN_NUMBER)
    return classes is not None and file_names.are_words(classes)


def _from_names(pictures: list[str], splits: Placing, notes: Notes) -> Placing:
    placing = follow(Layout(splits.words, file_names.WORD_THEN_NUMBER), pictures, Notes())
    notes.warn(f"No folders name classes, so the start of each file's name does: {some(sorted(placing.classes))}.")
    return placing


def _name_offer(splits: Placing, pattern: str, classes: list[str]) -> str:
    layout = "/".join((*splits.words, pattern))
    return f"Set layout={layout} if the file names give the classes: {some(classes, 3)}."


def _no_classes(placing: Placing, splits: Placing, layout: Layout | None, others: list[File], notes: Notes) -> str:
    if layout:
        return (
            f"The layout {notes.choices.layout} names no class. Add one, or give a table with labels=FILE.csv instead."
        )
    found = f"At least two classes are needed; found: {some(sorted(placing.classes))}."
    offers = [_name_offer(splits, *item) for item in notes.choices.name_patterns.items()]
    if sum(len(names) > 1 for names in notes.choices.levels) > 1:
        offers.append("If another folder level holds them, name it with a layout such as class/split/*.")
    unused = [f"No row of {some(notes.choices.tables, 3)} labels a picture."] if notes.choices.tables else []
    if foreign := [file.path for file in others if file.path.lower().endswith(sheets.NOT_CSV)]:
        unused.append(f"If {some(foreign, 2)} holds the labels, save it as 'CSV UTF-8'.")
    start = found if placing.classes else "There are no pictures in class folders."
    return " ".join([start, *offers[:2], *unused, f"{EXPECTED} instead.{notes.first_skipped()}"])


def _offer_names(placing: Placing, splits: Placing, notes: Notes, patterns: dict[str, list[str]]) -> None:
    """In monday/cat_1.jpg and tuesday/cat_1.jpg, the folders may not be the classes."""
    classes, pattern = patterns.get(file_names.WORD_THEN_NUMBER), file_names.compiled(file_names.WORD_THEN_NUMBER)
    if classes and pattern and file_names.are_words(classes):
        named = {(place.label, s["class"]) for p, place in placing.places.items() if (s := file_names.read(pattern, p))}
        named = {(label, name) for label, name in named if not split_names.as_split(name)}
        if len(named) >= 2 * max(len(classes), len(placing.classes)):
            notes.warn(_name_offer(splits, file_names.WORD_THEN_NUMBER, classes))


def _offer_tables(found: Annotations, used: Annotations, placing: Placing, notes: Notes) -> None:
    for table in (table for table in found.tables if table not in used.tables):
        pairs = [(placing.places[path], row) for path, row in table.rows.items() if path in placing.places]
        labels = {(place.label, row.label) for place, row in pairs}
        is_renaming = len(labels) == len(dict(labels)) == len({label for _, label in labels})
        says_more = any(row.role not in (None, p.role) or row.domain not in ("", p.domain) for p, row in pairs)
        if says_more or not is_renaming or (len(pairs) < len(table.rows) and not used.tables):
            notes.warn(f"The folders are followed, but a table says otherwise. Set labels={table.name} to follow it.")
    for problem in found.problems:
        notes.warn(f"The folders are followed, and a table is not used. {problem}")


def _without_unlabelled_splits(places: dict[str, Place]) -> dict[str, Place]:
    """A competition's test pictures lie in one folder, such as test/images, that is no class."""
    labels = defaultdict(set)
    for place in places.values():
        labels[place.role].add(place.label)
    trained = labels[Role.TRAIN]
    unlabelled = {role for role, found in labels.items() if len(found) == 1 and not found & trained}
    return {path: place for path, place in places.items() if place.role not in unlabelled}

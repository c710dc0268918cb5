"""Tables that give only the split or the domain, such as train.txt and test.txt beside the class folders."""

from dataclasses import replace

from ccl.data.own.labelling.annotations import Annotations, roles_by_name
from ccl.data.own.labelling.folders import Placing
from ccl.data.own.labelling.tables import Table
from ccl.data.own.reading import Notes, Place, Role


def follow(places: dict[str, Place], lists: list[Table], notes: Notes) -> dict[str, Place]:
    """The listed pictures, each with the class that it already has."""
    classed = [
        replace(
            t, rows={path: replace(row, label=places[path].label) for path, row in t.rows.items() if path in places}
        )
        for t in lists
    ]
    found = Annotations(classed)
    rows = found.rows(notes)
    if column := lists[0].domain_column:
        notes.domains_from = f"the column '{column}'"
    unlisted = [path for path in places if path not in rows]
    notes.leave_out(unlisted, f"Pictures without a row in {found.names}", "no row lists it")
    classless = sorted({path for table in lists for path in table.rows} - places.keys())
    notes.leave_out(classless, "Pictures without a class", "outside the class folders")
    return {
        path: Place(places[path].role if row.role is None else row.role, row.domain or places[path].domain, row.label)
        for path, row in rows.items()
    }


def offer(found: Annotations, placing: Placing, notes: Notes) -> bool:
    """Say how to follow the tables that split the pictures in another way than the folders do."""
    for tables in (found.lists, found.tables):
        roles = roles_by_name(tables)
        telling = [t for t in tables if roles.get(t.name) is not None or not (roles or t.has_labels)]
        if any(_says_more(table, roles.get(table.name), placing) for table in telling):
            names = ",".join(table.name for table in telling)
            notes.choices.tables = list(dict.fromkeys([*notes.choices.tables, names]))
            notes.warn(f"Tables list splits or domains, and are not followed. Set labels={names} to follow them.")
            return True
    return False


def _says_more(table: Table, role: Role | None, placing: Placing) -> bool:
    pairs = ((placing.places[path], row) for path, row in table.rows.items() if path in placing.places)
    return any({role, row.role} - {None, place.role} or row.domain not in ("", place.domain) for place, row in pairs)

"""Which pooled runs go into which row and column of a table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ccl.analysis.summary import METRICS
from ccl.data.scenario import TITLES
from ccl.errors import UserError, unknown
from ccl.methods import METHODS
from ccl.research.compare import Group, dataset_title, pool
from ccl.settings.fields import as_text

Heading = tuple[tuple[str, Any], ...]  # the settings that make a row or a column, with their values


@dataclass(frozen=True)
class TableSpec:
    """With no rows and no columns, each group gets a row that names all that sets it apart."""

    rows: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ()
    asked: tuple[str, ...] = ()  # further settings that are known to differ on purpose, as those of a plan do

    def changed(self, **typed: str | None) -> "TableSpec":
        """Each of rows, columns and metrics may be given as names with commas between them."""
        names: dict[str, Any] = {
            part: tuple(dict.fromkeys(text.replace(",", " ").replace("-", "_").split()))
            for part, text in typed.items()
            if text is not None
        }
        return replace(self, **names)

    def check(self, settings: Sequence[str]) -> None:
        for key in (*self.rows, *self.columns):
            if key == "seed":
                raise UserError(
                    "A table averages over seeds, so they cannot be its rows or columns. runs.csv has them."
                )
            if key not in settings:
                raise unknown("setting for the table", key, settings)
            if key in self.rows and key in self.columns:
                raise UserError(f"'{key}' cannot make both the rows and the columns. Keep one.")
        for key in self.metrics:
            if key not in METRICS:
                raise unknown("metric", key, METRICS)


PLAIN = TableSpec()


@dataclass(frozen=True)
class Grid:
    rows: list[str]
    columns: list[str]
    cells: dict[tuple[int, int], Group]
    shown: set[str]  # the settings that the rows' and columns' names give away

    @property
    def groups(self) -> list[Group]:
        return list(dict.fromkeys(self.cells.values()))

    def names_of(self, group: Group) -> tuple[str, str]:
        """Its row and its column, or all the columns that it is repeated in."""
        cells = [cell for cell, own in self.cells.items() if own is group]
        return self.rows[cells[0][0]], "; ".join(self.columns[column] for _, column in cells)


def in_order(groups: Sequence[Group]) -> list[Group]:
    """The same however the runs were listed: the methods' own order, with JOINT last, and then by value."""
    return sorted(groups, key=lambda group: _order((("method", group.method), *group.differences.items())))


def arrange(groups: Sequence[Group], layout: TableSpec) -> Grid:
    layout.check(list(dict.fromkeys(["order_seed", *(key for group in groups for key in group.facts)])))
    if "order_seed" in (*layout.rows, *layout.columns):
        groups = pool((run for group in groups for run in group.runs), orders_apart=True)
    if not layout.rows and not layout.columns:
        listed = in_order(groups)
        shown = {"method", *(key for group in groups for key in group.differences)}
        return Grid([group.label for group in listed], [""], {(row, 0): g for row, g in enumerate(listed)}, shown)

    # The method is always named, and with it whatever makes one of its variants another method.
    chosen = (*layout.rows, *layout.columns)

    def place(group: Group, keys: Sequence[str]) -> Heading:
        variant = [key for key in group.variant if "method" in keys and key not in chosen]
        return tuple((key, group.facts[key]) for key in (*keys, *variant) if group.has(key))

    places = {group: place(group, layout.columns) for group in groups}
    # A group that lacks a column's setting, as SGD lacks a buffer, stands in every such column.
    distinct = set(places.values())
    columns = sorted((own for own in distinct if not any(set(own) < set(other) for other in distinct)), key=_order)
    spots = {group: [n for n, column in enumerate(columns) if set(places[group]) <= set(column)] for group in groups}

    keys = layout.rows if "method" in chosen else (*layout.rows, "method")
    row_of = _split({group: place(group, keys) for group in groups}, spots)
    rows = {row: number for number, row in enumerate(sorted(set(row_of.values()), key=_order))}
    cells = {(rows[row_of[group]], column): group for group in groups for column in spots[group]}
    lacking = f"No {', '.join(layout.rows)}".replace("buffer_size", "buffer") if layout.rows else "All"
    return Grid(
        [_name(row, groups) or lacking for row in rows],
        [_name(column, groups) for column in columns],
        dict(sorted(cells.items())),
        {key for place in (*rows, *columns) for key, _ in place},
    )


def _split(rows: dict[Group, Heading], spots: dict[Group, list[int]]) -> dict[Group, Heading]:
    """Groups are never merged. Where two would share a cell, their row is split by what they differ in."""
    cells: dict[tuple[Heading, int], list[Group]] = {}
    for group, columns in spots.items():
        for column in columns:
            cells.setdefault((rows[group], column), []).append(group)
    further: dict[Heading, set[str]] = {}
    for (row, _), rivals in cells.items():
        named = {key for group in rivals for key in group.differences}
        differing = (key for key in named if len({as_text(group.facts.get(key)) for group in rivals}) > 1)
        further.setdefault(row, set()).update(differing)
    return {
        group: (*row, *((key, group.facts.get(key)) for key in sorted(further[row]))) for group, row in rows.items()
    }


def _order(place: Heading) -> list[tuple[str, float, str]]:
    def rank(key: str, value: Any) -> tuple[str, float, str]:
        if key == "method":
            names = [name for name, method in METHODS.items() if not method.pools_tasks]
            return "", names.index(value) if value in names else len(names) + (value in METHODS), value
        return (key, value, "") if isinstance(value, int | float) else (key, -1, as_text(value))

    return [rank(key, value) for key, value in place]


def _name(place: Heading, groups: Sequence[Group]) -> str:
    def word(key: str, value: Any) -> str:
        match key:
            case "dataset":
                return dataset_title(value, {group.facts["dataset"] for group in groups})
            case "scenario":
                return TITLES[value]
            case "buffer_size":
                return f"Buffer {value}"
        return f"{key}={as_text(value)}"

    title = next((group.title for group in groups if ("method", group.method) in place), "")
    others = ", ".join(word(key, value) for key, value in place if key != "method")
    return f"{title} ({others})" if title and others else title or others

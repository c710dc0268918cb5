"""Which pooled runs go into which row and column of a table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ccl.analysis.summary import METRICS
from ccl.data import catalog
from ccl.data.scenario import TITLES
from ccl.errors import UserError, unknown
from ccl.methods import METHODS
from ccl.research.compare import Group, pool
from ccl.settings.config import as_text

Place = tuple[tuple[str, Any], ...]  # the settings that make a row or a column, with their values


@dataclass(frozen=True)
class Layout:
    """With no rows and no columns, each group gets a row that names all that sets it apart."""

    rows: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ()
    asked: tuple[str, ...] = ()  # further settings that are known to differ on purpose, as those of a plan do

    def changed(self, **typed: str | None) -> "Layout":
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


PLAIN = Layout()


@dataclass(frozen=True)
class Grid:
    rows: list[str]
    columns: list[str]
    cells: dict[tuple[int, int], Group]
    shown: set[str]  # the settings that the rows' and columns' names give away

    @property
    def groups(self) -> list[Group]:
        return list(dict.fromkeys(self.cells.values()))


def in_order(groups: Sequence[Group]) -> list[Group]:
    """The same however the runs were listed: the methods' own order, with JOINT last, and then by value."""
    return sorted(groups, key=lambda group: _order((("method", group.method), *group.differences.items())))


def arrange(groups: Sequence[Group], layout: Layout) -> Grid:
    layout.check(list(dict.fromkeys(["order_seed", *(key for group in groups for key in group.facts)])))
    if "order_seed" in (*layout.rows, *layout.columns):
        groups = pool((run for group in groups for run in group.runs), orders_apart=True)
    if not layout.rows and not layout.columns:
        listed = in_order(groups)
        shown = {"method", *(key for group in groups for key in group.differences)}
        return Grid([group.label for group in listed], [""], {(row, 0): g for row, g in enumerate(listed)}, shown)

    places = {group: _place(group, layout.columns) for group in groups}
    fullest = max(map(len, places.values()))
    columns = sorted({place for place in places.values() if len(place) == fullest}, key=_order)
    # A group that lacks a column's setting, as SGD lacks a buffer, stands in every such column.
    spots = {g: [column for column in columns if set(place) <= set(column)] for g, place in places.items()}
    for group in (group for group in groups if not spots[group]):
        spots[group] = [places[group]]
        columns += [] if places[group] in columns else [places[group]]

    keys = [key for key in layout.rows or ["method"] if key not in layout.columns]
    row_of = _rows(spots, keys)
    rows = {row: number for number, row in enumerate(sorted(set(row_of.values()), key=_order))}
    cells = {(rows[row_of[group]], columns.index(column)): group for group in groups for column in spots[group]}
    titles = {group.method: group.title for group in groups}
    return Grid(
        [_name(row, titles) or "All" for row in rows],
        [_name(column, titles) for column in columns],
        dict(sorted(cells.items())),
        {key for place in (*rows, *columns) for key, _ in place},
    )


def _rows(spots: dict[Group, list[Place]], keys: Sequence[str]) -> dict[Group, Place]:
    """Groups are never merged. Where two would share a cell, their row is split by what they differ in."""
    cells: dict[tuple[Place, Place], list[Group]] = {}
    for group, columns in spots.items():
        for column in columns:
            cells.setdefault((_place(group, keys), column), []).append(group)
    further: dict[Place, set[str]] = {}
    for (row, _), rivals in cells.items():
        further.setdefault(row, set()).update(_telling_apart(rivals))
    return {group: _place(group, [*keys, *sorted(further[_place(group, keys)])]) for group in spots}


def _telling_apart(rivals: Sequence[Group]) -> set[str]:
    if len(rivals) == 1:
        return set()
    named = {"method", *(key for group in rivals for key in group.differences)}
    return {key for key in named if len({as_text(group.facts.get(key)) for group in rivals}) > 1}


def _place(group: Group, keys: Sequence[str]) -> Place:
    return tuple((key, group.facts[key]) for key in dict.fromkeys(keys) if group.has(key))


def _order(place: Place) -> list[tuple[str, float, str]]:
    def rank(key: str, value: Any) -> tuple[str, float, str]:
        if key == "method":
            names = [name for name, method in METHODS.items() if not method.pools_tasks]
            return "", names.index(value) if value in names else len(names) + (value in METHODS), value
        return (key, value, "") if isinstance(value, int | float) else (key, -1, as_text(value))

    return [rank(key, value) for key, value in place]


def _name(place: Place, titles: dict[str, str]) -> str:
    def word(key: str, value: Any) -> str:
        match key:
            case "dataset":
                return catalog.title(value)
            case "scenario":
                return TITLES[value]
            case "buffer_size":
                return f"Buffer {value}"
        return f"{key}={as_text(value)}"

    method = dict(place).get("method")
    others = ", ".join(word(key, value) for key, value in place if key != "method")
    if method and others:
        return f"{titles[method]} ({others})"
    return titles[method] if method else others

"""The table that goes into a paper."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from ccl.analysis import ranking
from ccl.analysis.summary import METRICS
from ccl.analysis.tables import Cell, Mark, Table, beyond_pdflatex
from ccl.export import caption
from ccl.research import fairness
from ccl.research.compare import Group, headline_of
from ccl.research.layout import PLAIN, Grid, TableSpec, arrange

USUAL_METRICS = ("average_accuracy", "task_il_accuracy", "anytime_accuracy", "plasticity", "stability", "forgetting")

Column = tuple[int, str]  # a column of the grid, and a metric


def table(groups: Sequence[Group], layout: TableSpec = PLAIN) -> Table:
    grid, metrics = arrange(groups, layout), layout.metrics or usual_metrics(groups, layout)
    columns = [(column, metric) for column in range(len(grid.columns)) for metric in metrics]
    titles, names = [METRICS[metric].title for _, metric in columns], [grid.columns[column] for column, _ in columns]
    spans, headers = (titles, names) if len(metrics) == 1 and any(names) else (names, titles)

    most = max(len(group.runs) for group in grid.groups)
    is_mixed = len({group.is_pretrained for group in grid.groups}) > 1
    rows: list[list[Cell]] = [
        [name, *(_cell(grid.cells.get((row, column)), metric, most, is_mixed) for column, metric in columns)]
        for row, name in enumerate(grid.rows)
    ]
    across = "method" in layout.columns
    marks = _marks(grid, columns, across)
    made = Table(
        ["Method" if "method" in grid.shown and not across else "", *headers],
        rows,
        caption.write(grid, metrics, set(marks.values()), "row" if across else "column"),
        ["", *spans] if any(spans) else [],
        marks,
    )
    warnings = fairness.warnings(grid.groups, layout)
    if letters := beyond_pdflatex(made.latex()):
        warnings.append(f"pdfLaTeX cannot set '{letters}'. Use XeLaTeX or LuaLaTeX with a font that has them.")
    return replace(made, warnings=warnings)


def usual_metrics(groups: Sequence[Group], layout: TableSpec) -> tuple[str, ...]:
    """One for each column. Without columns, the usual ones that any group has."""
    wanted = [headline_of(groups), *(() if layout.columns else USUAL_METRICS)]
    return tuple(key for key in dict.fromkeys(wanted) if any(group.spread(key).n for group in groups))


def _cell(group: Group | None, metric: str, most: int, is_mixed: bool) -> str | None:
    if not group or not (spread := group.spread(metric)).n:
        return None
    figures = spread.show(METRICS[metric].pattern.replace("%", "").replace("+", ""))
    figures += "†" if is_mixed and group.is_pretrained else ""
    return figures if spread.n == most else f"{figures} (n={spread.n})"


def _marks(grid: Grid, columns: Sequence[Column], across: bool) -> dict[tuple[int, int], Mark]:
    """JOINT is a bound and no rival, so it takes no part."""
    contests: dict[Hashable, dict[tuple[int, int], ranking.Scores]] = {}
    for place, (column, metric) in enumerate(columns, 1):
        sign = METRICS[metric].better
        for row in range(len(grid.rows)):
            group = grid.cells.get((row, column))
            if sign and group and not group.is_bound and (scores := group.scores(metric)):
                contest = metric, row if across else column, group.problem
                contests.setdefault(contest, {})[row, place] = {key: sign * value for key, value in scores.items()}
    return {
        cell: mark
        for contest in contests.values()
        if len(contest) > 1
        for cell, mark in zip(contest, ranking.marks(list(contest.values())), strict=True)
        if mark
    }

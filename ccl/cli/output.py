"""Results go to standard output; progress and remarks go to standard error."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

STYLES = {"best": "bold", "close": "underline"}
CELL, LEAST_LABEL = 6, 20  # letters of a matrix's cell, and those kept for the name of its row

# Without markup, so that brackets in a user's names stay text.
results = Console(markup=False, highlight=False, emoji=False)
remarks = Console(markup=False, highlight=False, emoji=False, stderr=True)


def notify(message: str) -> None:
    remarks.print(message, soft_wrap=True)


def say(message: str) -> None:
    results.print(message, soft_wrap=True)


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=1, allow_nan=False))


def print_table(
    headers: Sequence[str],
    rows: Iterable[Sequence[str]],
    title: str | None = None,
    marks: Mapping[tuple[int, int], str] | None = None,
) -> None:
    """A table with `marks` is one of results, whose names give way before its figures do."""
    table, styles = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD), marks or {}
    for place, header in enumerate(headers):
        table.add_column(header, overflow="fold", no_wrap=place == 0 and marks is None)
    for row, cells in enumerate(rows):
        table.add_row(*(Text(cell, STYLES.get(styles.get((row, place), ""), "")) for place, cell in enumerate(cells)))
    results.print(table)


def print_matrix(names: Sequence[str], matrix: Sequence[Sequence[float | None]]) -> None:
    """In as many blocks of columns as the terminal's width asks for. Names are cut, and figures never."""
    labels = [f"{task:>{len(str(len(names)))}} {' '.join(name.split())}" for task, name in enumerate(names, 1)]
    across = min(max((results.width - LEAST_LABEL) // CELL, 1), len(names))
    room = min(max(map(cell_len, ["After task", *labels])), max(results.width - across * CELL, 4))

    def line(label: str, cells: Iterable[str]) -> None:
        text = Text(label)
        text.truncate(room, overflow="ellipsis", pad=True)
        say((text.plain + "".join(cell.rjust(CELL) for cell in cells)).rstrip())

    for first in range(0, len(names), across):
        say("")
        line("After task", (str(task + 1) for task in range(len(names))[first : first + across]))
        for label, row in zip(labels[first:], matrix[first:], strict=True):
            line(label, (number(cell, "") for cell in row[first : first + across]))


def duration(seconds: float) -> str:
    return str(timedelta(seconds=math.ceil(seconds)))


def number(value: float | None, missing: str = "n/a") -> str:
    return missing if value is None else f"{value:.1f}"


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float, float], None]]:
    """Yields a function that takes the work done and the work in all."""
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    with Progress(*columns, console=remarks, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)

"""Results go to standard output; progress and remarks go to standard error."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Table

# Without markup, so that brackets in a user's names stay text.
results = Console(markup=False, highlight=False, emoji=False)
remarks = Console(markup=False, highlight=False, emoji=False, stderr=True)


def notify(message: str) -> None:
    remarks.print(message, soft_wrap=True)


def say(message: str) -> None:
    results.print(message, soft_wrap=True)


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=1, allow_nan=False))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]], title: str | None = None) -> None:
    table = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD)
    for place, header in enumerate(headers):
        table.add_column(header, overflow="fold", no_wrap=place == 0)
    for row in rows:
        table.add_row(*row)
    results.print(table)


def number(value: float | None, missing: str = "n/a") -> str:
    return missing if value is None else f"{value:.1f}"


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float, float], None]]:
    """Yields a function that takes the work done and the work in all."""
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    with Progress(*columns, console=remarks, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)

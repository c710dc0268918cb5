"""`ccl predict`."""

import itertools
import json
import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ccl.cli.options import AsJson, Plugins, RunId
from ccl.cli.output import notify
from ccl.errors import UserError

if TYPE_CHECKING:
    from ccl.store.labeller import Answer

COLUMNS = ("path", "label", "probability")


def predict(
    run: RunId,
    paths: Annotated[list[str], Argument(metavar="PATH...", help="Pictures, or folders or archives of them.")],
    task: Annotated[int | None, Option(metavar="N", help="For a Task-IL run: the pictures' task, from 1.")] = None,
    network: Annotated[str | None, Option(help="One of the run's networks. By default, the one that predicts.")] = None,
    plugins: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """Label pictures with a finished run, and print CSV: path, label, probability."""
    from ccl import store
    from ccl.analysis.tables import csv_line
    from ccl.store.labeller import Labeller

    rows = _labelled(Labeller.of(store.open_run(run)).answers(paths, network, task))
    if (first := next(rows, None)) is None:
        raise UserError("No picture could be labelled.")
    # Each row is printed as it comes, so that none is kept.
    if as_json:
        for number, row in enumerate(itertools.chain([first], rows)):
            sys.stdout.write(f"{',' if number else '['}\n {json.dumps(dict(zip(COLUMNS, row, strict=True)))}")
        print("\n]")
    else:
        for cells in itertools.chain([COLUMNS, first], rows):
            print(csv_line(cells))


def _labelled(answers: Iterable["Answer"]) -> Iterator[tuple[str | float | None, ...]]:
    for answer in answers:
        if answer.problem:
            notify(f"Warning: {answer.path} has no label. {answer.problem}")
        else:
            yield answer.path, answer.label, answer.probability

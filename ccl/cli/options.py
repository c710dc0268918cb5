"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

AsJson = Annotated[bool, Option("--json", help="Print one JSON document.")]
RunId = Annotated[str, Argument(metavar="RUN", help="A run's id, or the start of it.")]

Dataset = Annotated[str, Option(help="A name from `ccl data list`, or a folder, .zip or .npz.")]
Moved = Annotated[str | None, Option(metavar="PATH", help="Where the run's own images are now, if they have moved.")]
TensorBoard = Annotated[Path | None, Option(metavar="FOLDER", help="Also write the curves for TensorBoard.")]


def _load_plugins(paths: list[Path] | None) -> None:
    for path in paths or []:
        from ccl.methods import plugins

        plugins.load(path)


Plugins = Annotated[
    list[Path] | None,
    Option("--plugin", metavar="FILE", callback=_load_plugins, help="A Python file of methods or shape filters."),
]

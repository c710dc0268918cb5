"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ccl.errors import UserError

AsJson = Annotated[bool, Option("--json", help="Print one JSON document.")]
RunId = Annotated[str, Argument(metavar="RUN", help="A run's id, or the start of it.")]

Dataset = Annotated[str, Option(help="A name from `ccl data list`, or a folder, .zip or .npz.")]
BufferSize = Annotated[int | None, Option(help="Past images that a method may keep.")]
Scenario = Annotated[str | None, Option(help="class, task, domain, blurry, gcil-uniform or gcil-longtail.")]
Tasks = Annotated[str | None, Option(help="How many tasks, or their classes: 5, or 4,2,2,2, or B50-Inc10.")]
Preset = Annotated[str, Option(help="lecture (seconds), seminar (minutes) or paper (the published protocol).")]
Backbone = Annotated[str | None, Option(help="mlp, cnn, resnet18[-narrow], one of `ccl backbones list`, or timm:NAME.")]
Epochs = Annotated[int | None, Option(help="Passes over each task's images.")]
TrainPerClass = Annotated[int | None, Option(help="At most this many training images of a class.")]
Device = Annotated[str | None, Option(help="auto (CUDA, then MPS, then the CPU), cpu, cuda or mps.")]
Threads = Annotated[int | None, Option(help="CPU threads of a run.")]
Moved = Annotated[str | None, Option(metavar="PATH", help="Where the run's own images are now, if they have moved.")]
TensorBoard = Annotated[Path | None, Option(metavar="FOLDER", help="Also write the curves for TensorBoard.")]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any other setting; `ccl methods NAME` lists them.")
]


def _load_plugins(paths: list[Path] | None) -> None:
    for path in paths or []:
        from ccl.methods import plugins

        plugins.load(path)


Plugins = Annotated[
    list[Path] | None,
    Option("--plugin", metavar="FILE", callback=_load_plugins, help="A Python file with a method of your own."),
]


def settings_given(assignments: list[str] | None, **options: Any) -> dict[str, Any]:
    """The options that were given, and then what --set says."""
    return {key: value for key, value in options.items() if value is not None} | parse_assignments(assignments)


def parse_assignments(assignments: list[str] | None) -> dict[str, Any]:
    from ccl.settings.config import from_text

    settings = {}
    for assignment in assignments or []:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise UserError(f"--set needs KEY=VALUE, but got '{assignment}'. For example: --set lr=0.1")
        settings[key.strip().replace("-", "_")] = from_text(value)
    return settings

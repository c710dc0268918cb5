"""The options that describe a run, which `train`, `tune` and `study` all take."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

from typer import Option

from ccl.errors import UserError

Given = dict[str, Any]

BufferSize = Annotated[int | None, Option(help="Past images that a method may keep.")]
Scenario = Annotated[str | None, Option(help="class, task, domain, blurry, gcil-uniform or gcil-longtail.")]
Tasks = Annotated[str | None, Option(help="How many tasks, or their classes: 5, or 4,2,2,2, or B50-Inc10.")]
Preset = Annotated[str, Option(help="lecture (seconds), seminar (minutes) or paper (the published protocol).")]
Backbone = Annotated[str | None, Option(help="mlp, cnn[-wide], resnet18[-narrow], or see `ccl backbones list`.")]
Epochs = Annotated[int | None, Option(help="Passes over each task's images.")]
TrainPerClass = Annotated[int | None, Option(help="At most this many training images of a class.")]
Device = Annotated[str | None, Option(help="auto (CUDA, then MPS, then the CPU), cpu, cuda or mps.")]
Threads = Annotated[int | None, Option(help="CPU threads of a run.")]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any other setting; `ccl methods NAME` lists them.")
]


def _options(
    *,
    buffer_size: BufferSize = None,
    scenario: Scenario = None,
    tasks: Tasks = None,
    preset: Preset = "lecture",
    backbone: Backbone = None,
    epochs: Epochs = None,
    train_per_class: TrainPerClass = None,
    device: Device = None,
    threads: Threads = None,
    assignments: Assignments = None,
) -> None:
    """Only its signature is used."""


def takes_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Offer these options in place of the command's keyword `settings`, which then gets those that were given."""
    shared = signature(_options).parameters

    @wraps(command)
    def with_options(**options: Any) -> None:
        given = {name: value for name in shared if (value := options.pop(name)) is not None}
        assigned = parse_assignments(given.pop("assignments", None))
        command(settings=given | assigned, **options)

    offered: list[Parameter] = []
    for name, parameter in signature(command).parameters.items():
        offered += shared.values() if name == "settings" else [parameter]
    with_options.__signature__ = Signature(offered)  # type: ignore[attr-defined]  # Typer reads the options from it
    return with_options


def parse_assignments(assignments: list[str] | None) -> dict[str, Any]:
    from ccl.settings.fields import from_text

    settings = {}
    for assignment in assignments or []:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise UserError(f"--set needs KEY=VALUE, but got '{assignment}'. For example: --set lr=0.1")
        settings[key.strip().replace("-", "_")] = from_text(value)
    return settings

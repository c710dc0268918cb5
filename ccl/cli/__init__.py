"""The `ccl` command. Commands import the engine when they run, so that `--help` answers at once."""

import io
import signal
import sys

import typer

from ccl.cli import backbones, data, doctor, inspect, methods, predict, research, results, serve, shape, train, tune
from ccl.cli.output import notify
from ccl.errors import UserError
from ccl.paths import clear_drafts

cli = typer.Typer(
    help="CCL Lab: watch networks forget and remember.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    serve.app,
    serve.site,
    doctor.doctor,
    train.train,
    train.resume,
    train.learn,
    predict.predict,
    inspect.show,
    inspect.runs,
    methods.methods,
    inspect.robustness,
    shape.shape_bias,
    shape.reliance,
    tune.tune,
    research.study,
    research.sweep,
    research.reproduce,
    results.report,
    results.export,
):
    cli.command()(command)
cli.command("import")(results.import_)
cli.add_typer(serve.course_commands, name="course")
cli.add_typer(data.commands, name="data")
cli.add_typer(backbones.commands, name="backbones")


def _stop(*_: object) -> None:
    """As on Ctrl-C, with the state saved. `timeout` sends its signal twice, and the second must not cut that short."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise KeyboardInterrupt


def main() -> None:
    signal.signal(signal.SIGTERM, _stop)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows gives a redirected stream a code page that has no Ω
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    try:
        clear_drafts()
        cli(prog_name="ccl")
    except UserError as error:
        notify(f"Error: {error}")
        sys.exit(2)
    except OSError as error:
        notify(f"Error: {error}. Check the path, its permissions and the free space; CCL_HOME moves the store.")
        sys.exit(2)

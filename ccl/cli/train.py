"""`ccl train` and `ccl resume`."""

import time
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from ccl.cli import options as shared
from ccl.cli.backbones import download
from ccl.cli.data import mention_data
from ccl.cli.inspect import print_run
from ccl.cli.options import AsJson, Plugins, RunId
from ccl.cli.output import notify, progress_bar, say
from ccl.cli.settings import Given, parse_assignments, takes_settings
from ccl.errors import UserError

if TYPE_CHECKING:
    from ccl.store.run import Run

INTERRUPTED = 130


@takes_settings
def train(
    dataset: shared.Dataset = "fashion",
    method: Annotated[str, Option(help="A name from `ccl methods`.")] = "ccl",
    seed: Annotated[int | None, Option(help="Decides every chance in the run. By default 0.")] = None,
    *,
    settings: Given,
    plugins: Plugins = None,
    tensorboard: shared.TensorBoard = None,
    again: Annotated[bool, Option("--again", help="Train anew, even if this very run exists.")] = False,
    as_json: AsJson = False,
) -> None:
    """Train one method on one dataset. Whatever is left open comes from the preset."""
    from ccl.settings.config import RunConfig
    from ccl.settings.experiment import Experiment
    from ccl.settings.published import stand_ins
    from ccl.store.create import find_or_create

    config = RunConfig(**{"dataset": dataset, "method": method, "seed": seed} | settings)
    mention_data([config])
    for note in stand_ins(config):
        notify(f"Note: {note}")
    if config.transfer:
        download(config.transfer.weights)
        notify(f"Note: {config.transfer.note}")
    run, is_new = find_or_create(Experiment(config), again)
    if not is_new:
        notify(f"Run {run.id} has these very settings ({run.status}), so it is used. --again trains anew.")
    _finish(run, tensorboard, as_json)


def resume(
    run: RunId,
    dataset: shared.Moved = None,
    plugins: Plugins = None,
    tensorboard: shared.TensorBoard = None,
    as_json: AsJson = False,
) -> None:
    """Train a stopped or interrupted run on, to the result of an unbroken one."""
    from ccl.api import reopen

    _finish(reopen(run, dataset), tensorboard, as_json)


def learn(
    run: RunId,
    path: Annotated[str, Argument(help="The new images: a folder for each class, an archive or an .npz.")],
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="How the images are read, epochs, or the device.")
    ] = None,
    plugins: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """Go on from a finished run with new images, as one more task. The old images are not needed."""
    from ccl import store
    from ccl.store.create import continuation, find_or_create

    experiment = continuation(store.open_run(run), path, **parse_assignments(assignments))
    for note in experiment.notes():
        notify(note)
    child, is_new = find_or_create(experiment)
    if not is_new:
        notify(f"Run {child.id} went on with these very images ({child.status}), so it is used.")
    _finish(child, None, as_json)


def _finish(run: "Run", tensorboard: Path | None, as_json: bool) -> None:
    from ccl.export.tensorboard import logging
    from ccl.jobs.queue import JobQueue
    from ccl.settings.published import beside
    from ccl.store.run import ACTIVE

    # Training in the queue's thread lets Ctrl-C stop it between two steps, with its state saved.
    try:
        with logging(run, tensorboard) if tensorboard else nullcontext() as callback:
            if not run.read_status().is_final:
                with JobQueue() as queue:
                    if (job := queue.train(run, listener=callback)) and run.config.head:
                        with progress_bar("Features") as advance:
                            while job.control.progress < 1 and not job.done.wait(0.1):
                                advance(job.control.progress, 1)
                            advance(job.control.progress, 1)
                    with progress_bar(run.id) as advance:
                        while run.status in ACTIVE:
                            advance(run.history().step, run.manifest.steps)
                            time.sleep(0.2)
                        advance(run.history().step, run.manifest.steps)
    except KeyboardInterrupt:
        notify(f"Stopped. To go on: ccl resume {run.id}")
        raise typer.Exit(INTERRUPTED) from None
    print_run(run, as_json)
    for figure in [] if as_json else beside(run.config):
        say(figure.sentence())
    if run.status != "finished":
        raise UserError(run.read_status().error or f"The run was {run.status}. To go on: ccl resume {run.id}")

"""`ccl study`, `sweep`, `report`, `export` and `import`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from ccl.cli import options as shared
from ccl.cli.options import AsJson, Plugins, RunId, settings_given
from ccl.cli.output import notify, number, print_json, print_table, say
from ccl.cli.train import INTERRUPTED
from ccl.errors import UserError
from ccl.paths import atomic_write

if TYPE_CHECKING:
    from ccl.analysis.tables import Table
    from ccl.jobs.queue import JobQueue
    from ccl.research.study import Study
    from ccl.settings.config import RunConfig
    from ccl.store.run import Run

SOME_FAILED = 1

Ray = Annotated[str | None, Option(metavar="local|ADDRESS", help="Train on a Ray cluster: a new one here, or yours.")]
Workers = Annotated[int | None, Option(min=1, max=256, help="Runs at a time on this machine. By default one a core.")]
GpuShare = Annotated[float, Option(min=0.01, max=1, help="The part of a GPU that a run takes.")]


def study(
    dataset: shared.Dataset,
    seeds: Annotated[int, Option(help="Paired seeds. Each takes six runs.")] = 5,
    seed: Annotated[int | None, Option(help="The first seed. By default 0.")] = None,
    buffer_size: shared.BufferSize = None,
    scenario: shared.Scenario = None,
    tasks: shared.Tasks = None,
    preset: shared.Preset = "lecture",
    backbone: shared.Backbone = None,
    epochs: shared.Epochs = None,
    train_per_class: shared.TrainPerClass = None,
    device: shared.Device = None,
    threads: shared.Threads = None,
    assignments: shared.Assignments = None,
    out: Annotated[Path | None, Option(metavar="FOLDER", help="Also write the report, without networks.")] = None,
    ray: Ray = None,
    workers: Workers = None,
    gpu_share: GpuShare = 0.5,
    as_json: AsJson = False,
) -> None:
    """Test whether shape helps on a dataset: CCL against its ablations and an RGB control, on paired seeds."""
    from ccl.research.study import by_seed, conclude, plan
    from ccl.research.sweep import train_all

    data = {"dataset": dataset, "scenario": scenario, "tasks": tasks, "train_per_class": train_per_class}
    learner = {"buffer_size": buffer_size, "preset": preset, "backbone": backbone, "epochs": epochs}
    arms = plan(settings_given(assignments, **data, **learner, seed=seed, device=device, threads=threads), seeds)
    configs = by_seed(arms)
    _mention_data(configs)
    if out:
        out.expanduser().mkdir(parents=True, exist_ok=True)  # a bad path should fail before the training
    notify(f"The study has {len(configs)} runs. Those already finished are kept.")
    with _queue(ray, workers, gpu_share) as queue:
        runs = train_all(configs, queue, _announce)
    result = conclude({name: runs[place :: len(arms)] for place, name in enumerate(arms)})
    if out:
        _write_report(runs, result, out, networks=False)
    if as_json:
        return print_json(result.as_json())
    _print(result.table())
    say("\n\n".join([result.sentence(), *result.caveats()]))


def sweep(
    plan: Annotated[Path, Argument(metavar="PLAN.toml", help="The options of `ccl train`, each a value or a list.")],
    plugins: Plugins = None,
    ray: Ray = None,
    workers: Workers = None,
    gpu_share: GpuShare = 0.5,
    as_json: AsJson = False,
) -> None:
    """Train every combination in a plan, up to 1,000 runs. Finished runs are kept, and broken ones go on."""
    from ccl.export.report import summary
    from ccl.research import plans
    from ccl.research.compare import pool
    from ccl.research.sweep import sweep as carry_out

    planned = plans.read(plan.expanduser())
    _mention_data(planned.configs)
    then = ", on validation data; the winners are then run on test data" if planned.select else ""
    notify(f"Runs in the plan: {len(planned.configs)}{then}. Those already finished are kept.")
    with _queue(ray, workers, gpu_share) as queue:
        outcome = carry_out(planned, queue, _announce)
    if as_json:
        print_json([run.as_json() for run in (*outcome.runs, *outcome.trials)])
    else:
        for groups in filter(None, (pool(outcome.trials), pool(outcome.runs))):
            _print(table := summary(groups))
            say(table.caption)
    if not outcome.complete:
        failed = sum(run.status != "finished" for run in (*outcome.runs, *outcome.trials))
        notify(f"Runs that did not finish: {failed}. The same command tries again those that did not diverge.")
        raise typer.Exit(SOME_FAILED)


def report(
    runs: Annotated[list[str], Argument(metavar="RUN...", help="Runs' ids, or the start of each.")],
    out: Annotated[Path, Option(metavar="FOLDER", help="Where to write. Files of the same names are replaced.")],
    networks: Annotated[bool, Option(help="Also export each run's predicting network.")] = True,
    plugins: Plugins = None,
) -> None:
    """Write CSV, a LaTeX table, SVG figures, an HTML report, the trained networks and the commands to repeat them."""
    from ccl import store

    _write_report([store.open_run(name) for name in runs], None, out, networks)


def export(
    run: RunId, file: Annotated[Path, Argument(help="The file to write, such as best.cclrun.")], plugins: Plugins = None
) -> None:
    """Pack a finished run into one file, for `ccl import` elsewhere. It holds the images in the run's buffer."""
    from ccl import store
    from ccl.export.archive import export_run

    content = export_run(store.open_run(run))
    file.expanduser().write_bytes(content)
    say(f"Wrote {file} ({len(content) / 1e6:.1f} MB).")


def import_(
    file: Annotated[Path, Argument(help="A file from `ccl export`.")],
    dataset: Annotated[str | None, Option(help="For a run on own images: where this machine has them.")] = None,
    plugins: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """Add an exported run to the store. It is marked as imported, and never stands in for training here."""
    from ccl.export.archive import import_run

    with file.expanduser().open("rb") as content:
        run = import_run(content, dataset)
    if as_json:
        return print_json(run.as_json())
    say(f"Imported as {run.id}.")


@contextmanager
def _queue(ray: str | None, workers: int | None, gpu_share: float) -> Iterator["JobQueue"]:
    from ccl.jobs.cluster import Cluster, connected
    from ccl.jobs.processes import Processes
    from ccl.jobs.queue import JobQueue

    if workers and ray not in (None, "local"):
        raise UserError("--workers applies to this machine. A Ray cluster takes as many runs as fit; leave it out.")
    try:
        backend = Cluster(gpu_share) if ray else Processes(gpu_share)
        with connected(ray, workers) if ray else nullcontext(), JobQueue(backend, workers) as queue:
            yield queue
    except KeyboardInterrupt:
        notify("Stopped. The same command goes on from here.")
        raise typer.Exit(INTERRUPTED) from None


def _mention_data(configs: Sequence["RunConfig"]) -> None:
    from ccl.data import catalog

    for path, reading in dict.fromkeys((c.dataset, c.reading) for c in configs if c.dataset not in catalog.SOURCES):
        found = catalog.imported(path, reading)
        if found.skipped:
            notify(f"Files skipped in {path}: {len(found.skipped)}. `ccl data check` names them.")
        for warning in found.warnings:
            notify(f"Warning: {warning}")


def _announce(run: "Run", done: int, total: int) -> None:
    standing = run.standing()
    detail = f"{number(standing.average_accuracy)}%" if standing.status == "finished" else standing.error
    notify(f"[{done}/{total}] {run.id} {standing.status}{f': {detail}' if detail else ''}")


def _print(table: "Table") -> None:
    print_table(table.headers, table.texts())


def _write_report(runs: Sequence["Run"], study: "Study | None", folder: Path, networks: bool) -> None:
    from ccl.export.report import files

    for name, content in files(runs, study, networks, notify):
        path = folder.expanduser() / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            file.write(content)
    notify(f"Wrote the report. Open {folder / 'report.html'}.")

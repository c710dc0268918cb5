"""`ccl study`, `ccl sweep` and `ccl reproduce`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from ccl.cli import options as shared
from ccl.cli.backbones import download
from ccl.cli.data import mention_data
from ccl.cli.options import AsJson, Plugins
from ccl.cli.output import duration, notify, number, print_json, print_table, say
from ccl.cli.results import Columns, Metrics, Rows, export_all, write_report
from ccl.cli.settings import Assignments, Given, parse_assignments, takes_settings
from ccl.cli.train import INTERRUPTED
from ccl.errors import UserError
from ccl.paths import expanded

if TYPE_CHECKING:
    from ccl.analysis.tables import Table
    from ccl.jobs.queue import JobQueue
    from ccl.research.layout import TableSpec
    from ccl.research.plans import Plan
    from ccl.research.reproduce import Cell
    from ccl.research.sweep import SweepResult
    from ccl.settings.config import RunConfig
    from ccl.store.run import Run

SOME_FAILED = 1
BENCHMARKS = (
    "seq-mnist, permuted-mnist, rotated-mnist, seq-cifar10, seq-cifar100, seq-cifar100-10, seq-cifar100-20, "
    "gcil-uniform, gcil-longtail or dn4il."
)

Ray = Annotated[str | None, Option(metavar="local|ADDRESS", help="Train on a Ray cluster: a new one here, or yours.")]
Workers = Annotated[int | None, Option(min=1, max=256, help="Runs at a time on this machine. By default one a core.")]
GpuShare = Annotated[float, Option(min=0.01, max=1, help="The part of a GPU that a run takes.")]


@takes_settings
def study(
    dataset: shared.Dataset,
    seeds: Annotated[int, Option(help="Paired seeds. Each takes six runs.")] = 5,
    seed: Annotated[int | None, Option(help="The first seed. By default 0.")] = None,
    *,
    settings: Given,
    out: Annotated[Path | None, Option(metavar="FOLDER", help="Also write the report, without networks.")] = None,
    plugins: Plugins = None,
    ray: Ray = None,
    workers: Workers = None,
    gpu_share: GpuShare = 0.5,
    as_json: AsJson = False,
) -> None:
    """Test whether shape helps on a dataset: CCL against its ablations and an RGB control, on paired seeds."""
    from ccl import store
    from ccl.data.uploads import LOCAL
    from ccl.research import past_studies
    from ccl.research.layout import PLAIN
    from ccl.research.study import by_arm, by_seed, conclude, plan
    from ccl.research.sweep import runs_for, train_all

    configs = by_seed(plan({"dataset": dataset, "seed": seed} | settings, seeds))
    mention_data(configs)
    if out:
        expanded(out).mkdir(parents=True, exist_ok=True)  # a bad path should fail before the training
    if transfer := configs[0].transfer:
        download(transfer.weights)
        notify(f"Backbone: {transfer.note}")
    notify(f"The study has {len(configs)} runs. Those already finished are kept.")
    with _queue(ray, workers, gpu_share) as queue:
        past_studies.gather(LOCAL, store.list_runs())  # before this study's runs can be taken for theirs
        past_studies.keep(LOCAL, by_arm(runs_for(configs)))
        runs = train_all(configs, queue, _announce)
    result = conclude(by_arm(runs))
    if out:
        write_report(runs, out, PLAIN, result)
    if as_json:
        return print_json(result.as_json())
    _print(result.table())
    say("\n\n".join([result.sentence(), *result.caveats()]))


def sweep(
    plan: Annotated[Path, Argument(metavar="PLAN.toml", help="The options of `ccl train`, each a value or a list.")],
    out: Annotated[Path | None, Option(metavar="FOLDER", help="End with the report, without networks.")] = None,
    rows: Rows = None,
    columns: Columns = None,
    metrics: Metrics = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List the runs and their time, and train nothing.")] = False,
    shard: Annotated[str | None, Option(metavar="I/N", help="Train only the I-th of N parts, counting from 1.")] = None,
    export: Annotated[Path | None, Option(metavar="FOLDER", help="Pack the finished runs, for `ccl import`.")] = None,
    tensorboard: shared.TensorBoard = None,
    plugins: Plugins = None,
    ray: Ray = None,
    workers: Workers = None,
    gpu_share: GpuShare = 0.5,
    as_json: AsJson = False,
) -> None:
    """Train every combination in a plan, up to 1,000 runs. Finished runs are kept, and broken ones go on."""
    from ccl.export import tensorboard as board
    from ccl.research import plans
    from ccl.research import sweep as sweeps

    planned = plans.read(expanded(plan))
    layout = planned.layout.changed(rows=rows, columns=columns, metrics=metrics)
    layout.check(plans.keys_of(planned.configs))
    planned = sweeps.shard(planned, shard) if shard is not None else planned
    mention_data(planned.configs)
    then = ", on validation data; the winners are then run on test data" if planned.select else ""
    part = f"part {shard} of " if shard else ""
    notify(f"Runs in {part}the plan: {len(planned.configs)}{then}. Those already finished are kept.")
    if dry_run:
        return _preview(planned, as_json)
    if tensorboard:
        board.prepare(tensorboard)
    for folder in filter(None, (out, export)):
        expanded(folder).mkdir(parents=True, exist_ok=True)  # a bad path should fail before the training

    with _queue(ray, workers, gpu_share) as queue:
        outcome = sweeps.sweep(planned, queue, _announce)
    everything = [*outcome.runs, *outcome.trials]
    if as_json:
        print_json([run.as_json() for run in everything])
    else:
        _print_outcome(outcome, layout, warn=not out)
    if tensorboard:
        board.write(everything, tensorboard)
    if export:
        export_all(everything, export)
    if out and any(run.status == "finished" for run in outcome.runs):
        write_report(outcome.runs, out, layout)
    if not outcome.complete:
        _fail(everything)


def reproduce(
    benchmark: Annotated[str, Argument(help=BENCHMARKS)],
    more_methods: Annotated[list[str] | None, Argument(hidden=True, metavar="")] = None,  # an option takes one word
    methods: Annotated[str, Option(metavar="NAME...", help="By default, all that have a published figure.")] = "",
    buffer_size: Annotated[int, Option(help="Figures are published for 200 and 500.")] = 200,
    seeds: Annotated[int, Option(min=1, max=100, help="Runs of each method.")] = 3,
    assignments: Assignments = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Give the time, and train nothing.")] = False,
    ray: Ray = None,
    workers: Workers = None,
    gpu_share: GpuShare = 0.5,
    as_json: AsJson = False,
) -> None:
    """Train a published table under its protocol, and print our figures beside it. Finished runs are kept."""
    from ccl.research import reproduce as tables
    from ccl.research.sweep import train_all
    from ccl.settings import published

    names = [*methods.replace(",", " ").split(), *(more_methods or [])]
    configs = tables.plan(benchmark, names, seeds, {"buffer_size": buffer_size} | parse_assignments(assignments))
    if departures := {words for config in configs for words in published.beside(config)[0].departures}:
        notify(f"These runs leave the published protocol in {', '.join(sorted(departures))}, so they get no verdict.")
    entries = _time_left(configs)
    total, finished = sum(entry["seconds"] for entry in entries), sum(e["status"] == "finished" for e in entries)
    notify(
        f"Runs: {len(configs)}, of which {finished} are finished. The rest take about {duration(total)}, one at a time."
    )
    if dry_run:
        return print_json(entries) if as_json else None

    with _queue(ray, workers, gpu_share) as queue:
        runs = train_all(configs, queue, _announce)
    cells = tables.cells(runs)
    if as_json:
        print_json(tables.CELLS.dump_python(cells, mode="json"))
    elif cells:
        _print_cells(cells)
    if any(run.status != "finished" for run in runs):
        _fail(runs)


def _print_cells(cells: Sequence["Cell"]) -> None:
    from ccl.research.reproduce import AGREEMENT

    def row(cell: "Cell") -> list[str]:
        verdict = [f"{cell.gap:+.1f}", {True: "yes", False: "no", None: "n/a"}[cell.agrees]]
        return [cell.published.method, cell.published.setting, str(cell.spread.n), *cell.figures(), *verdict]

    figures = [cell.published for cell in cells]
    headers = ["Method", "Setting", "Seeds", "Ours", "Published", "Gap", "Agrees"]
    print_table(headers, map(row, cells), f"{figures[0].benchmark}: accuracy (%), mean ± deviation")
    if judged := [cell.agrees for cell in cells if cell.agrees is not None]:
        say(f"{sum(judged)} of {len(judged)} figures agree: they are {AGREEMENT}.")
    buffer = f", for a buffer of {size}" if (size := max(figure.buffer for figure in figures)) else ""
    say(f"Published{buffer}: {'; '.join(dict.fromkeys(figure.source for figure in figures))}.")
    for method, differences in {figure.method: figure.differences for figure in figures if figure.differences}.items():
        say(f"{method} differs from the published protocol in {', '.join(differences)}.")


def _fail(runs: Iterable["Run"]) -> None:
    failed = sum(run.status != "finished" for run in runs)
    notify(f"Runs that did not finish: {failed}. The same command tries again those that did not diverge.")
    raise typer.Exit(SOME_FAILED)


def _time_left(configs: Iterable["RunConfig"]) -> list[dict[str, Any]]:
    from ccl.jobs import estimate
    from ccl.settings.experiment import Experiment
    from ccl.store.create import find

    entries: list[dict[str, Any]] = []
    for config in configs:
        run = find(Experiment(config))
        left = 1 - run.history().step / run.manifest.steps if run else 1
        seconds = left * estimate.seconds(config) if left else 0
        entries.append(
            {"config": config.model_dump(mode="json"), "status": run.status if run else "new", "seconds": seconds}
        )
    return entries


def _preview(plan: "Plan", as_json: bool) -> None:
    from ccl.research.sweep import first_round
    from ccl.settings.fields import as_text

    entries = _time_left(first_round(plan))
    if as_json:
        return print_json(entries)
    flats = [config.flat() for config in plan.configs]
    keys = ["method", *(key for key in plan.layout.asked if len({as_text(flat.get(key)) for flat in flats}) > 1)]
    rows = (
        [*(as_text(flat.get(key, "")) for key in keys), entry["status"], duration(entry["seconds"])]
        for flat, entry in zip(flats, entries, strict=True)
    )
    print_table([*keys, "Status", "Time"], rows)
    total = duration(sum(entry["seconds"] for entry in entries))
    say(f"About {total} of training on this machine, one run at a time{', before the winners' if plan.select else ''}.")
    if any(config.head for config in plan.configs):
        say("A frozen backbone's features come on top of that, once, unless they are kept already.")


def _print_outcome(outcome: "SweepResult", layout: "TableSpec", warn: bool) -> None:
    from ccl.export import paper
    from ccl.research.compare import pool

    if trials := pool(outcome.trials):
        _print(candidates := paper.table(trials))
        say(candidates.caption)
    if groups := pool(outcome.runs):
        _print(table := paper.table(groups, layout))
        say(table.caption)
        for warning in table.warnings if warn else ():
            notify(f"Warning: {warning}")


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


def _announce(run: "Run", done: int, total: int) -> None:
    from ccl.analysis.summary import headline

    ending = run.read_status()
    detail = f"{number(headline(run.metrics))}%" if ending.status == "finished" else ending.error
    notify(f"[{done}/{total}] {run.id} {ending.status}{f': {detail}' if detail else ''}")


def _print(table: "Table") -> None:
    spans = table.spans or [""] * len(table.headers)
    headers = [f"{span}\n{header}".strip() for span, header in zip(spans, table.headers, strict=True)]
    print_table(headers, table.texts(), marks=table.marks)

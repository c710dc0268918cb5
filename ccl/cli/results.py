"""`ccl report`, `export` and `import`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ccl.cli.options import AsJson, Plugins, RunId
from ccl.cli.output import notify, print_json, say
from ccl.cli.saving import replacing, save_folder
from ccl.errors import UserError
from ccl.paths import expanded

if TYPE_CHECKING:
    from ccl.research.layout import TableSpec
    from ccl.research.study import Study
    from ccl.store.run import Run

Rows = Annotated[str | None, Option(metavar="KEY,...", help="The settings that make the table's rows.")]
Columns = Annotated[str | None, Option(metavar="KEY,...", help="Those that make its columns, such as buffer_size.")]
Metrics = Annotated[str | None, Option(metavar="KEY,...", help="Its metrics, such as average_accuracy,forgetting.")]


def report(
    out: Annotated[Path, Option(metavar="FOLDER", help="Where to write. An earlier report there is replaced.")],
    runs: Annotated[list[str] | None, Argument(metavar="RUN...", help="Runs' ids, or the start of each.")] = None,
    plan: Annotated[Path | None, Option(metavar="PLAN.toml", help="Report on this plan's runs in the store.")] = None,
    rows: Rows = None,
    columns: Columns = None,
    metrics: Metrics = None,
    networks: Annotated[bool, Option(help="Also export each run's predicting network.")] = True,
    plugins: Plugins = None,
) -> None:
    """Write a LaTeX table, CSV, figures, an HTML report, the trained networks and the commands to repeat them."""
    from ccl import store
    from ccl.research import plans
    from ccl.research.layout import PLAIN
    from ccl.research.sweep import collect

    if not (runs or plan):
        raise UserError("Name the runs to report on, or give --plan. `ccl runs` lists the runs.")
    chosen, layout = [store.open_run(name) for name in runs or []], PLAIN
    if plan:
        planned = plans.read(expanded(plan))
        outcome, layout = collect(planned), planned.layout
        if not outcome.runs:
            raise UserError(
                "The store has no result of this plan. Train it with `ccl sweep`, or `ccl import` its runs."
            )
        if outcome.missing:
            notify(f"Warning: runs of the plan that are not in the store, or not finished: {outcome.missing}.")
        chosen += outcome.runs
    write_report(chosen, out, layout.changed(rows=rows, columns=columns, metrics=metrics), networks=networks)


def export(
    run: RunId, file: Annotated[Path, Argument(help="Such as best.cclrun, or model.onnx.")], plugins: Plugins = None
) -> None:
    """Pack all of a run into one file, for `ccl import`. It holds the images in the run's buffer.

    A FILE that ends in .onnx gets only the predicting network, for ONNX Runtime.
    """
    from ccl import store
    from ccl.export.archive import is_run_file, write_run

    opened = store.open_run(run)
    if file.suffix.lower() == ".onnx":
        from ccl.export.network import export_onnx, is_onnx_file

        with replacing(expanded(file), is_onnx_file) as out:
            out.write(export_onnx(opened))
    else:
        with replacing(expanded(file), is_run_file) as out:
            write_run(opened, out)
    say(f"Wrote {file} ({expanded(file).stat().st_size / 1e6:.1f} MB).")


def import_(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Files from `ccl export` or `ccl sweep --export`.")],
    dataset: Annotated[str | None, Option(help="For runs on own images: where this machine has them.")] = None,
    labels: Annotated[str | None, Option(metavar="FILE", help="Their label table, if it lies elsewhere.")] = None,
    weights: Annotated[str | None, Option(metavar="FILE", help="For runs on your own pretrained weights.")] = None,
    plugins: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """Add exported runs to the store. They are marked as imported, and never stand in for training here."""
    from ccl import store
    from ccl.export.archive import PREFIX, import_run
    from ccl.export.locations import Given, missing
    from ccl.store.reference import settle_among

    runs, tell = [], notify if as_json else say
    for file in files:
        with expanded(file).open("rb") as content:
            try:
                runs.append(import_run(content, Given(dataset, labels, weights)))
            except UserError as error:
                raise UserError(f"{file}: {error}") from None
        tell(f"Imported as {runs[-1].id}.")
    if options := dict.fromkeys(option for run in runs for option in missing(run.config)):
        notify(f"Note: Files that training used were not found. To use them, import again with {' '.join(options)}.")
    settle_among(run for run in store.list_runs() if run.id.startswith(PREFIX))
    if as_json:
        print_json([run.as_json() for run in runs] if len(runs) > 1 else runs[0].as_json())


def export_all(runs: Sequence["Run"], folder: Path) -> None:
    from ccl.export.archive import SUFFIX, is_run_file, write_run

    finished = [run for run in runs if run.status == "finished"]
    for run in finished:
        with replacing(expanded(folder) / f"{run.id}{SUFFIX}", is_run_file) as file:
            write_run(run, file)
    notify(f"Runs packed into {folder}: {len(finished)}.")


def write_report(
    runs: Sequence["Run"], folder: Path, layout: "TableSpec", study: "Study | None" = None, networks: bool = False
) -> None:
    from ccl.export.report import files

    save_folder(expanded(folder), files(runs, study, networks, notify, layout), _holds_report)
    notify(f"Wrote the report. Open {folder / 'report.html'}.")


def _holds_report(folder: Path) -> bool:
    page = folder / "report.html"
    return page.is_file() and b"<footer>Made by CCL Lab " in page.read_bytes()

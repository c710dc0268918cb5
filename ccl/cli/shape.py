"""`ccl shape-bias` and `ccl reliance`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ccl.cli.options import AsJson, Moved, Plugins
from ccl.cli.output import notify, print_json, print_table, progress_bar, say
from ccl.cli.saving import save_folder
from ccl.errors import UserError
from ccl.paths import expanded

if TYPE_CHECKING:
    from ccl.analysis.tables import Table
    from ccl.export.drawing import Drawing

Out = Annotated[Path | None, Option(metavar="FOLDER", help="Also write figures (PDF, SVG), CSV and LaTeX.")]


def shape_bias(
    models: Annotated[list[str], Argument(metavar="MODEL...", help="A run, or timm:NAME with its own head.")],
    stimuli: Annotated[
        Path | None, Option(metavar="FOLDER", help="By default, those of `ccl data fetch cue-conflict`.")
    ] = None,
    weights: Annotated[Path | None, Option(metavar="FILE", help="Your checkpoint, for the first timm:NAME.")] = None,
    classes: Annotated[Path | None, Option(metavar="FILE", help="The names of its outputs, one a line.")] = None,
    image_size: Annotated[int | None, Option(min=16, max=1024, help="Its input's side, if not the usual.")] = None,
    out: Out = None,
    plugins: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """Show models one thing's shape in another's texture, and count which they name (Geirhos et al., 2019)."""
    from ccl import store
    from ccl.cli.backbones import download
    from ccl.data import cue_conflict
    from ccl.data.own.names import some
    from ccl.data.public import stimuli as standard
    from ccl.export import shape_report
    from ccl.inspection import observers
    from ccl.inspection.shape_bias import measure, require_conflicts
    from ccl.inspection.snapshot import final_snapshot
    from ccl.networks.catalog import TIMM
    from ccl.networks.weights import Weights

    own = next((place for place, name in enumerate(models) if name.startswith(TIMM)), None)
    if own is None and (weights or classes or image_size):
        raise UserError("A checkpoint needs its architecture: ccl shape-bias timm:resnet18 --weights FILE")
    if not (stimuli or standard.is_ready()):
        raise UserError(f"Give --stimuli FOLDER, or download them: ccl data fetch {standard.NAME}")
    shown = cue_conflict.read(stimuli or standard.folder())
    if shown.ignored:
        notify(f"Note: Left out, as they are not named like cat1-elephant2.png: {some(shown.ignored)}.")
    each = []  # all are loaded and checked before any is scored
    for place, name in enumerate(models):
        if name.startswith(TIMM):
            if not (weights and place == own):
                download(Weights(name))
            given = (weights and expanded(weights), classes and expanded(classes), image_size)
            each.append(observers.of_timm(name, *given) if place == own else observers.of_timm(name))
        elif expanded(name).is_file():
            raise UserError(f"{name} is a file. Name its architecture: ccl shape-bias timm:resnet18 --weights FILE")
        else:
            each += observers.of_run(final_snapshot(store.open_run(name)))
    for observer in each:
        require_conflicts(observer, shown)
    if out:
        expanded(out).mkdir(parents=True, exist_ok=True)

    results = []
    for observer in each:
        with progress_bar(observer.name) as advance:
            results.append(measure(observer, shown, advance))
    table = shape_report.bias_table(results)
    for sentence in dict.fromkeys(shape_report.matching(result) for result in results if result.run):
        notify(sentence)
    for warning in table.warnings:
        notify(f"Warning: {warning}")
    if as_json:
        print_json([result.as_json() for result in results])
    else:  # turned, since a terminal has no room for nine columns
        names, *columns = zip(*table.texts(), strict=True)
        rows = ([header, *cells] for header, cells in zip(table.headers[1:], columns, strict=True))
        print_table(["", *names], rows)
        say(table.caption)
    if out:
        _save(out, "shape-bias", table, shape_report.bias_csv(results), shape_report.bias_figures(results, shown))


def reliance(
    runs: Annotated[list[str], Argument(metavar="RUN...", help="Runs' ids, or the start of each.")],
    images: Annotated[int | None, Option(min=1, help="Score about this many test images, not all.")] = None,
    dataset: Moved = None,
    out: Out = None,
    plugins: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """The accuracy that is left without shape, texture or colour, for each network after each task."""
    from ccl import store
    from ccl.analysis.metrics import not_scored
    from ccl.export import shape_figures, shape_report
    from ccl.inspection.reliance import measure
    from ccl.inspection.snapshot import final_snapshot, network_name
    from ccl.store.create import relocate

    opened = list(dict.fromkeys(relocate(store.open_run(name), dataset) for name in runs))
    for run in opened:
        final_snapshot(run).test_sets(1)  # a run that cannot be scored should fail before the others are
    if out:
        expanded(out).mkdir(parents=True, exist_ok=True)
    if any(run.config.pretrained for run in opened) and not images:
        notify("Every test image goes through the backbone four times. For a quick look, give --images 100.")
    results = {}
    for run in opened:
        with progress_bar(run.id) as advance:
            results[run] = measure(run, images, advance)
    lines = {
        network_name(run, network): line
        for run, found in results.items()
        for network, line in shape_report.by_network(found).items()
    }
    table = shape_report.reliance_table(lines)
    if as_json:
        for run in filter(lambda run: results[run][-1].not_scored, opened):
            notify(f"Warning: {run.id}: {not_scored(results[run][-1].not_scored)}")
        print_json(shape_report.reliance_json(results))
    else:
        for name, line in lines.items():
            print_table(table.headers[1:], (row[1:] for row in shape_report.reliance_table({name: line}).texts()), name)
        say(table.caption)
    if out:
        drawings = {
            "reliance": shape_figures.reliance({name: [line] for name, line in lines.items()}),
            "without-cues": shape_figures.suppressed(final_snapshot(opened[0]).scenario),
        }
        _save(out, "reliance", table, shape_report.reliance_csv(results), drawings)


def _save(folder: Path, stem: str, table: "Table", csv: str, drawings: Mapping[str, "Drawing"]) -> None:
    from ccl.export.drawing import FORMATS

    files = {f"{name}.{kind}": drawing.render(kind) for name, drawing in drawings.items() for kind in FORMATS}
    files |= {f"{stem}.csv": csv.encode("utf-8-sig"), f"{stem}.tex": table.latex().encode()}
    save_folder(expanded(folder), files.items(), lambda folder: False)
    notify(f"Wrote {folder / stem}.pdf, and beside it the other figures and the tables.")

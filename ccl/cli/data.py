"""`ccl data`: listing, checking and fetching datasets."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from ccl.cli.options import AsJson
from ccl.cli.output import notify, print_json, print_table, progress_bar, say
from ccl.cli.saving import replacing
from ccl.cli.settings import parse_assignments
from ccl.errors import unknown
from ccl.paths import expanded, home

if TYPE_CHECKING:
    from ccl.data.own import Import
    from ccl.settings.config import RunConfig

MOST_SKIPPED = 20
SHEET_TITLE = "CCL Lab contact sheet"

commands = typer.Typer(help="List, check and fetch datasets.", no_args_is_help=True)


@commands.command("list")
def list_datasets(as_json: AsJson = False) -> None:
    """The named datasets, and whether each is on this machine."""
    from ccl.data import catalog
    from ccl.data.cue_conflict import CREDIT
    from ccl.data.public import stimuli

    found = [
        {"name": name, "ready": catalog.is_ready(name), "description": source.description, "credit": source.credit}
        for name, source in catalog.SOURCES.items()
    ]
    if as_json:
        return print_json(found)
    found += [{"name": stimuli.NAME, "ready": stimuli.is_ready(), "description": f"{stimuli.DESCRIPTION} {CREDIT}."}]
    rows = ([str(item["name"]), "yes" if item["ready"] else "no", str(item["description"])] for item in found)
    print_table(["Name", "Here", "Content"], rows)


@commands.command()
def check(
    path: Annotated[Path, Argument(help="A folder, a zip or tar archive, a Parquet file or an .npz.")],
    layout: Annotated[str | None, Option(help="A word for each folder level, such as split/class/*.")] = None,
    labels: Annotated[str | None, Option(metavar="FILE.csv", help="A table of files and their classes.")] = None,
    encoding: Annotated[str | None, Option(help="Of names and tables that are not UTF-8, such as gbk.")] = None,
    image_size: Annotated[int | None, Option(help="The side to resize to.")] = None,
    fit: Annotated[
        str | None, Option(help="For pictures of another shape: pad (the default), crop or stretch.")
    ] = None,
    group: Annotated[str | None, Option(help="A table's column whose values stay on one side, or none.")] = None,
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any setting that a warning suggests.")
    ] = None,
    sheet: Annotated[Path | None, Option(metavar="FILE.png", help="Where to write the contact sheet.")] = None,
    as_json: AsJson = False,
) -> None:
    """Read your own images as training would, and say what was understood."""
    from ccl.data import catalog, own

    name = catalog.canonical(str(expanded(path).absolute()))
    asked = {"layout": layout, "labels": labels, "encoding": encoding, "image_size": image_size, "fit": fit}
    asked |= {"group": group} if group else {}
    asked |= parse_assignments(assignments)
    if asked["labels"]:
        asked["labels"] = catalog.canonical_labels(name, str(asked["labels"]))
    with progress_bar("Reading") as advance:
        found = catalog.imported(name, own.Reading.typed(asked), advance)
    report: dict[str, Any] = found.as_json() | {"contact_sheet": str(_write_sheet(found, sheet))}
    if as_json:
        return print_json(report)
    say(f"Read as: {found.sentence}")
    print_table(["Class", "Images"], ([name, str(count)] for name, count in report["counts"].items()))
    splits = ", ".join(f"{count} {name}" for name, count in report["splits"].items())
    say(f"Images: {splits}. Training size: {'×'.join(map(str, report['image_shape']))}.")
    if report["domains"]:
        say(f"Domains: {', '.join(report['domains'])}.")
    say(f"Each class as the networks will see it: {report['contact_sheet']}")
    for skipped in found.skipped:
        say(f"Skipped {skipped.path}: {skipped.reason}")
    for pair in found.near_copies:
        say(f"Copy in {pair.split}: {found.origins[pair.split][pair.row]} of {found.origins['train'][pair.trained]}")
    for warning in found.warnings:
        say(f"Warning: {warning}")


def mention_data(configs: Sequence["RunConfig"]) -> None:
    """Before training on own images, say how they were understood, and where the methods' values come from."""
    from ccl.data import catalog
    from ccl.settings import tuned

    if not (own := [config for config in configs if config.dataset not in catalog.SOURCES]):
        return
    for config in {(config.dataset, config.reading): config for config in own}.values():
        mention_reading(config)
    for note in tuned.notes(own) or ["These values were not tuned on these images. `ccl tune` does that."]:
        notify(f"Note: {note}")


def mention_reading(config: "RunConfig") -> None:
    import numpy as np

    from ccl.data import catalog

    if config.dataset in catalog.SOURCES:
        return
    found = catalog.imported(config.dataset, config.reading)
    notify(f"{catalog.title(config.dataset)} is read as: {found.sentence}")
    if (most := config.train_per_class) and np.bincount(found.dataset.train.labels).max() > most:
        notify(f"Note: At most {most:,} images of a class are trained on. --set train_per_class=all takes them all.")
    for skipped in found.skipped[:MOST_SKIPPED]:
        notify(f"Skipped {skipped.path}: {skipped.reason}")
    if len(found.skipped) > MOST_SKIPPED:
        notify(f"Skipped {len(found.skipped) - MOST_SKIPPED:,} more. `ccl data check` names them.")
    for warning in found.warnings:
        notify(f"Warning: {warning}")


def _write_sheet(found: "Import", path: Path | None) -> Path:
    from PIL.PngImagePlugin import PngInfo

    from ccl.data.own.report import contact_sheet

    about = PngInfo()
    about.add_text("Title", SHEET_TITLE)
    usual = home() / "contact-sheet.png"
    path = expanded(path) if path else usual
    with replacing(path, lambda old: old == usual or _is_sheet(old)) as file:
        contact_sheet(found).save(file, "PNG", pnginfo=about)
    return path


def _is_sheet(path: Path) -> bool:
    with path.open("rb") as file:
        return f"tEXtTitle\0{SHEET_TITLE}".encode() in file.read(200)


@commands.command()
def fetch(name: Annotated[str, Argument(help="A name from `ccl data list`.")]) -> None:
    """Download a public dataset. Run it again to go on after a break."""
    from ccl.data import catalog
    from ccl.data.cue_conflict import CREDIT
    from ccl.data.public import DOWNLOADS, stimuli

    if name == stimuli.NAME:
        notify(f"{name} takes about {stimuli.SIZE_BYTES / 1e6:,.0f} MB.")
        with progress_bar(name) as advance:
            stimuli.fetch(advance)
        return say(f"{name} is ready, in {stimuli.folder()}. Credit: {CREDIT}.")
    if name not in catalog.SOURCES:
        raise unknown("dataset", name, [*catalog.SOURCES, stimuli.NAME])
    if name in DOWNLOADS:
        notify(f"{name} takes about {DOWNLOADS[name].size_bytes / 1e6:,.0f} MB.")
        with progress_bar(name) as advance:
            DOWNLOADS[name].fetch(advance)
    say(f"{name} is ready.")

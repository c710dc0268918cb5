"""`ccl data`: listing, checking and fetching datasets."""

from pathlib import Path
from typing import Annotated

import typer

from ccl.cli.options import AsJson
from ccl.cli.output import notify, print_json, print_table, progress_bar, say
from ccl.errors import unknown

commands = typer.Typer(help="List, check and fetch datasets.", no_args_is_help=True)


@commands.command("list")
def list_datasets(as_json: AsJson = False) -> None:
    """The named datasets, and whether each is on this machine."""
    from ccl.data import catalog

    found = [
        {"name": name, "ready": catalog.is_ready(name), "description": source.description, "credit": source.credit}
        for name, source in catalog.SOURCES.items()
    ]
    if as_json:
        return print_json(found)
    rows = ([str(item["name"]), "yes" if item["ready"] else "no", str(item["description"])] for item in found)
    print_table(["Name", "Here", "Content"], rows)


@commands.command()
def check(
    path: Annotated[Path, typer.Argument(help="A folder, .zip or .npz.")],
    image_size: Annotated[int | None, typer.Option(min=8, max=128, help="The side to resize to.")] = None,
    as_json: AsJson = False,
) -> None:
    """Read your own images as training would, and report what was found and skipped."""
    from ccl.data import own

    with progress_bar("Reading") as advance:
        report = own.read(path.expanduser(), own.Reading(image_size), advance).as_json()
    if as_json:
        return print_json(report)
    print_table(["Class", "Images"], ([name, str(count)] for name, count in report["counts"].items()))
    splits = ", ".join(f"{count} {name}" for name, count in report["splits"].items())
    say(f"Images: {splits}. Training size: {'×'.join(map(str, report['image_shape']))}.")
    if report["domains"]:
        say(f"Domains: {', '.join(report['domains'])}.")
    for skipped in report["skipped"]:
        say(f"Skipped {skipped['path']}: {skipped['reason']}")
    for warning in report["warnings"]:
        say(f"Warning: {warning}")


@commands.command()
def fetch(name: Annotated[str, typer.Argument(help="A name from `ccl data list`.")]) -> None:
    """Download a public dataset. Run it again to go on after a break."""
    from ccl.data import catalog
    from ccl.data.public import DOWNLOADS

    if name not in catalog.SOURCES:
        raise unknown("dataset", name, catalog.SOURCES)
    if name in DOWNLOADS:
        notify(f"{name} takes about {DOWNLOADS[name].size_bytes / 1e6:,.0f} MB.")
        with progress_bar(name) as advance:
            DOWNLOADS[name].fetch(advance)
    say(f"{name} is ready.")

"""`ccl backbones`: listing the pretrained networks, and fetching their weights."""

from typing import TYPE_CHECKING, Annotated

import typer

from ccl.cli.options import AsJson
from ccl.cli.output import notify, print_json, print_table, progress_bar, say

if TYPE_CHECKING:
    from ccl.networks.weights import Weights

commands = typer.Typer(help="List and fetch pretrained backbones.", no_args_is_help=True)


@commands.command("list")
def list_backbones(as_json: AsJson = False) -> None:
    """The named pretrained backbones, and whether their weights are on this machine."""
    from dataclasses import asdict

    from ccl.networks.catalog import PRETRAINED
    from ccl.networks.weights import Weights

    found = [{"name": name, "ready": Weights(name).is_ready(), **asdict(about)} for name, about in PRETRAINED.items()]
    if as_json:
        return print_json(found)
    rows = (
        [one["name"], "yes" if one["ready"] else "no", f"{Weights(one['name']).megabytes:.0f}"]
        + [str(one[key]) for key in ("side", "stages", "pretrained_on")]
        for one in found
    )
    print_table(["Name", "Here", "MB", "Pixels", "Stages", "Pretrained on"], rows)
    say("Any other timm model is timm:NAME.")


@commands.command()
def fetch(name: Annotated[str, typer.Argument(help="A name from `ccl backbones list`, or timm:NAME.")]) -> None:
    """Download a backbone's weights, so that it works offline."""
    from ccl.networks.catalog import is_pretrained
    from ccl.networks.weights import Weights

    if is_pretrained(name):
        download(Weights(name))
    say(f"{name} is ready.")


def download(weights: "Weights") -> None:
    if not weights.is_ready():
        notify(f"Downloading the weights of {weights.backbone} once: about {weights.megabytes:,.0f} MB.")
        with progress_bar(weights.backbone) as advance:
            weights.fetch(advance)

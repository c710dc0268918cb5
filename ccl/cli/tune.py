"""`ccl tune`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from ccl.cli import options as shared
from ccl.cli.backbones import download
from ccl.cli.data import mention_reading
from ccl.cli.options import AsJson, Plugins
from ccl.cli.output import notify, print_json, print_table, progress_bar, say
from ccl.cli.settings import Given, takes_settings
from ccl.cli.train import INTERRUPTED

if TYPE_CHECKING:
    from ccl.research.tuning import Tuner
    from ccl.settings.tuned import Tuning


@takes_settings
def tune(
    dataset: shared.Dataset,
    methods: Annotated[
        list[str] | None, Option("--method", help="Repeat it, or give a,b,c. By default ccl and er, for the study.")
    ] = None,
    trials: Annotated[int, Option(min=2, max=200, help="Settings that are tried for each method.")] = 10,
    seeds: Annotated[int, Option(min=1, max=20, help="Runs that a trial is the mean of.")] = 1,
    *,
    settings: Given,
    plugins: Plugins = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say how long it would take.")] = False,
    as_json: AsJson = False,
) -> None:
    """Search for each method's best values on the validation split. Later runs on these images use them."""
    from ccl.research.tuning import STUDIED, Tuner, seconds_for

    names = dict.fromkeys(name.strip() for given in methods or STUDIED for name in given.split(","))
    tuners = Tuner.for_each(list(names), {"dataset": dataset} | settings, trials, seeds)
    mention_reading(tuners[0].start)
    if (transfer := tuners[0].start.transfer) and not dry_run:
        download(transfer.weights)
    seconds = seconds_for(tuners)
    time = f"{max(seconds, 1):.0f} s" if seconds < 90 else f"{seconds / 60:,.0f} min"
    notify(f"{sum(tuner.runs for tuner in tuners)} runs on the validation split will take about {time}.")
    found = [] if dry_run else _carry_out(tuners)
    if as_json:
        print_json({"estimated_seconds": round(seconds, 1), "methods": {one.method: _as_json(one) for one in found}})
    elif found:
        _print(tuners, found)


def _carry_out(tuners: Sequence["Tuner"]) -> list["Tuning"]:
    from ccl.research.tuning import tune_all

    try:
        with progress_bar("Tuning") as advance:
            return tune_all(tuners, advance)
    except KeyboardInterrupt:
        notify("Stopped. Nothing was kept, so that no method has an advantage.")
        raise typer.Exit(INTERRUPTED) from None


def _as_json(tuning: "Tuning") -> dict[str, Any]:
    scores = {"validation_accuracy": tuning.best.accuracy, "preset_accuracy": tuning.trials[0].accuracy}
    return {"params": tuning.values, **scores, **tuning.model_dump(include={"seeds", "trials", "settings", "held"})}


def _print(tuners: Sequence["Tuner"], found: Sequence["Tuning"]) -> None:
    from ccl.data import catalog
    from ccl.research.tuning import OPTIMISM, outcome, table

    shown = table(found)
    print_table(shown.headers, shown.texts())
    say(OPTIMISM)
    for sentence in map(outcome, tuners, found):
        say(sentence)
    is_named = tuners[0].start.dataset in catalog.SOURCES
    say("On this dataset, a run must ask for them: --set tuned=true." if is_named else "--set tuned=false opts out.")

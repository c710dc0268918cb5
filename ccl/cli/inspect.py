"""The commands that only look: `show`, `runs` and `robustness`."""

from statistics import fmean
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ccl.cli.options import AsJson, Moved, Plugins, RunId
from ccl.cli.output import notify, number, print_json, print_matrix, print_table, progress_bar, say

if TYPE_CHECKING:
    from ccl.store.run import Run

MAIN_METRICS = ("average_accuracy", "task_il_accuracy", "plasticity", "stability", "forgetting")


def show(run: RunId, plugins: Plugins = None, as_json: AsJson = False) -> None:
    """A run's accuracy matrix and all its metrics."""
    from ccl import store
    from ccl.store import damage
    from ccl.store.run import ACTIVE

    opened = store.open_run(run)
    run_status = opened.read_status()
    if run_status.status not in ACTIVE and (fault := damage.find(opened)):
        notify(f"Warning: {fault} `ccl resume {opened.id}` repairs it.")
    print_run(opened, as_json, every_metric=True)


def print_run(run: "Run", as_json: bool, every_metric: bool = False) -> None:
    """A metric that the run does not have is left out."""
    from ccl.analysis.metrics import not_scored
    from ccl.analysis.summary import METRICS, headline_metric

    facts, config = run.as_json(), run.config
    if config.parent and facts["status"] == "finished" and None in (last := facts["accuracy"][-1]):
        notify(not_scored([task for task, cell in enumerate(last, 1) if cell is None]))
    if as_json:
        return print_json(facts)
    say("{run}: {status}, {steps} of {total_steps} steps in {train_seconds:.1f} s".format_map(facts))
    if weights := run.manifest.weights:
        use = "frozen" if config.frozen else "fine-tuned"
        say(f"Backbone: {config.backbone}, {use}, at {config.image_size} pixels. Weights: {weights['source']}.")
    if facts["error"]:
        say(facts["error"])
    if any(cell is not None for row in facts["accuracy"] for cell in row):
        say(f"{config.split.capitalize()} accuracy on each task (%)")
        print_matrix(facts["task_names"], facts["accuracy"])
    values = facts["metrics"]
    keys = METRICS if every_metric else dict.fromkeys([headline_metric([values]), *MAIN_METRICS])
    rows = [[METRICS[key].title, METRICS[key].show(values[key])] for key in keys if values[key] is not None]
    if values["average_accuracy"] is not None and every_metric and len(facts["networks"]) > 1:
        rows += [[f"Network: {name}", number(net["average_accuracy"])] for name, net in facts["networks"].items()]
    if rows:
        print_table(["Metric", "Value"], rows)
    if every_metric and (reference := run.reference):
        say(f"Ω is measured against {reference.run}, which has {reference.accuracy:.1f}% on task 1.")
    for leak in run.manifest.leaks:
        say(f"Warning: {leak}")


def runs(as_json: AsJson = False) -> None:
    """List the runs in the store, newest first."""
    from ccl import store
    from ccl.store import damage

    found = store.list_runs()
    for error in damage.unreadable().values():
        notify(f"Warning: {error}")
    if as_json:
        return print_json([run.as_json() for run in found])
    if not found:
        return say(f"There are no runs in {store.folder()} yet. Start one with `ccl train`.")
    print_table(
        ["Run", "Status", "Scenario", "Buffer", "Seed", "Accuracy"],
        (
            [run.id, now.status, c.scenario, str(c.buffer_size), str(c.seed), number(now.average_accuracy, "")]
            for run, now, c in ((run, run.read_status(), run.config) for run in found)
        ),
    )


def robustness(
    run: RunId,
    images: Annotated[int | None, Option(min=1, help="Score about this many test images, not all.")] = None,
    dataset: Moved = None,
    plugins: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """A finished run's accuracy under the 19 corruptions, at five severities."""
    from ccl import store
    from ccl.analysis.metrics import not_scored
    from ccl.inspection.robustness import evaluate
    from ccl.store.create import relocate
    from ccl.vision.corruptions import CORRUPTIONS

    opened = relocate(store.open_run(run), dataset)
    if opened.config.pretrained and not images:
        notify("Every test image goes through the backbone 95 times. For a quick look, give --images 50.")
    with progress_bar("Corruptions") as advance:
        result = evaluate(opened, images, advance)
    if "not_scored" in result:
        notify(f"Warning: {not_scored(result['not_scored'])}")
    if as_json:
        return print_json(result)
    rows = {CORRUPTIONS[name].title: scores for name, scores in result["corruptions"].items()}
    rows["Mean"] = [fmean(column) for column in zip(*rows.values(), strict=True)]
    print_table(
        ["Severity", "1", "2", "3", "4", "5"],
        ([title, *map(number, scores)] for title, scores in rows.items()),
        f"Clean accuracy: {result['clean']:.1f}%",
    )

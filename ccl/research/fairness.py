"""What makes a comparison unfair without anyone having asked for it."""

from collections.abc import Collection, Sequence

from ccl.data import catalog
from ccl.methods.params import Params, declared
from ccl.research.compare import Group, dataset_title
from ccl.research.layout import TableSpec
from ccl.settings.fields import as_text, with_role

# A method's parameters are its own to tune, except for the recipe that all methods have.
RECIPE = tuple(key for key, about in declared(Params).items() if about.recipe)
WATCHED = ("buffer_size", *with_role("condition", "transfer", "watching", "rounding"), *RECIPE)
FOLLOWERS = {"augment": ("crop", "flip"), "tasks": ("task_classes",), "task_classes": ("tasks",)}
FLOPS_TOLERANCE = 1.1
NAMED_METHODS = 4


def unasked(groups: Sequence[Group], asked: Collection[str]) -> dict[str, dict[str, list[str]]]:
    """For each setting that differs and is not in `asked`: its values, each with the methods that have it."""
    known = {*asked, *(follower for key in asked for follower in FOLLOWERS.get(key, ()))}
    benchmarks: dict[str, list[Group]] = {}  # each may have a protocol of its own
    for group in groups:
        benchmarks.setdefault(repr([group.facts[key] for key in ("dataset", "scenario") if key in known]), []).append(
            group
        )
    found: dict[str, dict[str, list[str]]] = {}
    datasets = {group.facts["dataset"] for group in groups}
    for key in (key for key in WATCHED if key not in known):
        for members in benchmarks.values():
            values: dict[str, list[str]] = {}
            for group in (group for group in members if group.has(key)):
                value = as_text(group.facts[key])
                if key == "dataset" and value not in catalog.SOURCES:
                    value = dataset_title(value, datasets)
                values.setdefault(value, []).append(group.title)
            if len(values) > 1:
                found.setdefault(key, values)
    return found


def warnings(groups: Sequence[Group], layout: TableSpec) -> list[str]:
    chosen = (*layout.rows, *layout.columns)
    found = [
        f"Rows differ in {key}, which the table was not asked to compare: "
        + "; ".join(f"{value} for {_some(methods)}" for value, methods in values.items())
        + "."
        for key, values in unasked(groups, {*(chosen or ["buffer_size"]), *layout.asked}).items()
    ]
    if any("data" in group.differences for group in groups):
        found.append("Rows differ in their images or labels, though the dataset has one name.")
    if any("weights_sha256" in group.differences for group in groups):
        found.append("Rows differ in their pretrained weights, though those have one name.")
    if changed := [group.title for group in groups if "revision" in group.differences]:
        found.append(f"Rows come from different versions of the code of {_some(changed)}.")
    if len({tuple(group.repeats) for group in groups}) > 1:
        found.append("Rows differ in their seeds or class orders. The tests use only those that two rows share.")
    for group in (group for group in groups if group.config.flops_per_task):
        budget = (group.config.flops_per_task or 0) * group.config.tasks
        if (spent := (group.spread("flops").mean or 0) / budget) > FLOPS_TOLERANCE:
            found.append(f"{group.label} spent {spent:.2f} times its budget, with its work outside the steps.")
    return found + leaks(groups)


def leaks(groups: Sequence[Group]) -> list[str]:
    """What is both trained on and scored. With several datasets, each sentence names its own."""
    runs = [run for group in groups for run in group.runs]
    is_one = len({run.config.dataset for run in runs}) == 1
    named = ((catalog.title(run.config.dataset), leak) for run in runs for leak in run.manifest.leaks)
    return list(dict.fromkeys(leak if is_one else f"{name}: {leak}" for name, leak in named))


def _some(names: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(names))
    rest = len(distinct) - NAMED_METHODS
    return ", ".join(distinct[:NAMED_METHODS]) + (f" and {rest} more" if rest > 0 else "")

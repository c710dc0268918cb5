"""The tables and figures on shape: of `ccl shape-bias`, of `ccl reliance`, and in a report."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from random import Random
from typing import Any

from ccl.analysis.metrics import not_scored
from ccl.analysis.tables import Table
from ccl.data.cue_conflict import CREDIT, IMAGENET, Stimuli, read
from ccl.data.dataset import Recipe
from ccl.data.own.names import some
from ccl.data.public import stimuli as download
from ccl.errors import UserError
from ccl.export import shape_figures
from ccl.export.drawing import Drawing
from ccl.export.shape_figures import GALLERY, VIEW_TITLES, Picture
from ccl.inspection import cues, observers, reliance, shape_bias
from ccl.inspection.reliance import Reliance
from ccl.inspection.shape_bias import PEOPLE, ShapeBias, percent
from ccl.inspection.snapshot import Snapshot, final_snapshot, network_name
from ccl.networks.catalog import is_large
from ccl.research.compare import Group
from ccl.store.run import Run
from ccl.vision.shape import shape_view

# A report questions only so much, since it may have a thousand runs.
ROWS, SEEDS, IMAGES, IMAGES_IF_LARGE = 3, 5, 1000, 100


def beside_people(results: Sequence[ShapeBias]) -> list[ShapeBias]:
    """People's answers say nothing of stimuli with other classes."""
    is_standard = all(name in IMAGENET for result in results for name in result.by_class)
    return [*results, PEOPLE] if is_standard else list(results)


def bias_table(results: Sequence[ShapeBias]) -> Table:
    rows = [
        [
            result.model,
            str(len(result.classes)),
            *(f"{count:,}" for count in result.counts),
            _number(result.counts.shape_bias),
            " to ".join(map(_number, result.counts.interval or ())) or "n/a",
            *(_number(percent(*drawn)) for drawn in (result.edges, result.silhouettes)),
        ]
        for result in beside_people(results)
    ]
    headers = [
        "Model",
        "Classes",
        "Conflicts",
        "Shape",
        "Texture",
        "Shape bias",
        "95% interval",
        "Edges",
        "Silhouettes",
    ]
    caption = (
        "Shape bias (%) is the share of answers that follow shape, among those that follow either cue. Edges and "
        "silhouettes are accuracies (%). Each model chooses among the classes that it knows."
    )
    return Table(headers, rows, caption, warnings=list(_warnings(results)))


def _warnings(results: Sequence[ShapeBias]) -> Iterator[str]:
    if len({tuple(result.classes) for result in results}) > 1:
        yield "These models know different classes, so they were shown different conflicts."
    if guessing := [result.model for result in results if result.is_guessing]:
        yield f"These name a cue's class no more often than luck would, so their bias means little: {some(guessing)}."


def matching(result: ShapeBias) -> str:
    """Which of a run's classes were taken for which of the stimuli's."""
    named = [name if own == [name] else f"{name} ({some(own, 3)})" for name, own in result.classes.items()]
    return f"{result.run} is shown the {result.counts.conflicts:,} conflicts between {', '.join(named)}."


def bias_csv(results: Sequence[ShapeBias]) -> str:
    rows = [
        [result.model, name, *counts, counts.shape_bias, *(counts.interval or (None, None))]
        for result in beside_people(results)
        for name, counts in [("(all)", result.counts), *result.by_class.items()]
    ]
    return Table(["model", "class", "conflicts", "shape", "texture", "shape_bias", "low", "high"], rows).csv()


def conflicts(stimuli: Stimuli, results: Sequence[ShapeBias]) -> list[Picture]:
    """Some of those that were scored, if any were. At even steps, all would have the same one or two textures."""
    scored = [one for one in stimuli.conflicts if any({one.shape, one.texture} <= {*r.classes} for r in results)]
    shown = Random(0).sample(among := scored or stimuli.conflicts, min(len(among), GALLERY))
    images = shape_bias.pixels(shown, Recipe((224, 224)))
    return [(image, f"Shape: {one.shape}\nTexture: {one.texture}") for image, one in zip(images, shown, strict=True)]


def bias_figures(results: Sequence[ShapeBias], stimuli: Stimuli) -> dict[str, Drawing]:
    note = f"The standard stimuli are by {CREDIT}."
    drawings = {
        "shape-bias": shape_figures.shape_bias(beside_people(results)),
        "edges-silhouettes": shape_figures.outlines(beside_people(results)),
        "cue-conflicts": shape_figures.pictures("Some of the conflicts", note, {"": conflicts(stimuli, results)}),
    }
    return {name: drawing for name, drawing in drawings.items() if drawing}


def by_network(found: Sequence[Reliance]) -> dict[str, list[Reliance]]:
    return {name: [one for one in found if one.network == name] for name in dict.fromkeys(o.network for o in found)}


def reliance_json(results: Mapping[Run, Sequence[Reliance]]) -> list[dict[str, Any]]:
    """A row for each network, as it ends."""
    return [
        {"model": network_name(run, network), **line[-1].as_json(), "run": run.id, "network": network}
        | {"after_each_task": [one.as_json() for one in line]}
        for run, found in results.items()
        for network, line in by_network(found).items()
    ]


def reliance_table(lines: Mapping[str, Sequence[Reliance]]) -> Table:
    rows: list[list[str | float | None]] = [
        ["" if place else name, one.task + 1, *map(_number, one.accuracy.values()), one.cue or "none of them"]
        for name, line in lines.items()
        for place, one in enumerate(line)
    ]
    caption = "Accuracy (%) on the tasks so far. A network relies most on the cue whose loss costs it most."
    for blank in dict.fromkeys(line[-1].not_scored for line in lines.values() if line[-1].not_scored):
        names = "; ".join(name for name, line in lines.items() if line[-1].not_scored == blank)
        caption += f" {names}: {not_scored(blank)}"
    return Table(["Network", "After task", *VIEW_TITLES.values(), "Relies most on"], rows, caption)


def reliance_csv(results: Mapping[Run, Sequence[Reliance]]) -> str:
    rows: list[dict[str, Any]] = [
        {"run": run.id, "network": one.network, **one.as_json()} for run, found in results.items() for one in found
    ]
    return Table(list(rows[0]), [list(row.values()) for row in rows]).csv()


def figures(groups: Sequence[Group], notify: Callable[[str], None] = lambda note: None) -> dict[str, Drawing]:
    """For a report in which a method has a shape learner. They need the runs' weights and images."""
    leaders = [group for group in groups if "shape" in group.runs[0].manifest.networks]
    if not leaders:
        return {}
    lead = min(leaders, key=_ablations)
    others = [group for group in groups if group is not lead and group.problem == lead.problem]
    # In a study, these are its RGB control and ER.
    others.sort(key=lambda group: group.method == lead.method and not group.config.is_rgb_control)
    shown, drawings = [lead, *others][:ROWS], dict[str, Drawing]()
    images = IMAGES_IF_LARGE if is_large(lead.config.backbone) else IMAGES
    try:
        learner = final_snapshot(lead.runs[0])
        for name, drawing in _of_one_run(learner, images).items():
            drawings[name] = replace(drawing, note=f"{lead.label}, seed {lead.seeds[0]}. {drawing.note}".strip())
        lines = dict[str, list[list[Reliance]]]()
        for group in shown:
            networks = [] if group is lead else [group.runs[0].manifest.predictor]
            seeds = [by_network(reliance.measure(run, images, networks=networks)) for run in group.runs[:SEEDS]]
            lines |= {_label(group, network): [seed[network] for seed in seeds] for network in seeds[0]}
        drawings |= {
            "reliance": shape_figures.reliance(lines),
            "without-cues": shape_figures.suppressed(learner.scenario),
        }
        if download.is_ready():
            stimuli = read(download.folder())
            each = [
                replace(observer, name=label)
                for group in shown
                for observer in observers.of_run(final_snapshot(group.runs[0]))
                if (label := _label(group, str(observer.network))) in lines
            ]
            if known := [observer for observer in each if shape_bias.can_be_shown(observer, stimuli)]:
                drawings |= bias_figures([shape_bias.measure(observer, stimuli) for observer in known], stimuli)
    except UserError as error:
        notify(f"Figures on shape are left out. {error}")
    return drawings


def _ablations(group: Group) -> tuple[bool, bool, int]:
    """Least for the whole method."""
    config = group.config
    return config.is_rgb_control, not config.params.get("mutual_sharing"), -len(group.runs[0].manifest.networks)


def _label(group: Group, network: str) -> str:
    return (
        f"{group.label}: {group.config.network_title(network)}" if group.runs[0].manifest.networks[1:] else group.label
    )


def _of_one_run(learner: Snapshot, images: int) -> dict[str, Drawing]:
    titles = {network: learner.run.config.network_title(network) for network in learner.method.networks}
    drawings, view = {}, learner.method.second_view
    if view and view != "rgb":
        shown = reliance.sample(learner.scenario).images
        rows = {"Image": shown, f"Shape view ({view})": shape_view(shown, view)}
        galleries = {heading: [(image, "") for image in row] for heading, row in rows.items()}
        drawings["shape-view"] = shape_figures.pictures("What the shape learner sees", "Test images.", galleries)
    if {"working", "shape"} <= titles.keys():
        gains = cues.answers(learner, images).gains(learner.outputs)
        drawings["shape-against-rgb"] = shape_figures.gains(gains, titles["shape"])
    if found := cues.colour_test(learner, images):
        drawings["colour-test"] = shape_figures.colour_test(found, titles)
        row = shape_figures.recoloured(found, learner.outputs)
        drawings["recoloured"] = shape_figures.pictures("Images of the colour test", "", {"": row})
    return drawings


def _number(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.1f}"

"""The figures of what a method reports of its inner workings."""

from collections.abc import Mapping, Sequence
from typing import Any

from app.charts.plot import Figure
from app.charts.training import MAX_LABELLED_TASKS, task_axis
from ccl.analysis.palette import TASK_COLOURS, task_colour
from ccl.mechanisms import RIGHT_ANGLE, Importance, Ownership
from ccl.store.manifest import Manifest

HEIGHT = 290  # that of the heatmap beside them
UNUSED, CORRECTED, LEFT_ALONE = "rgba(136,136,136,0.13)", "#D55E00", "#0072B2"
# A part's shade: unused, then each colour as its owner has it, then each as a later task borrows it.
SHADES = [UNUSED, *TASK_COLOURS, *("rgba({},{},{},0.33)".format(*bytes.fromhex(colour[1:])) for colour in TASK_COLOURS)]


def shades(uses: Sequence[str]) -> list[list[int]]:
    """For each task and each part of a layer, its place in SHADES."""
    owners = ["".join(column).find("1") for column in zip(*uses, strict=False)]
    count = len(TASK_COLOURS)
    return [
        [
            0 if mark == "0" else 1 + owner % count + count * (owner < task)
            for mark, owner in zip(row, owners, strict=False)
        ]
        for task, row in enumerate(uses)
    ]


def ownership(report: Ownership, task_count: int) -> Figure:
    """A block for each layer, with a row for each task and a column for each part."""
    scale = [[(place + end) / len(SHADES), shade] for place, shade in enumerate(SHADES) for end in (0, 1)]
    look = {"type": "heatmap", "colorscale": scale, "zmin": -0.5, "zmax": len(SHADES) - 0.5, "showscale": False}
    pitch, blocks = 1.2 * task_count, []
    for depth, uses in enumerate(filter(None, report["layers"])):
        cells = shades(uses)
        width, height = len(cells[0]), len(cells)
        edges = {
            "x": [part / width for part in range(width + 1)],
            "y": [depth * pitch + row for row in range(height + 1)],
        }
        gaps = {"xgap": 2 * (width <= 20), "ygap": int(task_count <= MAX_LABELLED_TASKS)}
        blocks.append(look | edges | gaps | {"z": cells, "hoverinfo": "skip"})
    depths, fixed = range(len(blocks)), {"showgrid": False, "fixedrange": True}
    layers = {"tickvals": [depth * pitch + task_count / 2 for depth in depths], "ticktext": [d + 1 for d in depths]}
    across = f"{report['of']}, with a row for each task"
    layout = {
        "height": HEIGHT - 50,  # a bar of the shares stands under it
        "xaxis": fixed | {"range": [0, 1], "showticklabels": False, "title": {"text": across, "standoff": 4}},
        "yaxis": fixed
        | layers
        | {"range": [(len(blocks) - 0.16) * pitch, 0], "title": {"text": "layer", "standoff": 8}},
    }
    return {"data": blocks, "layout": layout}


def importance(report: Importance, task: int, furthest: float) -> Figure:
    """`furthest` holds the axis still while the weights move."""
    dots = {"x": report["importance"], "y": report["distance"], "mode": "markers", "cliponaxis": False}
    marker = {"color": task_colour(task), "size": 8, "opacity": 0.75}
    layout = {
        "height": HEIGHT,
        "xaxis": {"type": "log", "exponentformat": "power", "nticks": 6}
        | {"title": {"text": "importance to the earlier tasks", "standoff": 8}},
        "yaxis": {
            "range": [0, 1.05 * furthest or 1],
            "title": {"text": f"distance moved, task {task + 1}", "standoff": 8},
        },
    }
    return {"data": [dots | {"marker": marker, "hovertemplate": "%{x:.2g}: %{y}<extra></extra>"}], "layout": layout}


def angles(about: Manifest, degrees: Mapping[int, int]) -> Figure:
    def dots(corrected: bool, name: str, colour: str, symbol: str) -> dict[str, Any]:
        own = {step: angle for step, angle in degrees.items() if (angle > RIGHT_ANGLE) == corrected}
        marker = {"color": colour, "size": 6, "symbol": symbol}
        return {"x": list(own), "y": list(own.values()), "mode": "markers", "name": name, "marker": marker}

    axes = task_axis(about)
    limit = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": RIGHT_ANGLE, "y1": RIGHT_ANGLE}
    layout = {
        "height": HEIGHT,
        "xaxis": axes["xaxis"],
        "yaxis": {"range": [0, 185], "dtick": 45, "ticksuffix": "°", "title": {"text": "angle", "standoff": 8}},
        "shapes": [*axes["shapes"], limit | {"line": {"dash": "dash", "color": "#888", "width": 2}}],
        "showlegend": True,
        "legend": {"orientation": "h", "y": 1, "yanchor": "bottom"},
    }
    traces = [dots(True, "corrected", CORRECTED, "diamond"), dots(False, "left alone", LEFT_ALONE, "circle")]
    return {"data": traces, "layout": layout}

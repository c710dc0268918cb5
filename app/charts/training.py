"""The figures of one run."""

import math
from collections.abc import Sequence
from html import escape
from itertools import pairwise
from typing import Any

from app.charts.plot import Figure
from ccl.analysis.history import History, Matrix
from ccl.analysis.palette import task_colour
from ccl.store.manifest import Manifest

HEIGHT = 310
SMALL = 200  # a figure up to this height leaves out the words that its heading gives
DASHES = ("solid", "dash", "dot", "dashdot", "longdash", "longdashdot")
BLUES = [[0, "#F3F7FB"], [0.5, "#74ADD6"], [1, "#08457E"]]
WHITE_ABOVE = 74  # on this shade of BLUES, black and white figures have equal contrast
MAX_LABELLED_TASKS = 10
BADGE_PIXELS = 20


def short(name: str, length: int = 20) -> str:
    """A user's name as a Plotly label, which would otherwise be read as HTML."""
    return escape(name if len(name) <= length else name[: length - 1] + "…", quote=False)


def task_axis(about: Manifest) -> dict[str, Any]:
    """A step axis that is labelled by task, with a band in each task's colour."""
    ends = [(task, end) for task, end in enumerate(about.task_ends) if end]
    starts = [0, *(end for _, end in ends[:-1])]
    pooled = len(ends) < len(about.tasks)
    bands = [
        {"type": "rect", "x0": start, "x1": end, "yref": "paper", "y0": 0, "y1": 1, "layer": "below", "opacity": 0.09}
        | {"fillcolor": "#888" if pooled else task_colour(task), "line": {"width": 0}}
        for start, (task, end) in zip(starts, ends, strict=True)
    ]
    axis = {
        "range": [0, about.steps],
        "tickvals": [(start + end) / 2 for start, (_, end) in zip(starts, ends, strict=True)],
        "ticktext": ["all at once" if pooled else str(task + 1) for task, _ in ends],
        "showgrid": False,
        "title": {"text": "the task being trained", "standoff": 8},
    }
    return {"xaxis": axis, "shapes": bands}


def curves(about: Manifest, history: History, height: int = HEIGHT) -> Figure:
    lines, count = [], len(about.tasks)
    ends = [end or about.steps * (task + 1) / count for task, end in enumerate(about.task_ends)]
    badges: dict[int, tuple[int, float]] = {}  # by step, so that no two lie on each other
    for task, (name, (start, end)) in enumerate(zip(about.task_names, pairwise([0, *ends]), strict=True)):
        measured = ((probe["step"], probe["accuracy"][task : task + 1]) for probe in history.probes)
        points = [(step, round(value, 1)) for step, found in measured for value in found if value is not None]
        steps, values = [step for step, _ in points], [value for _, value in points]
        line = {"color": task_colour(task), "width": 4 if task == 0 else 2.5}
        lines.append({"x": steps, "y": values, "mode": "lines", "name": short(f"{task + 1} {name}", 30), "line": line})
        if points and count <= MAX_LABELLED_TASKS:
            # Each in its own task's band: at the end, where lines meet, they would have to leave their lines.
            step, value = min(points, key=lambda point: abs(point[0] - (start + 3 * end) / 4))
            badges.setdefault(step, (task, value))
    numbers = {  # one on each line, so that colour is not the only cue
        "x": list(badges),
        "y": [value for _, value in badges.values()],
        "text": [task + 1 for task, _ in badges.values()],
        "marker": {"color": [task_colour(task) for task, _ in badges.values()], "size": BADGE_PIXELS, "opacity": 1},
        "textfont": {"color": "white", "size": 13},
        **{"mode": "markers+text", "hoverinfo": "skip", "cliponaxis": False},
    }
    accuracy_axis = {"range": [-4, 104], "title": {"text": "accuracy (%)", "standoff": 8}, "dtick": 25}
    layout = {
        "height": height,
        "showlegend": False,
        "yaxis": accuracy_axis,
        "margin": {"l": 8, "r": 14, "t": 10, "b": 8},
    }
    axes = task_axis(about)
    if height <= SMALL:
        del axes["xaxis"]["title"]
        layout["yaxis"] = {"range": [-4, 104], "dtick": 50, "ticksuffix": "%"}
    return {"data": [*lines, numbers], "layout": layout | axes}


def losses(about: Manifest, history: History) -> Figure:
    names = list(dict.fromkeys(name for event in history.losses for name in event["losses"]))
    steps = [event["step"] for event in history.losses]
    lines = [
        {
            "x": steps,
            "y": [event["losses"].get(name) for event in history.losses],
            "mode": "lines",
            "name": short(name, 40),
        }
        | {"line": {"color": task_colour(place + 5), "dash": DASHES[place % len(DASHES)]}}
        for place, name in enumerate(names)
    ]
    layout = {
        "height": HEIGHT,
        "showlegend": True,
        "legend": {"orientation": "h", "y": 1.02, "yanchor": "bottom", "font": {"size": 13}},
        "yaxis": {"title": {"text": "loss", "standoff": 8}, "type": "log", "dtick": 1},
    }
    return {"data": lines, "layout": layout | task_axis(about)}


def heatmap(matrix: Matrix, names: Sequence[str], estimated_row: int | None = None, height: int = HEIGHT) -> Figure:
    """Rows are moments and columns are tasks. `estimated_row` is still being trained, and marked with ≈."""
    count = len(names)
    marks = ["≈" if row == estimated_row else "" for row in range(len(matrix))]
    text = [
        ["" if cell is None else f"{mark}{cell:.0f}" for cell in cells]
        for mark, cells in zip(marks, matrix, strict=True)
    ]
    places = list(range(1, count + 1))
    cells = {
        **{"type": "heatmap", "x": places, "y": places, "z": matrix, "zmin": 0, "zmax": 100, "xgap": 2, "ygap": 2},
        **{"colorscale": BLUES, "showscale": count > MAX_LABELLED_TASKS, "hoverongaps": False, "text": text},
        "texttemplate": "%{text}" if count <= MAX_LABELLED_TASKS else "",
        "meta": {"white_above": WHITE_ABOVE},
        "hovertemplate": "task %{x} after task %{y}: %{z:.1f}%<extra></extra>",
    }
    columns = [
        f"<b>{place}</b> " + "<br>".join(short(part, 11) for part in name.replace(" and ", ", and ").split(", ")[:3])
        for place, name in zip(places, names, strict=True)
    ]
    axis: dict[str, Any] = {
        "tickvals": places[:: math.ceil(count / MAX_LABELLED_TASKS)],
        "showgrid": False,
        "fixedrange": True,
        "ticks": "",
    }
    named = count <= 6 and height > SMALL
    layout: dict[str, Any] = {
        "height": height,
        "meta": {"columns": named},  # assets/web/plot.js fits their names to their width
        "xaxis": axis | {"ticktext": columns if named else [str(place) for place in axis["tickvals"]]},
        "yaxis": axis | {"range": [count + 0.5, 0.5], "title": {"text": "after task", "standoff": 8}},
    }
    layout["xaxis"] |= {"range": [0.5, count + 0.5], "tickangle": 0}
    return {"data": [cells], "layout": layout}


def recency(probabilities: Sequence[float], task_count: int, height: int = HEIGHT) -> Figure:
    seen = len(probabilities)
    bars = {
        **{"type": "bar", "x": list(range(1, seen + 1)), "y": list(probabilities)},
        "marker": {"color": [task_colour(task) for task in range(seen)]},
        "hovertemplate": "task %{x}: %{y:.1%}<extra></extra>",
    }
    shares = [f"{task}<br><b>{share:.0%}</b>" for task, share in enumerate(probabilities, 1)]
    if height <= SMALL:
        shares = [
            f"<b>{share:.0%}</b>" if task_count <= 6 else str(task) for task, share in enumerate(probabilities, 1)
        ]
    ticks = {"tickvals": bars["x"], "ticktext": shares, "tickangle": 0} if task_count <= MAX_LABELLED_TASKS else {}
    fair: dict[str, Any] = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": 1 / seen, "y1": 1 / seen}
    fair |= {"line": {"dash": "dash", "color": "#888", "width": 2}, "showlegend": True, "name": f"unbiased: 1/{seen}"}
    layout = {
        "height": height,
        "xaxis": {"range": [0.4, task_count + 0.6], "title": {"text": "task", "standoff": 8}, **ticks},
        "yaxis": {"range": [0, 1.02], "tickformat": ".0%", "title": {"text": "share of the confidence", "standoff": 8}},
        "shapes": [fair],
        "showlegend": True,
        "legend": {"x": 0, "y": 1, "yanchor": "bottom", "orientation": "h"},
    }
    if height <= SMALL:
        layout |= {"xaxis": {"range": [0.5, task_count + 0.5], **ticks}, "showlegend": False}
        layout |= {"yaxis": {"range": [0, 1.02], "tickformat": ".0%", "dtick": 0.5, "ticklabeloverflow": "allow"}}
    return {"data": [bars | {"showlegend": False}], "layout": layout}

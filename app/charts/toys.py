"""The figures of the course's small experiments."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from app.charts.plot import Figure
from ccl.analysis.palette import task_colour
from ccl.teaching import landscape, plane, regression

HEIGHT = 290
SIDES = [[0, "rgba(0,114,178,0.45)"], [0.5, "rgba(128,128,128,0.03)"], [1, "rgba(230,159,0,0.5)"]]
LOSS_LEVEL = 0.1  # the rise in the first task's loss at which its Fisher ellipse is drawn


def _points(x: plane.Floats, y: plane.Floats, task: int, taught: Sequence[int], **marker: Any) -> dict[str, Any]:
    style = {"color": task_colour(task), "size": 8, "opacity": 1 if task in taught else 0.3, **marker}
    return {"x": x.round(2).tolist(), "y": y.round(2).tolist(), "mode": "markers", "marker": style, "hoverinfo": "skip"}


def _frame(across: Sequence[float], up: Sequence[float], ticks: bool = False, height: int = HEIGHT) -> dict[str, Any]:
    axis = {"showticklabels": ticks, "showgrid": ticks, "fixedrange": True, "ticks": ""}
    axes = {"xaxis": axis | {"range": list(across)}, "yaxis": axis | {"range": list(up)}}
    return {"height": height, "showlegend": False, **axes}


def boundary(result: plane.Simulation, network: plane.TanhNetwork, taught: Sequence[int]) -> Figure:
    x, y = np.linspace(-3, 3, 37), np.linspace(-1.8, 1.8, 23)
    field = {"type": "contour", "x": x.round(3).tolist(), "y": y.round(3).tolist(), "hoverinfo": "skip"}
    field |= {"z": network(np.stack(np.meshgrid(x, y), -1)).round(3).tolist(), "zmin": 0, "zmax": 1}
    edge = {"start": 0.5, "end": 0.5, "size": 1, "coloring": "heatmap"}
    traces = [
        field | {"colorscale": SIDES, "showscale": False, "contours": edge, "line": {"width": 2, "color": "#888"}}
    ]
    for task, (points, labels) in enumerate(zip(result.points, result.labels, strict=True)):
        symbols = ["x" if label else "circle" for label in labels]
        traces.append(_points(points[:, 0], points[:, 1], task, taught, symbol=symbols))
    return {"data": traces, "layout": _frame((-3, 3), (-1.8, 1.8))}


def line(result: regression.Simulation, weights: plane.Floats, taught: Sequence[int]) -> Figure:
    ends = [-1.5, 1.5]
    fitted = {
        "x": ends,
        "y": np.polyval(weights, ends).tolist(),
        "mode": "lines",
        "line": {"color": "#888", "width": 3},
    }
    points = [_points(x, y, task, taught) for task, (x, y) in enumerate(zip(result.x, result.y, strict=True))]
    return {"data": [fitted, *points], "layout": _frame(ends, (-2, 3), ticks=True)}


def valleys(result: landscape.Simulation, steps: int) -> Figure:
    x, y = np.linspace(-2.5, 2.5, 41), np.linspace(-3, 3.5, 41)
    grid = np.stack(np.meshgrid(x, y), -1)
    traces: list[dict[str, Any]] = [
        {"type": "contour", "x": x.tolist(), "y": y.tolist(), "z": np.sqrt(task.loss(grid)).round(3).tolist()}
        | {"contours": {"coloring": "none", "start": 0.2, "end": 1.4, "size": 0.3}, "name": f"task {place + 1}'s loss"}
        | {"line": {"color": task_colour(place), "width": 1.5, "smoothing": 1}, "hoverinfo": "skip", "opacity": 0.7}
        for place, task in enumerate((result.first, result.second))
    ]
    turn = np.linspace(0, 2 * np.pi, 50)
    ellipse = result.first.best + np.sqrt(2 * LOSS_LEVEL / result.first.fisher) * np.stack(
        [np.cos(turn), np.sin(turn)], 1
    )
    path = result.path[np.unique(np.geomspace(1, steps + 1, 60).round().astype(int) - 1)]
    free = result.free[np.unique(np.geomspace(1, len(result.free), 60).round().astype(int) - 1)].round(3)
    fisher = {"mode": "lines", "name": "Fisher ellipse", "fill": "toself", "fillcolor": "rgba(238,51,119,0.18)"}
    traces += [
        {"x": ellipse[:, 0].tolist(), "y": ellipse[:, 1].tolist(), "line": {"width": 0}, **fisher},
        {"x": free[:, 0].tolist(), "y": free[:, 1].tolist(), "mode": "lines", "name": "λ = 0"}
        | {"line": {"color": "#888", "width": 3, "dash": "dot"}},
        {"x": path[:, 0].tolist(), "y": path[:, 1].tolist(), "mode": "lines+markers", "name": "the weights"}
        | {"line": {"color": "#E69F00", "width": 4}, "marker": {"size": [0] * (len(path) - 1) + [15], "opacity": 1}},
    ]
    layout = _frame((-2.5, 2.5), (-3, 3.5), ticks=True, height=370)
    layout["xaxis"] |= {"title": {"text": "weight 1"}, "showgrid": False}
    layout["yaxis"] |= {"title": {"text": "weight 2"}, "showgrid": False}
    legend = {"showlegend": True, "legend": {"orientation": "h", "y": 1.02, "yanchor": "bottom"}}
    return {"data": traces, "layout": layout | legend}

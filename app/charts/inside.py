"""Figures of what goes on inside one network."""

from collections.abc import Sequence
from html import escape

import numpy as np

from app.charts.plot import Figure
from app.charts.research import SYMBOLS
from app.charts.training import short
from ccl.analysis.palette import task_colour
from ccl.inspection.feature_map import FeatureMap
from ccl.inspection.layers import Diagnosis

MAX_IN_LEGEND = 20
THEN, NOW, OWN = "#999999", "#0072B2", "#D55E00"


def feature_map(found: FeatureMap, after: int, names: Sequence[str]) -> Figure:
    """A colour for each task, and a marker for each of its classes. Tasks still to come are left out."""
    traces, places = [], found.places[after].round(3)
    for task in np.unique(found.tasks[found.tasks <= after]).tolist():
        for place, label in enumerate(np.unique(found.labels[found.tasks == task])):
            x, y = places[(found.tasks == task) & (found.labels == label)].T.tolist()
            symbol = SYMBOLS[place // 2 % len(SYMBOLS)] + ("-open" if place % 2 else "")
            marker = {"color": task_colour(task), "symbol": symbol, "size": 8, "opacity": 0.8}
            name = f"{task + 1}: {short(names[label], 20)}"
            hover = f"{escape(names[label])}, task {task + 1}"
            traces.append({"x": x, "y": y, "mode": "markers", "marker": marker, "name": name, "hovertext": hover})
    everywhere = np.concatenate(list(found.places.values()))
    axes = [
        {"range": [float(low) - 0.1, float(high) + 0.1], "showticklabels": False, "showgrid": False, "showline": True}
        for low, high in zip(everywhere.min(0), everywhere.max(0), strict=True)
    ]
    layout = {
        "height": 440,
        "showlegend": len(set(zip(found.tasks, found.labels, strict=True))) <= MAX_IN_LEGEND,
        "margin": {"l": 8, "r": 190, "t": 8, "b": 8},  # the legend grows, and must not move the axes
        "xaxis": axes[0] | {"mirror": True},
        "yaxis": axes[1] | {"mirror": True},
    }
    return {"data": [trace | {"hoverinfo": "text"} for trace in traces], "layout": layout}


def probes(found: Diagnosis, then: int, now: int) -> Figure:
    names = [layer.name for layer in found.layers]
    lines = {
        f"Probe after task {then + 1}": (THEN, [layer.probe_then for layer in found.layers]),
        f"Probe after task {now + 1}": (NOW, [layer.probe_now for layer in found.layers]),
    }
    traces: list[Figure] = [
        {"x": names, "y": values, "name": name, "mode": "lines+markers", "marker": {"color": colour, "size": 10}}
        for name, (colour, values) in lines.items()
    ]
    own = {"x": ["own head"], "y": [found.own_accuracy], "name": "Its own answers", "mode": "markers"}
    traces.append(own | {"marker": {"color": OWN, "size": 15, "symbol": "diamond"}})
    return _by_layer(traces, f"accuracy on task {then + 1} (%)", 100)


def similarities(found: Diagnosis) -> Figure:
    bars = {
        **{"type": "bar", "x": [layer.name for layer in found.layers], "showlegend": False},
        **{"y": [layer.similarity for layer in found.layers], "marker": {"color": NOW}, "texttemplate": "%{y:.2f}"},
    }
    return _by_layer([bars], "similarity (CKA)", 1)


def _by_layer(traces: list[Figure], title: str, top: float) -> Figure:
    layout = {
        "height": 340,
        "margin": {"l": 8, "r": 8, "t": 36, "b": 8},
        "legend": {"orientation": "h", "y": 1.02, "yanchor": "bottom"},
        "yaxis": {"title": {"text": title}, "range": [0, top * 1.03]},
    }
    return {"data": [trace | {"cliponaxis": False} for trace in traces], "layout": layout}

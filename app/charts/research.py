"""Figures that compare runs or networks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from app.charts.plot import Figure
from app.charts.training import BLUES, DASHES, WHITE_ABOVE, short
from ccl.analysis.palette import method_colour
from ccl.analysis.statistics import Paired
from ccl.data.dataset import Indices

HEIGHT = 380
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross", "star", "triangle-down", "x")
MAX_NAMED_CLASSES = 20


@dataclass(frozen=True)
class Series:
    label: str
    method: str
    x: Sequence[float]
    y: Sequence[float]
    spread: Sequence[float | None] = ()
    published: bool = False


def lines(series: Sequence[Series], x_title: str, y_title: str, x_axis: Mapping[str, Any] | None = None) -> Figure:
    """Each series has its method's colour and a marker of its own. Published ones are hollow and dotted."""
    traces = []
    for place, one in enumerate(series):
        twins = sum(other.method == one.method for other in series[:place])
        colour = method_colour(one.method)
        traces.append(
            {
                **{"x": list(one.x), "y": list(one.y), "name": short(one.label, 70), "cliponaxis": False},
                "mode": "lines+markers" if len(one.x) > 1 else "markers",
                "line": {"color": colour, "dash": "dot" if one.published else DASHES[twins % len(DASHES)]},
                "marker": {
                    "color": colour,
                    "size": 11,
                    "symbol": SYMBOLS[place % len(SYMBOLS)] + ("-open" if one.published else ""),
                },
                "error_y": {"array": list(one.spread), "visible": any(one.spread), "color": colour},
            }
        )
    layout = {
        "height": HEIGHT,
        "showlegend": True,
        "legend": {"orientation": "h", "y": 1.02, "yanchor": "bottom"},
        "xaxis": {"title": {"text": x_title}, **(x_axis or {})},
        "yaxis": {"title": {"text": y_title}},
    }
    return {"data": traces, "layout": layout}


def over_time(series: Sequence[Series], y_title: str, switches: Sequence[int]) -> Figure:
    figure = lines(series, "training step", y_title, {"showgrid": False})
    for trace in figure["data"]:
        trace["mode"] = "lines" if len(trace["x"]) > 1 else "markers"
    figure["layout"]["yaxis"]["range"] = [-2, 102]
    figure["layout"]["shapes"] = [_guide(step, 0, step, 100) for step in switches]
    return figure


def reliability(series: Sequence[Series]) -> Figure:
    figure = lines(series, "confidence (%)", "accuracy (%)", {"range": [0, 102]})
    figure["layout"]["yaxis"]["range"] = [0, 102]
    figure["layout"]["shapes"] = [_guide(0, 0, 100, 100)]
    return figure


def _guide(x0: float, y0: float, x1: float, y1: float) -> dict[str, Any]:
    return {
        "type": "line",
        "x0": x0,
        "y0": y0,
        "x1": x1,
        "y1": y1,
        "line": {"color": "#888", "width": 1, "dash": "dot"},
    }


def differences(seeds: Sequence[int], paired: Paired) -> Figure:
    dots = {"x": list(paired.differences), "y": [f"seed {seed}" for seed in seeds], "mode": "markers"}
    mean = {"x": [paired.difference], "y": ["mean, 95%"], "mode": "markers"}
    margin = {"array": [paired.interval[1] - paired.difference], "thickness": 3, "width": 8, "color": "#D55E00"}
    traces = [
        dots | {"marker": {"color": method_colour("ccl"), "size": 12}},
        mean | {"marker": {"color": "#D55E00", "size": 14, "symbol": "diamond"}, "error_x": margin},
    ]
    zero = {"zeroline": True, "zerolinecolor": "#888", "zerolinewidth": 2, "rangemode": "tozero"}
    layout = {
        "height": 110 + 24 * len(seeds),
        "showlegend": False,
        "xaxis": {"title": {"text": "gain from shape (points)"}, **zero},
        "yaxis": {"autorange": "reversed"},
    }
    return {"data": traces, "layout": layout}


def gains(by_class: Mapping[str, float]) -> Figure:
    ranked = sorted(by_class.items(), key=lambda item: -item[1])
    bars = {
        **{"type": "bar", "y": [gain for _, gain in ranked], "hovertext": [escape(name) for name, _ in ranked]},
        "marker": {"color": ["#0072B2" if gain > 0 else "#D55E00" for _, gain in ranked]},
        "texttemplate": "%{y:+.0f}" if len(ranked) <= MAX_NAMED_CLASSES else "",
        **{"textposition": "outside", "cliponaxis": False, "hovertemplate": "%{hovertext}: %{y:+.1f}<extra></extra>"},
    }
    layout = {
        "height": HEIGHT,
        "margin": {"l": 8, "r": 8, "t": 24, "b": 8},
        "xaxis": _class_axis([name for name, _ in ranked]),
        "yaxis": {"title": {"text": "gain from shape (points)"}, "zeroline": True, "zerolinecolor": "#888"},
    }
    return {"data": [bars], "layout": layout}


def confusion(counts: Indices, names: Sequence[str]) -> Figure:
    shares = 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    labelled = len(names) <= 10
    cells = {
        **{"type": "heatmap", "z": shares.round(1).tolist(), "zmin": 0, "zmax": 100, "showscale": False},
        **{"colorscale": BLUES, "textfont": {"size": 11}, "meta": {"white_above": WHITE_ABOVE}},
        "text": [[f"{share:.0f}" for share in row] for row in shares] if labelled else [],
        "texttemplate": "%{text}" if labelled else "",
        "hovertemplate": "%{y} taken for %{x}: %{z}%<extra></extra>",
    }
    layout = {
        "height": HEIGHT,
        "xaxis": _class_axis(names) | {"title": {"text": "answer"}, "tickangle": -60},
        "yaxis": _class_axis(names) | {"autorange": "reversed"},
    }
    return {"data": [cells], "layout": layout}


def _class_axis(names: Sequence[str]) -> dict[str, Any]:
    ticks = {"tickvals": list(range(len(names))), "ticktext": [short(name, 16) for name in names]}
    return ticks | {"showticklabels": len(names) <= MAX_NAMED_CLASSES, "showgrid": False, "ticks": ""}

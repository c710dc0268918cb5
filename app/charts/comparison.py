"""Accuracy against a cost, with a point for each method."""

import math
from collections.abc import Sequence
from itertools import cycle
from typing import NamedTuple, get_args

from app.charts.plot import Figure
from ccl.methods.base import Family, Method

HEIGHT = 380
LETTER, LINE = 0.011, 0.05  # the room that a label takes, as shares of the figure's width and height
SYMBOLS = ("square", "circle", "diamond", "triangle-up", "cross")
COLOURS = ("#888888", "#0072B2", "#D55E00", "#009E73", "#CC79A7")
TICKS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)


class Point(NamedTuple):
    method: type[Method]
    cost: float
    accuracy: float

    @property
    def label_width(self) -> float:
        return LETTER * (len(self.method.title) + 2)


def against(points: Sequence[Point], cost: str) -> Figure:
    """The cost is on a logarithmic axis. Where labels would collide, the most accurate method keeps its own."""
    points = [point for point in points if point.cost > 0]
    costs, accuracies = [math.log10(p.cost) for p in points] or [0], [p.accuracy for p in points] or [0]
    left, low, high = min(costs) - 0.1, min(accuracies) - 2, max(accuracies) + 2
    right = max((left + (math.log10(p.cost) - left) / (1 - p.label_width) for p in points), default=1)
    labelled: dict[Point, tuple[float, float, float]] = {}
    for point in sorted(points, key=lambda point: -point.accuracy):
        start, level = (math.log10(point.cost) - left) / (right - left), (point.accuracy - low) / (high - low)
        end = start + point.label_width
        if not any(start < b and a < end and abs(level - other) < LINE for a, b, other in labelled.values()):
            labelled[point] = start, end, level

    traces = []
    for family, colour, symbol in zip(get_args(Family), cycle(COLOURS), cycle(SYMBOLS)):
        own = [point for point in points if point.method.family == family]
        traces.append(
            {"x": [p.cost for p in own], "y": [p.accuracy for p in own], "name": family, "mode": "markers+text"}
            | {"text": [p.method.title if p in labelled else "" for p in own], "textposition": "middle right"}
            | {"hovertext": [p.method.title for p in own], "hovertemplate": "%{hovertext}: %{y:.1f}%, %{x:.1f}×"}
            | {"marker": {"color": colour, "symbol": symbol, "size": 10}}
            | {"textfont": {"size": 12}}
        )
    layout = {
        "height": HEIGHT,
        "xaxis": {"type": "log", "range": [left, right], "tickvals": TICKS, "title": {"text": cost, "standoff": 8}},
        "yaxis": {"range": [low, high], "title": {"text": "average accuracy (%)", "standoff": 8}},
        "showlegend": True,
        "legend": {"orientation": "h", "y": 1, "yanchor": "bottom"},
    }
    return {"data": traces, "layout": layout}

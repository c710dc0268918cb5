"""Accuracy against a cost, with a point for each method."""

import math
from collections.abc import Sequence
from itertools import cycle
from typing import NamedTuple, get_args

from app.charts.plot import Figure
from app.charts.training import short
from ccl.methods.base import Family, Method

HEIGHT = 380
LETTER, LINE = 0.012, 0.055  # the room that a label takes, as shares of the figure's width and height
SYMBOLS = ("square", "circle", "diamond", "triangle-up", "cross")
COLOURS = ("#888888", "#0072B2", "#D55E00", "#009E73", "#CC79A7")
TICKS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)


class Point(NamedTuple):
    method: type[Method]
    cost: float
    accuracy: float
    name: str = ""  # in place of the method's title

    @property
    def label(self) -> str:
        return short(self.name or self.method.title, 30)

    @property
    def label_width(self) -> float:
        return LETTER * (len(self.label) + 1)


def against(points: Sequence[Point], cost: str) -> Figure:
    """The cost is on a logarithmic axis. Each label takes the nearest free place, with a line to its point."""
    points = [point for point in points if point.cost > 0]
    costs, accuracies = [math.log10(p.cost) for p in points] or [0], [p.accuracy for p in points] or [0]
    width, height = 1.3 * (max(costs) - min(costs)) or 1, 1.25 * (max(accuracies) - min(accuracies)) or 10
    left, low = min(costs) - 0.12 * width, min(accuracies) - 0.16 * height
    right, high = left + width, low + height
    spots = {p: ((math.log10(p.cost) - left) / width, (p.accuracy - low) / height) for p in points}
    taken = [(x - LETTER, x + LETTER, y) for x, y in spots.values()]
    labels = []
    for point in sorted(points, key=lambda point: -point.accuracy):
        (x, y), half = spots[point], point.label_width / 2
        places = [
            (x + side * (half + LETTER + gap), y + rise * LINE)
            for rise in sorted(range(-8, 9), key=abs)
            for gap in (0, 0.04, 0.08)
            for side in (1, -1)
        ]
        places.sort(key=lambda place: math.hypot(2 * (abs(place[0] - x) - half), place[1] - y))
        inside = [(u, v) for u, v in places if half <= u <= 1 - half and LINE / 2 <= v <= 1 - LINE / 2] or places
        u, v = min(inside, key=lambda at: sum(_covers(at, half, other) for other in taken))
        taken.append((u - half, u + half, v))
        labels.append(
            {"text": point.label, "x": math.log10(point.cost), "y": point.accuracy}
            | {
                "axref": "x",
                "ayref": "y",
                "ax": left + (u - math.copysign(half, u - x)) * width,
                "ay": low + v * height,
                "font": {"size": 13},
            }
            | {
                "xanchor": "left" if u > x else "right",
                "arrowhead": 0,
                "arrowwidth": 1,
                "arrowcolor": "#8888",
                "standoff": 4,
                "borderpad": 0,
            }
        )

    traces = []
    for family, colour, symbol in zip(get_args(Family), cycle(COLOURS), cycle(SYMBOLS)):
        own = [point for point in points if point.method.family == family]
        traces.append(
            {"x": [p.cost for p in own], "y": [p.accuracy for p in own], "name": family, "mode": "markers"}
            | {"hovertext": [p.label for p in own]}
            | {"hovertemplate": "%{hovertext}: %{y:.1f}%, %{x:.1f}×"}
            | {"marker": {"color": colour, "symbol": symbol, "size": 10}}
        )
    layout = {
        "height": HEIGHT,
        "annotations": labels,
        "xaxis": {"type": "log", "range": [left, right], "tickvals": TICKS, "title": {"text": cost, "standoff": 8}},
        "yaxis": {"range": [low, high], "title": {"text": "average accuracy (%)", "standoff": 8}},
        "showlegend": True,
        "legend": {"orientation": "h", "y": 1, "yanchor": "bottom"},
    }
    return {"data": traces, "layout": layout}


def _covers(label: tuple[float, float], half_width: float, other: tuple[float, float, float]) -> bool:
    (x, y), (start, end, level) = label, other
    return x - half_width < end - 1e-9 and start + 1e-9 < x + half_width and abs(y - level) < 0.99 * LINE

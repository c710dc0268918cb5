"""Figures of runs that only the course and the Methods page draw."""

from collections.abc import Mapping, Sequence
from typing import Any

from app.charts.plot import Figure
from app.charts.training import DASHES, HEIGHT, short, task_axis
from ccl.analysis.history import History
from ccl.analysis.metrics import mean
from ccl.analysis.palette import method_colour
from ccl.methods import METHODS
from ccl.store.manifest import Manifest
from ccl.store.run import Run
from ccl.teaching import compass
from ccl.teaching.readings import old_task_curves


def bars(rows: Sequence[tuple[str, str, float | None]], title: str, percent: bool = True) -> Figure:
    """Each row is a label, a method and a value. None is drawn as a question mark."""
    values = [value or 0 for *_, value in rows]
    trace: dict[str, Any] = {"type": "bar", "orientation": "h", "hoverinfo": "skip"}
    trace |= {"y": [short(label, 40) for label, *_ in rows], "x": values}
    other = "%{x:.3~s}" if max(values, default=0) >= 1000 else "%{x:.3~g}"
    # Rounded here, as an answer's figures are: the browser would round a half the other way.
    texts = ["?" if value is None else f"{value:.0f}%" if percent else other for *_, value in rows]
    trace |= {"texttemplate": texts, "cliponaxis": False}
    trace |= {"textposition": "outside", "marker": {"color": [method_colour(method) for _, method, _ in rows]}}
    layout = {
        "height": 70 + 36 * len(rows),
        "xaxis": {
            "title": {"text": title},
            "range": [1.25 * min([0, *values]), 105 if percent else 1.25 * (max([0, *values]) or 1)],
            "tickformat": "~s" if max(values, default=0) >= 1000 else "",
        },
        "yaxis": {"autorange": "reversed", "ticksuffix": " ", "type": "category"},
    }
    return {"data": [trace], "layout": layout}


def dip(about: Manifest, history: History, method: str, between: bool) -> Figure:
    """The mean accuracy on earlier tasks, at the ends of each task and, if `between`, within it."""
    colour = method_colour(method)
    traces: list[dict[str, Any]] = []
    for curve in old_task_curves(history).values():
        steps, values = zip(*curve, strict=True)
        traces += [{"x": steps, "y": values, "mode": "lines", "line": {"color": colour, "width": 3}}] * between
        dots = {"x": [steps[0], steps[-1]], "y": [values[0], values[-1]]}
        traces.append(dots | {"mode": "markers", "marker": {"color": colour, "size": 13}, "cliponaxis": False})
    up = {"range": [-4, 104], "title": {"text": "accuracy on earlier tasks (%)"}}
    return {"data": traces, "layout": {"height": HEIGHT + 40, "showlegend": False, "yaxis": up} | task_axis(about)}


def mean_accuracy(history: History, network: str) -> float | None:
    """After the last task that has ended."""
    return mean(history.results[max(history.results)]["networks"][network]["accuracy"]) if history.results else None


def star(names: Sequence[str]) -> Figure:
    """The compass's inner level."""
    traces = []
    for place, name in enumerate(names):
        levels = list(compass.inner_level(name).values())
        trace = {
            "type": "scatterpolar",
            "theta": _spokes([*compass.INNER, compass.INNER[0]]),
            "r": [*levels, levels[0]],
        }
        line = {"color": method_colour(name), "dash": DASHES[place], "width": 3}
        fill = {"fill": "toself", "fillcolor": method_colour(name) + "33"}
        traces.append(trace | fill | {"name": METHODS[name].title, "mode": "lines", "line": line})
    return _polar(traces, {"radialaxis": {"range": [-0.3, 2], "tickvals": [1, 2], "showline": False}})


def ring(runs: Sequence[Run]) -> Figure:
    """The compass's outer level, with a band for each run's method."""
    traces = []
    for place, run in enumerate(runs):
        reported, name = list(map(int, compass.outer_level(run).values())), run.config.method
        trace = {"type": "barpolar", "theta": _spokes(compass.OUTER), "r": reported, "base": place, "hoverinfo": "skip"}
        traces.append(trace | {"name": METHODS[name].title, "marker": {"color": method_colour(name)}})
    return _polar(
        traces, {"hole": 0.5, "barmode": "overlay", "radialaxis": {"range": [0, len(runs)], "visible": False}}
    )


def _spokes(keys: Sequence[str]) -> list[str]:
    lowered = {"openness": "<br>openness"}  # at the foot of the ring, it would run into its neighbour
    return [lowered.get(key, key).replace("_", "<br>", 1).replace("_", " ") for key in keys]


def _polar(traces: Sequence[Mapping[str, Any]], polar: Mapping[str, Any]) -> Figure:
    around = {"angularaxis": {"direction": "clockwise", "tickfont": {"size": 11}}}
    legend = {"showlegend": True, "legend": {"orientation": "h", "y": -0.16}}
    layout = {"height": 340, "margin": {"l": 88, "r": 88, "t": 36, "b": 60}, "polar": around | dict(polar)}
    return {"data": list(traces), "layout": layout | legend}

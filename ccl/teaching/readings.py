"""The figures that a lesson can read off a finished run: every metric, and a few more."""

from collections.abc import Callable
from statistics import fmean

from ccl.analysis.history import History
from ccl.analysis.metrics import mean_of_known
from ccl.analysis.summary import METRICS
from ccl.errors import UserError, unknown
from ccl.events import Result
from ccl.store.run import Run


def old_task_curves(history: History) -> dict[int, list[tuple[int, float]]]:
    """For each task after the first, the steps probed within it and the mean accuracy there on earlier tasks."""
    curves: dict[int, list[tuple[int, float]]] = {}
    for probe in history.probes:
        if task := probe["task"]:
            curves.setdefault(task, []).append((probe["step"], mean_of_known(probe["accuracy"][:task])))
    return curves


def _final(run: Run) -> Result:
    return run.history().results[len(run.manifest.tasks) - 1]


def _memory(run: Run) -> float:
    """All that the method holds at the end. One that pools the tasks also needs all their images."""
    return _final(run)["memory_bytes"] + (run.manifest.stream_bytes if run.config.method_type.pools_tasks else 0)


def _dip(run: Run) -> float:
    """How far the earlier tasks sink, during a task, below both where they start and where they end: the mean."""
    curves = [[accuracy for _, accuracy in curve] for curve in old_task_curves(run.history()).values()]
    return fmean(min(curve[0], curve[-1]) - min(curve) for curve in curves)


def _move(run: Run, important: bool) -> float:
    """How far the most important quarter of the weights moves in a task, or the rest."""
    last = {event["task"]: event["report"] for event in run.history().mechanisms}
    moves = [report["distance"] for report in last.values() if report["kind"] == "importance"]
    return fmean(fmean(task[-len(task) // 4 :] if important else task[: -len(task) // 4]) for task in moves)


def _owned(run: Run) -> list[float]:
    report = run.history().mechanisms[-1]["report"]
    return report["owned"] if report["kind"] == "ownership" else []


_MORE: dict[str, tuple[str, Callable[[Run], float]]] = {
    "memory": ("Bytes held", _memory),
    "first_parameters": ("Parameters after task 1", lambda run: run.history().results[0]["parameters"]),
    "dip": ("Dip after a switch", _dip),
    "last_task_share": (
        "The last task's share of the confidence",
        lambda run: (_final(run)["networks"][run.manifest.predictor]["task_probabilities"] or [])[-1] or 0,
    ),
    "important_move": ("Move of the important weights", lambda run: _move(run, True)),
    "other_move": ("Move of the other weights", lambda run: _move(run, False)),
    "first_task_owns": ("The first task's share of the network", lambda run: _owned(run)[0]),
    "last_task_owns": ("The last task's share of the network", lambda run: _owned(run)[-1]),
}
TITLES = {name: metric.title for name, metric in METRICS.items()} | {name: title for name, (title, _) in _MORE.items()}


def read(run: Run, figure: str) -> float | None:
    """None where the run has no such figure, or not yet."""
    if figure in METRICS:
        return run.metrics[figure]
    try:
        return _MORE[figure][1](run)
    except (LookupError, ValueError):
        return None


def show(figure: str, value: float) -> str:
    if figure in METRICS:
        return METRICS[figure].show(value)
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def network_accuracy(run: Run, network: str) -> float:
    if network not in run.manifest.networks:
        raise unknown("network", network, run.manifest.networks)
    return mean_of_known(_final(run)["networks"][network]["accuracy"])


def figure_named(words: str) -> str:
    """A figure by its name, or as it is written in a sentence."""
    name = "_".join(words.lower().replace("-", " ").split())
    name = "average_accuracy" if name == "accuracy" else name
    if name not in TITLES:
        raise unknown("figure", name, TITLES)
    return name


def required(run: Run, figure: str, label: str) -> float:
    if (value := read(run, figure)) is None:
        raise UserError(f"The run '{label}' has no {figure}: that figure is undefined for its method or scenario.")
    return value

"""Figures that the lessons read off a finished run."""

from statistics import fmean

from ccl.analysis.history import History
from ccl.analysis.metrics import mean_of_known
from ccl.events import Score
from ccl.store.run import Run


def metric(run: Run, name: str = "average_accuracy") -> float:
    value = run.metrics[name]
    assert value is not None, f"{name} is undefined for {run.id}"
    return value


def final(run: Run, network: str | None = None) -> Score:
    """A network's scores at the end: by default, those of the one that predicts."""
    result = run.history().final
    assert result is not None, f"{run.id} has not finished"
    return result["networks"][network or run.manifest.predictor]


def memory_bytes(run: Run) -> int:
    """All that the method holds at the end. One that pools the tasks also needs all their images."""
    result = run.history().final
    assert result is not None, f"{run.id} has not finished"
    return result["memory_bytes"] + (run.manifest.stream_bytes if run.config.method_type.pools_tasks else 0)


def network_accuracies(run: Run) -> dict[str, float]:
    return {network: mean_of_known(final(run, network)["accuracy"]) for network in run.manifest.networks}


def old_task_curves(history: History) -> dict[int, list[tuple[int, float]]]:
    """For each task after the first, the steps probed within it and the mean accuracy there on earlier tasks."""
    curves: dict[int, list[tuple[int, float]]] = {}
    for probe in history.probes:
        if task := probe["task"]:
            curves.setdefault(task, []).append((probe["step"], mean_of_known(probe["accuracy"][:task])))
    return curves


def hidden_dip(history: History) -> float:
    """How far the earlier tasks sink, during a task, below both where they start and where they end: the mean."""
    curves = [[accuracy for _, accuracy in curve] for curve in old_task_curves(history).values()]
    return fmean(min(curve[0], curve[-1]) - min(curve) for curve in curves)

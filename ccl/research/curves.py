"""The curves of a group of runs, for the app's charts and the exported ones."""

from collections.abc import Callable, Sequence

from ccl.analysis import calibration
from ccl.analysis.metrics import mean_of_known
from ccl.research.compare import Group

Curve = tuple[list[float], list[float]]
Of = Callable[[Group], Curve]

DIP = "Accuracy on the first task during training. The stability gap is the dip just after each later task begins."
ANYTIME = "Accuracy on the test images of all tasks so far, during training. Its mean is the anytime accuracy."
RELIABILITY = (
    "The final answers, binned by confidence. A network on the diagonal is right as often as it is sure; "
    "below it, it is overconfident. Bins of under ten images are left out."
)


def first_task(group: Group) -> Curve:
    return _mean([[(e["step"], e["accuracy"][0]) for e in history.evaluations] for history in group.histories])


def all_so_far(group: Group) -> Curve:
    return _mean([[(e["step"], e["pooled_accuracy"]) for e in history.evaluations] for history in group.histories])


def reliability(group: Group) -> Curve:
    return calibration.diagram(group.reliability) if group.reliability else ([], [])


def switches(groups: Sequence[Group]) -> list[int]:
    """The steps at which the tasks change, if all the runs agree on them."""
    ends = {
        tuple(run.manifest.task_ends[:-1]) for group in groups if group.histories[0].evaluations for run in group.runs
    }
    return [end for end in ends.pop() if end] if len(ends) == 1 else []


def _mean(runs: list[list[tuple[int, float | None]]]) -> Curve:
    """All runs of a group are evaluated at the same steps, though some may go on for longer."""
    columns = list(zip(*runs, strict=False))
    return [points[0][0] for points in columns], [mean_of_known(value for _, value in points) for points in columns]

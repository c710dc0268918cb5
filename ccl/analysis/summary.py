"""All of a run's metrics, by name, with the words that explain them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from ccl.analysis import calibration
from ccl.analysis import metrics as m
from ccl.analysis.history import History


@dataclass(frozen=True)
class Metric:
    title: str
    meaning: str
    pattern: str = "{:.1f}"
    better: Literal[1, 0, -1] = 1  # higher, neither, lower
    exactly: str = ""  # for a paper's caption, where the meaning is too loose

    @property
    def definition(self) -> str:
        return self.exactly or self.meaning[0].lower() + self.meaning[1:].removesuffix(".")

    def show(self, value: m.Value) -> str:
        return "n/a" if value is None else self.pattern.format(value)


PERCENT, POINTS, SCORE, COUNT = "{:.1f}%", "{:+.1f}", "{:.2f}", "{:,.0f}"
METRICS = {
    "average_accuracy": Metric(
        "Average accuracy",
        "Mean accuracy over all tasks, at the end.",
        PERCENT,
        exactly="unweighted mean of the tasks' final accuracies, in percent",
    ),
    "task_il_accuracy": Metric(
        "Task-IL accuracy",
        "The same, when each image's task is given away. It needs two classes or more in each task.",
        PERCENT,
        exactly="mean final accuracy with the outputs restricted to each image's task",
    ),
    "pooled_accuracy": Metric(
        "Pooled accuracy",
        "Accuracy over all test images together, at the end.",
        PERCENT,
        exactly="final accuracy on all test images together, in percent",
    ),
    "average_incremental_accuracy": Metric(
        "Average incremental accuracy",
        "Accuracy on all test images so far, averaged over the ends of all tasks.",
        PERCENT,
    ),
    "anytime_accuracy": Metric(
        "Anytime accuracy", "Accuracy on the tasks so far, averaged over the evaluations during training.", PERCENT
    ),
    "plasticity": Metric("Plasticity", "Mean accuracy on each task just after learning it.", PERCENT),
    "stability": Metric("Stability", "Mean accuracy on all tasks but the last, at the end.", PERCENT),
    "minimum_accuracy": Metric(
        "Minimum accuracy", "Mean of each earlier task's lowest accuracy since it was learned.", PERCENT
    ),
    "worst_case_accuracy": Metric(
        "Worst-case accuracy", "Mean accuracy with the earlier tasks at their lowest and the last as it ends.", PERCENT
    ),
    "forgetting": Metric(
        "Forgetting",
        "Points that the earlier tasks have lost since their best.",
        better=-1,
        exactly="mean drop of the earlier tasks from their best accuracy, the final one included, in points",
    ),
    "signed_forgetting": Metric(
        "Signed forgetting",
        "The same, but a task that ends on its best counts below 0.",
        better=-1,
        exactly="mean drop of the earlier tasks from their best accuracy before the last task (Chaudhry et al., 2018)",
    ),
    "backward_transfer": Metric(
        "Backward transfer", "Points that the earlier tasks have gained since they were learned.", POINTS
    ),
    "best_backward_transfer": Metric(
        "Best-so-far backward transfer",
        "The same, counted from each task's best: minus the forgetting.",
        POINTS,
        exactly="mean change of the earlier tasks from their best accuracy, in points",
    ),
    "forward_transfer": Metric(
        "Forward transfer", "Points above the untrained network on each task, just before it.", POINTS
    ),
    "calibration_error": Metric(
        "Calibration error",
        "Points between how sure the final answers are and how often they are right.",
        better=-1,
        exactly=f"expected calibration error of the final answers over {calibration.BINS} equally wide bins, in points",
    ),
    "omega_base": Metric("Ω base", "Accuracy on task 1 along the way, over a matching JOINT run's.", SCORE),
    "omega_new": Metric("Ω new", "Mean accuracy on each task after the first, just after learning it.", PERCENT),
    "omega_all": Metric(
        "Ω all",
        "Accuracy on all images seen so far, over that JOINT run's on task 1.",
        SCORE,
        exactly="mean accuracy on all test images so far, over a matching JOINT run's on task 1",
    ),
    "compute_score": Metric("Compute score", "ε passes over the data, over the arithmetic spent; 1 is best.", SCORE),
    "compute_epsilon": Metric("ε", "The compute score's scale: the run's epochs, so plain SGD scores 1.", COUNT, 0),
    "model_size_score": Metric("Model-size score", "The first size over later sizes; 1 means no growth.", SCORE),
    "storage_score": Metric("Storage score", "1 minus the share of the training data that is stored.", SCORE),
    "parameters": Metric("Parameters", "Weights in all of the method's networks, at the end.", COUNT, 0),
    "stored_bytes": Metric("Stored bytes", "Images and logits in the buffer, at the end.", COUNT, 0),
    "flops": Metric("Operations", "Floating-point operations spent on learning.", "{:.2e}", 0),
}


def headline_metric(runs: Iterable[Mapping[str, m.Value]]) -> str:
    """The metric by which runs with these metrics are ranked, tuned and chosen: the accuracy on all test images.

    It goes by the usual name, average accuracy, where the two are one number. A mean over tasks is another number,
    and misleads, where the tasks differ in size or are scored on each other's images.
    """
    same = all(abs((run["average_accuracy"] or 0) - (run["pooled_accuracy"] or 0)) < 1e-6 for run in runs)
    return "average_accuracy" if same else "pooled_accuracy"


def headline(metrics: Mapping[str, m.Value]) -> m.Value:
    """One run's figure in that metric."""
    return metrics[headline_metric([metrics])]


def measure(
    history: History, predictor: str, epochs: int | None, stream_bytes: int, ideal: m.Value
) -> dict[str, m.Value]:
    """Every metric in METRICS. `ideal` is a matching JOINT run's accuracy on the first task.

    `epochs` is None where a budget took their place.
    """
    if history.final is None:
        return dict.fromkeys(METRICS)
    r, results = history.matrix(predictor), list(history.results.values())
    pooled = [result["networks"][predictor]["pooled_accuracy"] for result in results]
    parameters, stored, spent, single_pass = (
        [result[key] for result in results] for key in ("parameters", "stored_bytes", "flops", "single_pass_flops")
    )
    in_turn = len(results) == len(r)  # JOINT has no course to average over
    evaluations = history.evaluations if in_turn else []
    during, bins = [event["accuracy"] for event in evaluations], history.final["networks"][predictor].get("reliability")
    return {
        "average_accuracy": m.average_accuracy(r),
        "task_il_accuracy": m.average_accuracy(history.matrix(predictor, "task_il")),
        "pooled_accuracy": pooled[-1],
        "average_incremental_accuracy": m.average_incremental_accuracy(pooled) if in_turn else None,
        "anytime_accuracy": m.anytime_accuracy([event["pooled_accuracy"] for event in evaluations]),
        "plasticity": m.plasticity(r),
        "stability": m.stability(r),
        "minimum_accuracy": m.minimum_accuracy(r, during),
        "worst_case_accuracy": m.worst_case_accuracy(r, during),
        "forgetting": m.forgetting(r),
        "signed_forgetting": m.signed_forgetting(r),
        "backward_transfer": m.backward_transfer(r),
        "best_backward_transfer": m.best_backward_transfer(r),
        "forward_transfer": m.forward_transfer([e["next_accuracy"] for e in results], (history.untrained or [])[1:]),
        "calibration_error": calibration.calibration_error(bins) if bins else None,
        "omega_base": m.omega_base(r, ideal),
        "omega_new": m.omega_new(r),
        "omega_all": m.omega_all(pooled, ideal),
        "compute_score": m.compute_score(single_pass, spent, epochs),
        "compute_epsilon": epochs,
        "model_size_score": m.model_size_score(parameters),
        "storage_score": m.storage_score(stored, stream_bytes),
        "parameters": parameters[-1],
        "stored_bytes": stored[-1],
        "flops": sum(spent),
    }

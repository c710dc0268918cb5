"""What a run comes to: its metrics, and the remarks that keep them from being misread."""

from collections.abc import Sequence

import streamlit as st

from app import navigation
from app.text import notice, sentence, table
from app.watch.moment import Moment, side_by_side, titles
from app.workspace import workspace
from ccl.analysis.summary import METRICS
from ccl.settings import published
from ccl.store.run import Run

LEADING_METRICS = ("average_accuracy", "forgetting", "backward_transfer", "plasticity", "stability")
NEAR_LAST_TASK_ONLY = 1.5  # times the accuracy of knowing one task and no other


def metrics(moments: Sequence[Moment]) -> None:
    sentence("Metrics describe a finished run. n/a means undefined here; Ω needs a JOINT run with the same settings.")
    for _ in side_by_side(moments):
        pass
    values = [moment.run.metrics for moment in moments]
    rows = {key: [m.title, *(m.show(run[key]) for run in values), m.meaning] for key, m in METRICS.items()}
    headers = ["Metric", *(moment.title for moment in moments), "Meaning"]
    table(headers, [rows.pop(key) for key in LEADING_METRICS], prose_columns=1)
    table(headers, list(rows.values()), prose_columns=1, folded_under=f"{len(rows)} more metrics")
    for moment in moments:
        if reference := moment.run.reference:
            sentence(f"{moment.title}'s Ω is measured against {reference.run}: {reference.accuracy:.1f}% on task 1.")


def commands(runs: Sequence[Run]) -> None:
    for run, title in zip(runs, titles(runs), strict=True):
        if workspace().may_use(run.config.dataset):
            sentence(f"{title} is run {run.id}. This command repeats it:")
            st.code(run.config.command(), "bash", wrap_lines=True)


def outcome(runs: Sequence[Run]) -> tuple[str, str]:
    """A sentence on what the percentages of finished runs measure, and one on what happened."""
    fates = []
    for run, title in zip(runs, titles(runs), strict=True):
        first_task = [row[0] for row in run.accuracy if row[0] is not None]
        fates.append(f"{title} went from {first_task[0]:.0f}% to {first_task[-1]:.0f}%")
    count = len(runs[0].manifest.tasks)
    return (
        f"Mean accuracy is the share of test images that a network now gets right, averaged over all {count} tasks.",
        f"While they learned the later tasks, on task 1 {' and '.join(fates)}.",
    )


def remarks(runs: Sequence[Run]) -> None:
    reused = [run.config.method_type.title for run in runs if run.id in st.session_state.get("reused", ())]
    if reused:
        notice(f"{' and '.join(reused)}: a run with these very settings existed already, so it is the one shown.")
    if not all(map(workspace().owns, runs)):
        notice("This is a shared link, so you can look at the run but not change it. Start trains one of your own.")
    elif any(workspace().wants(run.id) and workspace().shares(run) for run in runs):
        notice("Other visitors asked for the same training, so it cannot be paused. Stop gives you your own copy.")
    if any(run.config.parent and run.history().final and None in run.accuracy[-1] for run in runs):
        notice("Blank cells are earlier tasks whose test images could not be found. They are not scored as zero.")
    for leak in dict.fromkeys(leak for run in runs for leak in run.manifest.leaks):
        notice(leak, "warning")
    for run in runs:
        step = run.history().environment.get("step", "")
        if "because" in step:
            notice(f"{run.config.method_type.title} runs {step}. The result is the same, only slower.", "warning")
        for figure in published.beside(run.config):
            notice(figure.sentence())
        _explain_failure_in_class_il(run)


def _explain_failure_in_class_il(run: Run) -> None:
    method = run.config.method_type
    if method.family != "regularisation" or run.config.scenario != "class":
        return
    accuracy = run.read_status().average_accuracy
    if accuracy is not None and accuracy < NEAR_LAST_TASK_ONLY * 100 / len(run.manifest.tasks):
        told = run.metrics["task_il_accuracy"]
        notice(
            f"{method.title}'s {accuracy:.0f}% is no bug. It protects what each task learned, but it never sees "
            "classes of two tasks together, so it cannot learn to tell them apart and answers with the newest."
            + ("" if told is None else f" Told each image's task, this same network scores {told:.0f}%.")
        )
        if told is not None:
            label = f"Try {method.title} against SGD in Task-IL"
            navigation.link("train", label, dataset=run.config.dataset, scenario="task", methods=f"sgd,{method.name}")

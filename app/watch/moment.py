"""A run as it stood at the point of the timeline that is on show."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape

from app import sheet
from app.text import duration, notice
from ccl.analysis.history import History
from ccl.analysis.metrics import mean
from ccl.analysis.palette import method_colour
from ccl.events import Measure
from ccl.hosting.workspace import JobStatus
from ccl.inspection.insides import position
from ccl.inspection.snapshot import Snapshot, snapshot
from ccl.settings.fields import as_text
from ccl.store.run import Run, Status

MAX_COLUMNS = 3
LONG_NAME = 13  # letters; more do not fit beside the score in half of a step's stage


@dataclass(frozen=True)
class Moment:
    run: Run
    history: History
    after_task: int | None = None  # None is the latest
    label: str = ""
    caption: str = ""  # in place of the run's present state, when it is played back
    job: JobStatus | None = None

    @staticmethod
    def of(run: Run, after_task: int | None = None, job: JobStatus | None = None, label: str = "") -> "Moment":
        """A task that the run has not finished gives its latest state."""
        history = run.history()
        if after_task is None or after_task not in history.results:
            return Moment(run, history, label=label, job=job)
        return Moment(run, history.until(history.results[after_task]["step"], after_task), after_task, label)

    @staticmethod
    def at_frame(run: Run, frame: int, label: str = "", caption: str = "recorded") -> "Moment":
        """Of a finished run that is played back."""
        return Moment(run, run.history().until(*position(run.manifest, frame)), label=label, caption=caption)

    @property
    def title(self) -> str:
        return self.label or self.run.config.method_type.title

    @property
    def key(self) -> str:
        return self.label or self.run.id

    @property
    def settled(self) -> bool:
        """Whether this is the end of a task, where all test images were scored."""
        result = self.history.results.get(self.history.task)
        return result is not None and result["step"] == self.history.step

    def reading(self, measure: Measure, network: str | None = None) -> Sequence[float | None] | None:
        """The newest values: exact at the end of a task, and from the latest probe within one."""
        if self.settled:
            return self.history.results[self.history.task]["networks"][network or self.run.manifest.predictor][measure]
        return self.history.probes[-1][measure] if self.history.probes else None

    def snapshot(self) -> Snapshot | None:
        return snapshot(self.run, self.after_task)


def titles(runs: Sequence[Run]) -> list[str]:
    """Each run's method, with its ablations and whatever else sets it apart from the other runs of that method."""

    def title(run: Run) -> str:
        own, usual = run.config.flat(), run.config.usual_switches()
        switches = [key for key, value in run.config.params.items() if isinstance(value, bool | str)]
        twins = [other.config.flat() for other in runs if other.config.method == run.config.method and other != run]
        twins = [twin for twin in twins if all(twin.get(key) == own[key] for key in switches)]
        told = [_setting(key, own[key]) for key in switches if key not in usual]
        # A preset's values follow the buffer, so the settings come first, and only as many as tell the runs apart.
        for key in own:
            if len(alike := [twin for twin in twins if twin.get(key) == own[key]]) < len(twins):
                told.append(_setting(key, own[key]))
                twins = alike
        told += [f"run {run.id.rpartition('-')[2]}"] * bool(twins)
        return run.config.method_type.title + (f" ({', '.join(told)})" if told else "")

    return [title(run) for run in runs]


def _setting(key: str, value: object) -> str:
    name = key.removesuffix("_size").replace("_", " ")
    return f"no {name}" if value is False else name if value is True else f"{name} {as_text(value)}"


def side_by_side(
    moments: Sequence[Moment], network: str = "", measure: Measure = "accuracy", most: int = MAX_COLUMNS
) -> Iterator[Moment]:
    """Give each moment a column under its headline, and yield it while that column is open."""
    per_row = math.ceil(len(moments) / math.ceil(len(moments) / most))  # as even as the fewest rows allow
    for first in range(0, len(moments), per_row):
        for column, moment in zip(sheet.columns(per_row), moments[first:], strict=False):
            with column:
                headline(moment, network, measure)
                yield moment


def headline(moment: Moment, network: str = "", measure: Measure = "accuracy") -> None:
    """The figure is the mean of the newest row that a heatmap of `network` and `measure` shows."""
    run, history = moment.run, moment.history
    words, exact = "mean accuracy" if measure == "accuracy" else "Task-IL accuracy", moment.settled
    values: Sequence[float | None] | None = None
    if network in ("", run.manifest.predictor):
        values = moment.reading(measure)
    elif network in run.manifest.networks and history.results:  # it is scored only at the end of a task
        last = max(history.results)
        values, exact = history.results[last]["networks"][network][measure], True
        words = f"{run.config.network_title(network)}: {words}" + ("" if moment.settled else f" after task {last + 1}")
    if values and None in values:
        words += f" on {len(values) - list(values).count(None)} of {len(values)} tasks"
    accuracy = mean(value for value in values or () if value is not None)
    score = "" if accuracy is None else f"{accuracy:.1f}%" if exact else f"≈{accuracy:.0f}%"
    run_status = run.read_status()
    state = moment.caption or _state(moment, run_status.status)
    kind = "measure usual" if words == "mean accuracy" else "measure"  # only that one may give way in a narrow column
    named = f'<span class="{kind}">{escape(words)}</span>' if score else ""
    # In a narrow column the last of these give way whole.
    facts = "".join(f"<small>{escape(fact)}</small>" for fact in re.split(r"(?= · | in \d)", state))
    sheet.html(
        f'<div class="runner" style="--method:{method_colour(run.config.method)}">'
        f'<span class="name{" long" * (len(moment.title) > LONG_NAME)}">{escape(moment.title)}</span>'
        f'<span class="state" title="{escape(state)}">{facts}</span>'
        f'{named}<span class="score" title="Mean accuracy on the tasks so far">{score}</span>'
        f'<div class="bar"><div style="width:{100 * moment.history.step / run.manifest.steps:.1f}%"></div></div></div>'
    )
    if run_status.error:
        notice(run_status.error, "error")


def _state(moment: Moment, status: Status) -> str:
    run, history = moment.run, moment.history
    if moment.after_task is not None:
        return f"after task {moment.after_task + 1}"
    device = history.environment.get("device_name", "")
    if status == "finished":
        return f"finished in {duration(history.seconds)} · {device}"
    position = f"step {history.step:,} of {run.manifest.steps:,}"
    job, total = moment.job, run.manifest.steps
    if job and job.place:
        wait = f" · about {duration(job.wait_seconds)} to wait" if job.wait_seconds else ""
        return f"queued · place {job.place} in line{wait}"
    if status != "running":
        return f"{status} · {position}"
    if not history.step and run.config.head and job and job.progress < 1:
        return f"computing features · {job.progress:.0%}"
    if not history.step:
        return f"starting · {device}"
    slowed = job.seconds_per_task * len(run.manifest.tasks) if job else 0
    left = max(history.seconds / history.step, slowed / total) * (total - history.step)
    return f"{position} · {duration(left)} left · {device}"

"""A run as it stood at the point of the timeline that is on show."""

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
from ccl.inspection.snapshot import Snapshot, snapshot
from ccl.store.run import Run, Status

MAX_COLUMNS = 3


@dataclass(frozen=True)
class Moment:
    run: Run
    history: History
    after_task: int | None = None  # None is the latest
    label: str = ""
    caption: str = ""  # in place of the run's present state, when it is played back
    job: JobStatus | None = None

    @staticmethod
    def of(run: Run, after_task: int | None = None, job: JobStatus | None = None) -> "Moment":
        """A task that the run has not finished gives its latest state."""
        history = run.history()
        if after_task is None or after_task not in history.results:
            return Moment(run, history, job=job)
        return Moment(run, history.until(history.results[after_task]["step"], after_task), after_task)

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


def side_by_side(moments: Sequence[Moment]) -> Iterator[Moment]:
    """Give each moment a column under its headline, and yield it while that column is open."""
    per_row = 2 if len(moments) == 4 else min(len(moments), MAX_COLUMNS)
    for first in range(0, len(moments), per_row):
        for column, moment in zip(sheet.columns(per_row), moments[first:], strict=False):
            with column:
                headline(moment)
                yield moment


def headline(moment: Moment) -> None:
    run, accuracy = moment.run, mean(moment.reading("accuracy") or [])
    score = "" if accuracy is None else f"{accuracy:.1f}%" if moment.settled else f"≈{accuracy:.0f}%"
    standing = run.read_status()
    state = moment.caption or _state(moment, standing.status)
    measure = '<span class="measure">mean accuracy</span>' if score else ""
    sheet.html(
        f'<div class="runner" style="--method:{method_colour(run.config.method)}">'
        f'<span class="name">{escape(moment.title)}</span>'
        f'<span class="state" title="{escape(state)}">{escape(state)}</span>'
        f'{measure}<span class="score" title="Mean accuracy on the tasks so far">{score}</span>'
        f'<div class="bar"><div style="width:{100 * moment.history.step / run.manifest.steps:.1f}%"></div></div></div>'
    )
    if standing.error:
        notice(standing.error, "error")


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

"""A run's events as TensorBoard's curves."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from ccl.errors import UserError
from ccl.events import Event, Score
from ccl.paths import expanded
from ccl.store.run import Run


def prepare(folder: Path) -> None:
    """Fails before anything trains."""
    if not find_spec("tensorboard"):
        raise UserError('--tensorboard needs TensorBoard. Install it with: pip install ".[tensorboard]"')
    expanded(folder).mkdir(parents=True, exist_ok=True)


@contextmanager
def logging(run: Run, folder: Path) -> Iterator[Callable[[Event], None]]:
    """Logs what the run has done so far, and yields a callback for the rest."""
    prepare(folder)
    from tensorboard.compat.proto.event_pb2 import Event as Record
    from tensorboard.compat.proto.event_pb2 import SessionLog
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(expanded(folder) / run.id, flush_secs=5) as writer:

        def log(event: Event) -> None:
            if event["event"] == "start":  # TensorBoard then drops the steps that a resumed run takes again
                restart = Record(session_log=SessionLog(status=SessionLog.START))
                writer.file_writer.add_event(restart, event["step"] + 1 if event["step"] else 0)
            for tag, value in scalars(event).items():
                writer.add_scalar(tag, value, event["step"])

        for event in run.events():
            log(event)
        yield log


def write(runs: Iterable[Run], folder: Path) -> None:
    for run in runs:
        with logging(run, folder):
            pass


def scalars(event: Event) -> dict[str, float]:
    if event["event"] == "loss":
        return {f"loss/{name}": value for name, value in event["losses"].items()}
    if event["event"] == "probe" or event["event"] == "evaluation":
        return _accuracies(event["event"], event)
    if event["event"] == "task":
        scores = (_accuracies(f"accuracy of {name}", score) for name, score in event["networks"].items())
        return {tag: value for tagged in scores for tag, value in tagged.items()}
    return {}


def _accuracies(section: str, score: Score) -> dict[str, float]:
    by_task = {f"{section}/task {task}": value for task, value in enumerate(score["accuracy"], 1)}
    tagged = {f"{section}/all so far": score["pooled_accuracy"], **by_task}
    return {tag: value for tag, value in tagged.items() if value is not None}

"""The views of the simulations, which are small enough to be computed on the spot."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from app import sheet
from app.charts import toys
from app.charts.plot import plot
from app.course.frame import Frame
from app.text import sentence
from ccl.teaching import landscape, plane, regression

LANDSCAPE_FRAMES = 30


def boundary(frame: Frame) -> None:
    result: plane.Simulation = frame.simulation
    words = "The network answers ● on blue and ✕ on orange. Each colour is a task."
    sentence(f"{words} Faded points are not being trained on.")
    for order, taught in _orders(frame.number, plane.FRAMES_PER_TASK, len(result.points)):
        network = getattr(result, order)[frame.number]
        plot(toys.boundary(result, network, taught), order, words)
        sentence("Accuracy on each task: " + ", ".join(f"{a:.0f}%" for a in result.accuracy(network)))


def line(frame: Frame) -> None:
    result: regression.Simulation = frame.simulation
    words = "A straight line, fitted by gradient descent."
    sentence(f"{words} Faded points are not being trained on.")
    for order, taught in _orders(frame.number, regression.FRAMES_PER_TASK, len(result.x)):
        weights = getattr(result, order)[frame.number]
        plot(toys.line(result, weights, taught), order, words)
        sentence("Error: " + ", ".join(f"{e:.2f} on task {t}" for t, e in enumerate(result.errors(weights), 1)))


def _orders(frame: int, frames_per_task: int, tasks: int) -> Iterator[tuple[str, Sequence[int]]]:
    """Open a column for each order of training, and yield it with the tasks that are being taught."""
    task = max(frame - 1, 0) // frames_per_task
    one_by_one, mixed = sheet.columns(2)
    with one_by_one:
        sentence(f"Sequential: now task {task + 1}", strong=True)
        yield "sequential", [task]
    with mixed:
        sentence("Interleaved: all tasks in every batch", strong=True)
        yield "interleaved", range(tasks)


def valleys(frame: Frame) -> None:
    result: landscape.Simulation = frame.simulation
    words = "Contours are each task's loss. The weights start at task 1's best, and are trained on task 2."
    steps = round(landscape.STEPS ** (frame.number / LANDSCAPE_FRAMES)) if frame.number else 0  # most happens early
    first, second = (float(task.loss(result.path[steps])) for task in (result.first, result.second))
    sentence(words)
    plot(toys.valleys(result, steps), "valleys", words)
    sentence(f"After {steps:,} steps, the loss is {first:.2f} on task 1 and {second:.2f} on task 2.")


class Toy(NamedTuple):
    draw: Callable[[Frame], None]
    teaser: int
    last: int


TOYS = {
    "plane": Toy(boundary, plane.FRAMES_PER_TASK, plane.FRAMES_PER_TASK * len(plane.CENTRES)),
    "line": Toy(line, regression.FRAMES_PER_TASK, regression.FRAMES_PER_TASK * len(regression.HEIGHTS)),
    "landscape": Toy(valleys, 0, LANDSCAPE_FRAMES),
}

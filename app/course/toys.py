"""The steps whose experiments are small enough to be computed on the spot."""

from collections.abc import Iterator, Sequence

from app import sheet
from app.charts import toys
from app.charts.plot import plot
from app.course.slide import Slide
from app.text import sentence
from ccl.teaching import landscape, plane, regression

SEED = 0
LANDSCAPE_FRAMES = 30


def boundary(slide: Slide) -> None:
    units = slide.pick("Hidden units", "units", {4: "4", 16: "16", 64: "64"}, 16)
    result, words = (
        plane.experiment(SEED, units),
        "The network answers ● on blue and ✕ on orange. Each colour is a task.",
    )

    def draw(frame: int) -> None:
        sentence(f"{words} Faded points are not being trained on.")
        for order, taught in _orders(frame, plane.FRAMES_PER_TASK, len(result.points)):
            network = getattr(result, order)[frame]
            plot(toys.boundary(result, network, taught), order, words)
            sentence("Accuracy on each task: " + ", ".join(f"{a:.0f}%" for a in result.accuracy(network)))

    with slide.stage:
        slide.player.show(draw, len(result.sequential) - 1, plane.FRAMES_PER_TASK, slide.revealed)
    slide.explain(SEED, units)


def line(slide: Slide) -> None:
    centre = slide.pick("Task 2 lies at x =", "centre", {x: f"{x:g}" for x in (-1.0, -0.5, 0.0, 0.5)}, 0.0)
    result, words = regression.experiment(SEED, centre), "A straight line, fitted by gradient descent."

    def draw(frame: int) -> None:
        sentence(f"{words} Faded points are not being trained on.")
        for order, taught in _orders(frame, regression.FRAMES_PER_TASK, len(result.x)):
            weights = getattr(result, order)[frame]
            plot(toys.line(result, weights, taught), order, words)
            sentence("Error: " + ", ".join(f"{e:.2f} on task {t}" for t, e in enumerate(result.errors(weights), 1)))

    with slide.stage:
        slide.player.show(draw, len(result.sequential) - 1, regression.FRAMES_PER_TASK, slide.revealed)
    slide.explain(SEED, centre)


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


def valleys(slide: Slide) -> None:
    default = 1.0 if slide.revealed else 0.0
    strength = slide.slider(
        "λ", "strength", landscape.STRENGTHS, default, format_func="{:g}".format, disabled=not slide.revealed
    )
    result = landscape.experiment(SEED, strength)
    words = "Contours are each task's loss. The weights start at task 1's best, and are trained on task 2."

    def draw(frame: int) -> None:
        steps = round(landscape.STEPS ** (frame / LANDSCAPE_FRAMES)) if frame else 0  # most happens early
        first, second = (float(task.loss(result.path[steps])) for task in (result.first, result.second))
        sentence(words)
        plot(toys.valleys(result, steps), "valleys", words)
        sentence(f"After {steps:,} steps, the loss is {first:.2f} on task 1 and {second:.2f} on task 2.")

    with slide.stage:
        slide.player.show(draw, LANDSCAPE_FRAMES, 0 if slide.revealed else LANDSCAPE_FRAMES, slide.revealed)
    slide.explain(SEED)

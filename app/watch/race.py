"""The race as a film: each run's curves, beside CCL at work. Home plays the recorded one."""

from collections.abc import Callable, Sequence

from app import pictures, sheet
from app.charts import training
from app.charts.plot import plot
from app.live import feeds, screen
from app.navigation import RECORDINGS
from app.watch import diagram, measurements
from app.watch.moment import Moment, headline, side_by_side, titles
from ccl.inspection.insides import FRAMES_PER_TASK
from ccl.store.run import Run

SECONDS, TICK_SECONDS = 20, 0.1
FIRST_FRAME = 2  # before it, no curve has begun
CURVES_HEIGHT = 126


def recorded() -> list[Run]:
    return [Run(RECORDINGS / method) for method in ("sgd", "ccl")]


def last_frame(runs: Sequence[Run]) -> int:
    return FRAMES_PER_TASK * len(runs[0].manifest.tasks)


def draw(runs: Sequence[Run], frame: int, with_images: bool = True) -> None:
    moments = [Moment.at_frame(run, frame, title) for run, title in zip(runs, titles(runs), strict=True)]
    pictures.mark_task(min(moment.history.task for moment in moments))
    if not with_images or len(runs) != 2 or not diagram.suits(runs[1]):
        for moment in side_by_side(moments):
            plot(training.curves(moment.run.manifest, moment.history), f"curves-{moment.key}", measurements.CURVES)
        return
    curves, networks = sheet.columns([1, 1.1])
    with curves:
        for moment in moments:
            headline(moment)
            figure = training.curves(moment.run.manifest, moment.history, CURVES_HEIGHT)
            figure["layout"]["meta"] = {"sketch": True}  # see assets/web/sketch.js
            plot(figure, f"sketch-{moment.key}", measurements.CURVES)
    with networks:
        diagram.draw(moments[1])


def draw_networks(runs: Sequence[Run], frame: int) -> None:
    moment = Moment.at_frame(runs[0], frame)
    headline(moment)
    diagram.draw(moment)


def play(runs: Sequence[Run], draw: Callable[[Sequence[Run], int], None] = draw) -> None:
    """Over and over, in the browser. Each frame is drawn once for all visitors."""
    last = last_frame(runs)
    feed = feeds.shared((draw, *runs), feeds.Feed(lambda frame: draw(runs, frame), dict, float("inf"), last + 1))
    player = {"cue": "race", "frame": FIRST_FRAME, "playing": True, "loop": True, "last": last}
    player |= {"seconds": SECONDS, "tick": TICK_SECONDS}
    screen.mount("recorded-race", {"feed": feed.token, "picture": feed.picture(FIRST_FRAME).content, "player": player})

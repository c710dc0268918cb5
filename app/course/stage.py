"""A step's experiment, ready to be drawn and answered. The app, the site and the check all go through this."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace

from app.course import folder, toys
from app.course.frame import Frame, StepView
from app.course.views import VIEWS
from app.text import notice
from app.watch.moment import Moment
from ccl.errors import UserError, unknown
from ccl.inspection.insides import FRAMES_PER_TASK
from ccl.store.run import Run
from ccl.teaching import readings
from ccl.teaching.steps import Outcome, Variant


@dataclass
class Stage:
    variant: Variant
    runs: Mapping[str, Run]
    origin: str = "recorded"
    edits: Hashable = None
    view: StepView | None = field(init=False)

    def __post_init__(self) -> None:
        self.simulation = self.variant.simulate()
        self.view, self.figures = view_of(self.variant)

    @staticmethod
    def recorded(variant: Variant) -> "Stage":
        runs = {}
        for label, spec in variant.runs.items():
            with variant.step.blaming("runs", label):
                if (run := folder.recording(spec)) is None:
                    spec.config()  # a wrong setting is the likelier cause
                    raise UserError(f"The run '{label}' is not recorded yet. `ccl course check FOLDER` records it.")
                if run.status != "finished":
                    raise UserError(f"The recording of '{label}' is damaged. `ccl course check FOLDER` repairs it.")
                runs[label] = run
        return Stage(variant, runs)

    @property
    def last(self) -> int:
        """The number of the last frame. A view without a timeline has only frame 0."""
        if self.simulation:
            return toys.TOYS[str(self.variant.block.simulation["name"])].last
        return FRAMES_PER_TASK * max(len(run.manifest.tasks) for run in self.runs.values()) if self._plays else 0

    @property
    def teaser(self) -> int:
        """The frame before the guess: the end of task 1 or, for a view of mechanisms, their first report."""
        if self.simulation:
            return toys.TOYS[str(self.variant.block.simulation["name"])].teaser
        reporting = [run for run in self.runs.values() if self.view is VIEWS["mechanism"] and run.history().mechanisms]
        frames = range(FRAMES_PER_TASK, self.last + 1)
        return next((at for at in frames if all(_at(run, at).history.mechanisms for run in reporting)), 0)

    @property
    def _plays(self) -> bool:
        return self.view is not None and self.view.timeline

    def draw(self, number: int, revealed: bool = True) -> None:
        def moment(run: Run) -> Moment:
            return replace(_at(run, number) if self._plays else Moment.of(run), caption=self.origin)

        self.draw_moments(moment, self.origin, number, revealed)

    def draw_moments(self, of: Callable[[Run], Moment], origin: str, number: int = 0, revealed: bool = True) -> None:
        moments = [replace(of(run), label=label) for label, run in self.runs.items()]
        if self.view:
            with self.variant.step.blaming("view"):
                frame = Frame(
                    self.variant, moments, self.simulation, number, revealed, origin, self.figures, self.edits
                )
                self.view.draw(frame)

    def outcome(self) -> Outcome:
        return self.variant.outcome(self.runs, self.simulation)

    def explain(self, guess: int | None) -> None:
        """A guess is judged only on the experiment that it was about."""
        variant, outcome = self.variant, self.outcome()
        if not variant.is_asked:
            return notice(f"With these settings: {outcome.answer}. {outcome.evidence}")
        verdict = f"The answer here: {outcome.answer}."
        if guess is not None:
            verdict = "✓ Right." if variant.choices[guess] in outcome.right else f"✗ {verdict}"
        other_way = f"This time it went the other way. The usual answer: {outcome.usual}."
        words = f"{verdict} {outcome.evidence}\n{other_way if outcome.usual else outcome.because}"
        notice(words.strip(), "warning" if outcome.usual else "info")


def view_of(variant: Variant) -> tuple[StepView | None, list[str]]:
    """The view, and the figures that are named after it."""
    with variant.step.blaming("view"):
        if not (variant.runs or variant.block.view):
            toy = toys.TOYS.get(str(variant.block.simulation.get("name")))
            return StepView(toy.draw) if toy else None, []
        name, *figures = variant.block.view.lower().replace(",", " ").split() or ["curves"]
        if not (view := VIEWS.get(name) or VIEWS.get(name + "s") or VIEWS.get(name.removesuffix("s"))):
            raise unknown("view", name, VIEWS)
        if view.needs_runs and not variant.runs:
            raise UserError("A view draws runs, and this step has none. Add them under a line [runs].")
        if len(figures) > view.figures:
            raise UserError(f"The view {name} takes {view.figures or 'no'} figures after its name.")
        return view, list(map(readings.figure_named, figures))


def _at(run: Run, frame: int) -> Moment:
    """A run with fewer tasks than the others waits at its end."""
    return Moment.at_frame(run, min(frame, FRAMES_PER_TASK * len(run.manifest.tasks)))

"""What a step's view is given to draw."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from app.course.stored import Extra
from app.page_state import PageState
from app.text import sentence
from app.watch.moment import Moment
from ccl.store.run import Run
from ccl.teaching import readings
from ccl.teaching.steps import Variant


@dataclass(frozen=True)
class Frame:
    variant: Variant
    moments: Sequence[Moment]  # one for each of the variant's runs
    simulation: Any
    number: int
    revealed: bool
    origin: str  # recorded, or how a live run stands
    figures: Sequence[str]  # named after the view, as in "bars forgetting"
    edits: Any

    def value(self, moment: Moment, figure: str, hidden: bool = False) -> float | None:
        """A finished run's figure. A `hidden` one waits for the guess, unless the lesson gives it away."""
        waits = hidden and not self.revealed and moment.label not in self.variant.block.given
        return None if waits or not moment.history.final else readings.read(moment.run, figure)

    def say_origin(self) -> None:
        """For a view without a headline over each run."""
        sentence(f"{self.origin[0].upper()}{self.origin[1:]}. {self.variant.block.caption}".strip())


@dataclass(frozen=True)
class StepView:
    """`draw` makes a sheet, for all viewers and for the site."""

    draw: Callable[[Frame], None]
    timeline: bool = True
    figures: int = 0  # the most that may be named after it
    needs: Extra | None = None  # of a recording
    needs_runs: bool = True
    published: bool = False  # it shows a paper's figures, and no run that could be taken along
    editor: Callable[[Mapping[str, Run], PageState], Hashable] | None = None  # widgets, which only the app has

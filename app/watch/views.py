"""The views of a run. To add one, write a function that draws some moments as a sheet, and list it here."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from app.page_state import PageState
from app.watch import images, measurements, mechanism, overview, verdicts
from ccl.store.run import Run


@dataclass(frozen=True)
class View:
    """`draw` is run once for all viewers and on any thread, so it has no widgets and knows no session."""

    title: str
    draw: Callable[..., None]  # takes the moments, and then each of the settings
    settings: Callable[[Sequence[Run], PageState], tuple[Hashable, ...]] = lambda runs, state: ()  # draws their widgets
    beneath: Callable[[Sequence[Run]], None] = lambda runs: None  # what only this viewer gets
    suits: Callable[[Sequence[Run]], bool] = lambda runs: True
    shows_images: bool = False  # of the dataset, which a shared link keeps private
    settings_below: bool = False  # beside the timeline
    has_timeline: bool = True


def _sliders(runs: Sequence[Run], state: PageState) -> tuple[str, int]:
    return images.corruption_sliders(state)


VIEWS = {
    "overview": View("Overview", overview.draw, _sliders, settings_below=True),
    "curves": View("Curves", measurements.curves),
    "heatmap": View("Heatmap", measurements.heatmaps, measurements.heatmap_switches),
    "mechanism": View(
        "Mechanism", mechanism.beside_heatmaps, suits=lambda runs: any(map(mechanism.has_one, runs)), shows_images=True
    ),
    "shape": View("Sobel view", images.shape, shows_images=True),
    "recency": View("Recency", measurements.recency),
    "corruption": View("Corruption", images.corruption, _sliders, shows_images=True, settings_below=True),
    "buffer": View("Buffer", images.buffer, shows_images=True),
    "losses": View("Losses", measurements.losses),
    "metrics": View("Metrics", verdicts.metrics, beneath=verdicts.commands, has_timeline=False),
}

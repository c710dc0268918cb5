"""Which cue each of a run's networks leans on, after each task."""

from functools import lru_cache, partial

import streamlit as st

from app import exports
from app.jobs import Measurement, measured
from app.page_state import PageState
from app.pictures import show_captioned, show_drawing
from app.text import sentence, table
from app.workbench.scope import Scope
from ccl.export import shape_figures, shape_report
from ccl.export.drawing import Drawing
from ccl.hosting.limits import inference_seconds
from ccl.inspection import reliance
from ccl.inspection.reliance import VIEWS, Reliance
from ccl.store.restore import experiment_of
from ccl.store.run import Run


def show(scope: Scope, state: PageState) -> None:
    run, scenario, images = scope.run, scope.learner.scenario, scope.images(shape_report.IMAGES)
    passes = len(VIEWS) * len(run.manifest.networks) * images * (len(scope.saved) + 1) // 2
    key = f"reliance {run.id} {run.manifest.created} {images}"
    asked = Measurement(
        key, partial(reliance.measure, run, images), lambda: inference_seconds(experiment_of(run), passes)
    )
    sentence("Take one cue out of the test images, and see how much accuracy is left.")
    chart, examples = st.columns([3, 2], gap="large")
    with examples:
        shown = reliance.examples(scenario)
        for view, title in shape_figures.VIEW_TITLES.items():
            sentence(title, strong=True)
            show_captioned([(image, "") for image in shown[view]], "tiles")
    with chart:
        (found,) = measured([asked], "Measure", "run")
        if found is None:
            return
        lines = _lines(run, found)
        ends = [f"{name}: {line[-1].cue or 'none of the three'}." for name, line in lines.items()]
        sentence(f"What each relies on most at the end, on {found[-1].images:,} test images. {' '.join(ends)}", True)
        show_drawing(drawing := _drawing(run, tuple(found)))
        figures = shape_report.reliance_table(lines)
        with st.container(horizontal=True):
            exports.of_figures({"reliance": drawing, "without-cues": shape_figures.suppressed(scenario)})
            exports.download("CSV", "reliance.csv", lambda: shape_report.reliance_csv({run: found}))
            exports.download("LaTeX table", "reliance.tex", figures.latex)
    with st.expander("The figures"):
        table(list(figures.headers), figures.texts(), prose_columns=1)


def _lines(run: Run, found: list[Reliance]) -> dict[str, list[Reliance]]:
    return {run.config.network_title(network): line for network, line in shape_report.by_network(found).items()}


@lru_cache(maxsize=8)
def _drawing(run: Run, found: tuple[Reliance, ...]) -> Drawing:
    return shape_figures.reliance({name: [line] for name, line in _lines(run, list(found)).items()})

"""Shape against texture, for runs, timm classifiers and a user's own checkpoint."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path

import streamlit as st

from app import exports
from app.jobs import Measurement, follow, measured
from app.page_state import PageState
from app.pictures import show_captioned, show_drawing
from app.text import notice, sentence, table
from app.workbench import choosing
from app.workspace import refusable, workspace
from ccl.data import cue_conflict
from ccl.data.cue_conflict import CREDIT, Stimuli
from ccl.data.own.files import signature
from ccl.data.own.names import some
from ccl.data.public import stimuli as standard
from ccl.errors import UserError
from ccl.export import shape_report
from ccl.export.drawing import Drawing
from ccl.hosting.limits import inference_seconds
from ccl.inspection import observers, shape_bias
from ccl.inspection.shape_bias import ShapeBias
from ccl.inspection.snapshot import final_snapshot
from ccl.jobs.control import Progress
from ccl.networks.catalog import TIMM
from ccl.networks.weights import Weights
from ccl.paths import expanded
from ccl.store.restore import experiment_of
from ccl.store.run import Run

SUGGESTED = ("timm:resnet18.tv_in1k", "timm:resnet50.tv_in1k")
MOST_MODELS = 6
MODELS_HELP = "Your runs, or type timm:NAME for any timm classifier. Its weights are downloaded when it is scored."


def show(run: Run | None, runs: Sequence[Run], state: PageState) -> None:
    is_local, titles = not workspace().hosted, choosing.titles(runs)
    left, right = st.columns([3, 2], vertical_alignment="bottom")
    with right:
        folder = _typed(state, "stimuli", "Folder of stimuli", "The downloaded ones") if is_local else ""
    wanted = state.names("models", run.id if run and _knows_some(run) else "")
    names = [name for name in wanted if name in titles or (is_local and name.startswith(TIMM))][:MOST_MODELS]
    left.multiselect(
        "Models",
        list(dict.fromkeys([*titles, *(SUGGESTED if is_local else ()), *names])),
        format_func=lambda name: titles.get(name, name),
        accept_new_options=is_local,
        max_selections=MOST_MODELS,
        help=MODELS_HELP if is_local else None,
        **state.bind("models", names),
    )
    if others := [name for name in wanted if name not in names]:
        why = "they are neither your runs nor timm:NAME" if is_local else "this server scores only your own runs"
        notice(f"Left out, since {why}: {some(others)}.", "warning")
    own = _own_checkpoint(state) if is_local else None
    sentence("Each picture has one thing's shape and another's texture. Which of the two does a model name?")
    if not (folder or standard.is_ready()):
        return _offer_download()

    stimuli = cue_conflict.read(folder or standard.folder())
    asked = [_of_run(run, stimuli) for run in runs if run.id in names]
    asked += [_of_timm(stimuli, name) for name in names if name not in titles]
    asked += [_of_timm(stimuli, *own)] if own else []
    results = [result for found in measured(asked, "Score", "model") if found for result in found]
    if stimuli.ignored:
        notice(f"Left out, as they are not named like cat1-elephant2.png: {some(stimuli.ignored)}.", "warning")
    if results:
        _show_results(results, stimuli)
    show_captioned(shape_report.conflicts(stimuli, results))
    st.caption(f"The standard stimuli and people's answers: {CREDIT}.")


def _show_results(results: Sequence[ShapeBias], stimuli: Stimuli) -> None:
    figures, drawings = shape_report.bias_table(results), _drawings(tuple(results), stimuli)
    for warning in figures.warnings:
        notice(warning, "warning")
    table(list(figures.headers), figures.texts())
    sentence(" ".join([figures.caption, *dict.fromkeys(shape_report.matching(one) for one in results if one.run)]))
    with st.container(horizontal=True):
        exports.of_figures(drawings)
        exports.download("CSV", "shape-bias.csv", lambda: shape_report.bias_csv(results).encode("utf-8-sig"))
        exports.download("LaTeX table", "shape-bias.tex", figures.latex)
    show_drawing(drawings["shape-bias"])


@lru_cache(maxsize=1)
def _drawings(results: tuple[ShapeBias, ...], stimuli: Stimuli) -> dict[str, Drawing]:
    return shape_report.bias_figures(results, stimuli)


def _knows_some(run: Run) -> bool:
    return len({cue_conflict.category(name) for name in run.manifest.classes} & cue_conflict.IMAGENET.keys()) > 1


def _typed(state: PageState, key: str, label: str, placeholder: str) -> str:
    st.text_input(label, placeholder=placeholder, **state.bind(key, state.get(key)))
    return state.get(key).strip().strip('"')  # Windows copies a path in quotes


def _own_checkpoint(state: PageState) -> tuple[str, Path, Path | None] | None:
    with st.expander("Your own checkpoint"), st.container(horizontal=True):
        weights = _typed(state, "weights", "File of weights", "model.pt")
        name = _typed(state, "architecture", "Its architecture in timm", "resnet18").removeprefix(TIMM)
        classes = _typed(state, "classes", "File of classes, one a line", "ImageNet's 1,000")
    if weights and not name:
        notice("Name the checkpoint's architecture, such as resnet18.")
    return (TIMM + name, expanded(weights), expanded(classes) if classes else None) if weights and name else None


def _offer_download() -> None:
    user, key, size = workspace(), f"download {standard.NAME}", f"{standard.SIZE_BYTES / 1e6:,.0f} MB"
    if user.hosted:
        return notice(f"This server has no stimuli. Its host gets them with: ccl data fetch {standard.NAME}")
    notice(f"Give a folder of stimuli, or download the standard ones ({CREDIT}). {standard.instructions()}")
    if not follow([key], "Downloading") and st.button(f"Download {size}", icon=":material/download:"):
        with refusable():
            user.submit(key, standard.fetch)
        st.rerun()


def _of_run(run: Run, stimuli: Stimuli) -> Measurement[list[ShapeBias]]:
    def work(progress: Progress, threads: int | None) -> list[ShapeBias]:
        each = observers.of_run(final_snapshot(run))
        return [
            shape_bias.measure(observer, stimuli, _part(progress, place, len(each)), threads)
            for place, observer in enumerate(each)
        ]

    passes = len(run.manifest.networks) * (len(stimuli.conflicts) + len(stimuli.edges) + len(stimuli.silhouettes))
    key = f"shape bias {run.id} {run.manifest.created} {stimuli.digest}"
    return Measurement(key, work, lambda: inference_seconds(experiment_of(run), passes))


def _of_timm(
    stimuli: Stimuli, name: str, weights: Path | None = None, classes: Path | None = None
) -> Measurement[list[ShapeBias]]:
    def work(progress: Progress, threads: int | None) -> list[ShapeBias]:
        if not weights:
            Weights(name).fetch(progress)
        return [shape_bias.measure(observers.of_timm(name, weights, classes), stimuli, progress, threads)]

    for file in (weights, classes):
        if file and not file.is_file():
            raise UserError(f"There is no file at '{file}'. Check the path.")
    files = [signature(file) for file in (weights, classes) if file]
    return Measurement(f"shape bias {name} {files} {stimuli.digest}", work)


def _part(progress: Progress, place: int, parts: int) -> Callable[[int, int], None]:
    return lambda done, total: progress(place * total + done, parts * total)

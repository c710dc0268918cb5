"""Several runs under the 19 corruptions."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from statistics import fmean

import streamlit as st

from app.charts import research
from app.charts.plot import plot
from app.jobs import follow
from app.page_state import PageState
from app.pictures import show_captioned
from app.text import counted, notice, sentence, table
from app.watch.images import corruption_sliders
from app.workbench import subject
from app.workspace import refusable, workspace
from ccl.analysis.metrics import not_scored
from ccl.errors import UserError
from ccl.hosting.limits import inference_seconds
from ccl.inspection import robustness
from ccl.inspection.snapshot import final_snapshot
from ccl.store.restore import experiment_of
from ccl.store.run import Run
from ccl.vision.corruptions import CORRUPTIONS, SEVERITIES, corrupt

SECONDS_TO_CORRUPT = 5e-5  # one image, roughly
SIZES = {"few": 50, "quick": 500, "all": None}  # test images
SETS = {15: "The standard 15", 19: "All 19"}


def accuracies(runs: Sequence[Run], labels: Sequence[str], state: PageState) -> None:
    sizes = {name: f"About {images} test images" if images else "All test images" for name, images in SIZES.items()}
    with suppress(UserError):  # without their images, runs still have their kept results
        most = max(len(experiment_of(run).scenario.test) for run in runs)
        sizes = {name: title for name, title in sizes.items() if (SIZES[name] or 0) < most}
    with st.container(horizontal=True):
        count = state.segments("Corruptions", "set", SETS)
        images = SIZES[state.segments("Images", "images", sizes, "all")]  # as `ccl robustness`
    results = [robustness.kept(run, images) for run in runs]
    missing = {f"robustness {run.id} {images}": run for run, result in zip(runs, results, strict=True) if not result}
    if (
        missing
        and not follow(list(missing), "Evaluating")
        and st.button(f"Evaluate {counted(len(missing), 'run')}", type="primary")
    ):
        with refusable():
            for key, run in missing.items():
                scored = len(CORRUPTIONS) * len(SEVERITIES) * (images or len(experiment_of(run).scenario.test))
                seconds = inference_seconds(experiment_of(run), scored) + scored * SECONDS_TO_CORRUPT
                workspace().submit(key, partial(robustness.evaluate, run, images, threads=workspace().threads), seconds)
        st.rerun()

    known = [(run, label, result) for run, label, result in zip(runs, labels, results, strict=True) if result]
    if not known:
        words = f"Each run is scored {len(CORRUPTIONS) * len(SEVERITIES)} times, on noisy, blurred and weathered"
        return sentence(f"{words} test images. Fewer images give a quicker look. The results are kept.")
    for _, label, result in known:
        if "not_scored" in result:
            notice(f"{label}: {not_scored(result['not_scored'])}", "warning")
    names = [name for name, corruption in CORRUPTIONS.items() if corruption.standard or count == 19]
    lines = [
        research.Series(
            label,
            run.config.method,
            [0, 1, 2, 3, 4, 5],
            [result["clean"], *map(fmean, zip(*map(result["corruptions"].get, names), strict=True))],
        )
        for run, label, result in known
    ]
    chart, figures = st.columns(2, gap="large")
    with chart:
        words = f"Accuracy as the damage grows, averaged over {count} corruptions. Severity 0 is the clean image."
        sentence(words)
        plot(research.lines(lines, "severity", "accuracy (%)", {"dtick": 1}), "severities", words)
    with figures:
        sentence("Accuracy (%) under each corruption, averaged over the five severities.")
        rows = [
            [CORRUPTIONS[name].title, *(f"{fmean(r['corruptions'][name]):.1f}" for *_, r in known)] for name in names
        ]
        summary = [
            ["Test images", *(f"{result['images']:,}" for *_, result in known)],
            ["Clean", *(f"{line.y[0]:.1f}" for line in lines)],
            ["Mean, corrupted", *(f"{fmean(line.y[1:]):.1f}" for line in lines)],
        ]
        table(["Corruption", *(line.label for line in lines)], summary + rows)


def one_image(runs: Sequence[Run], labels: Sequence[str], state: PageState) -> None:
    states = [final_snapshot(run) for run in runs]
    chosen = subject.pick(state, lambda: states[0].scenario)
    name, severity = corruption_sliders(state)
    if chosen is None or (told := subject.pick_task(state, chosen, states)) is None:
        return
    rows = []
    for learner, label in zip(states, labels, strict=True):
        clean, task = chosen.fitted(learner)[None], min(told, learner.task)
        chances = [
            learner.probabilities(view, task, learner.method.predictor)[0]
            for view in (clean, corrupt(clean, name, severity))
        ]
        rows.append([label, *(f"{learner.outputs[p.argmax()]}, {p.max():.0%}" for p in chances)])
    small = chosen.fitted(states[0])
    pictures = [(chosen.image, chosen.caption), (corrupt(chosen.image[None], name, severity)[0], "Damaged")]
    if small is not chosen.image:
        pictures.append((corrupt(small[None], name, severity)[0], "Damaged at the networks' size"))
    sentence(f"Each run's answer and its confidence, before and after the damage. {CORRUPTIONS[name].note}")
    shown, answered = st.columns(2, gap="large")
    with shown:
        show_captioned(pictures, "wide")
    with answered:
        table(["Run", "Clean", "Damaged"], rows)

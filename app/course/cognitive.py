"""The steps that build CCL up: its memories, and its shape learner."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from app import sheet
from app.charts import lessons
from app.charts.plot import plot
from app.course.families import titles
from app.course.screening import screen
from app.course.slide import Slide
from app.pictures import picture
from app.text import sentence
from app.watch import measurements
from app.watch.moment import Moment
from ccl.data import bundled
from ccl.methods import METHODS
from ccl.settings import published
from ccl.store.run import Run
from ccl.teaching import specs
from ccl.teaching.readings import metric
from ccl.vision.shape import sobel

MODULES = ("Replay", "+ semantic memory", "+ shape learner", "+ sharing")
NETWORKS = {"working": "working model", "shape": "shape learner", "semantic": "semantic memory"}
ACCURACY = "mean accuracy so far (%)"
SCALES = {
    "lecture": "Recorded with one seed: a small CNN on a fifth of the images.",
    "seminar": "Recorded with one seed: a narrow ResNet-18 on all the images, for 3 epochs a task, untuned.",
    "paper": "Published by Gowda et al. (2023), Table 1: ResNet-18 on all the images, for 50 epochs a task.",
}


def modules(slide: Slide) -> None:
    count = slide.pick("Build", "modules", dict(enumerate(MODULES)))

    def draw(moments: Sequence[Moment]) -> None:
        diagram, chart = sheet.columns([5, 6])
        with diagram:
            sheet.html(_diagram(moments[0], sharing=count == len(MODULES) - 1))
        with chart:
            measurements.curves(moments)

    screen(slide, {"CCL": specs.MODULES[count]}, draw)


def _diagram(moment: Moment, sharing: bool) -> str:
    about = moment.run.manifest

    def box(network: str, role: str) -> str:
        if network not in about.networks:
            return f'<div class="box absent {network}"><b>{NETWORKS[network]}</b>{role}</div>'
        accuracy = lessons.mean_accuracy(moment.history, network)
        score = "" if accuracy is None else f"<big>{accuracy:.0f}%</big>"
        answers = ", and answers" if network == about.predictor else ""
        return f'<div class="box {network}"><b>{NETWORKS[network]}</b>{role}{answers}{score}</div>'

    def arrow(text: str, present: bool, place: str = "") -> str:
        return f'<div class="arrow {place}{"" if present else " absent"}">{text}</div>'

    shape, semantic = "shape" in about.networks, "semantic" in about.networks
    parts = [
        f'<div class="box data"><b>new images, and {moment.run.config.buffer_size} stored</b></div>',
        *(arrow("↓ pixels", True), "<div></div>", arrow("↓ edges", shape)),
        *(box("working", "learns fast"), arrow("⇄", sharing, "sideways"), box("shape", "sees outlines")),
        *(arrow("averaged ↓ ↑ teaches", semantic), "<div></div>", arrow("↑ teaches", semantic and shape)),
        box("semantic", "changes slowly"),
    ]
    return f'<div class="diagram">{"".join(parts)}</div>'


def horizon(slide: Slide) -> None:
    tasks = slide.slider("Horizon, in tasks", "horizon", list(specs.HORIZONS), 0.7, format_func="{:g}".format)

    def draw(moments: Sequence[Moment]) -> None:
        measurements.curves(moments)
        if moments[0].history.final:
            sentence(
                "Plasticity {plasticity:.0f}%, stability {stability:.0f}%.".format_map(moments[0].run.metrics), True
            )

    screen(slide, {"Semantic memory": specs.HORIZONS[tasks]}, draw)


def recency(slide: Slide) -> None:
    rival = slide.pick("Beside CCL", "method", titles("sgd", "er"), "er")
    shown = {METHODS[rival].title: specs.spec(rival), "CCL": specs.CCL}
    screen(slide, shown, measurements.recency)


def photographs(slide: Slide) -> None:
    measures = {"average_accuracy": "Class-IL", "task_il_accuracy": "Told the task"}
    measure = slide.pick("Scoring", "measure", measures)

    def draw(moments: Sequence[Moment]) -> None:
        known = [m.run.metrics[measure] if slide.revealed or m.title in ("SGD", "JOINT") else None for m in moments]
        words = "Recorded on CIFAR-10 (Krizhevsky, 2009): five tasks, 1,000 training images a class, one seed."
        sentence(words)
        rows = [(m.title, m.run.config.method, value) for m, value in zip(moments, known, strict=True)]
        plot(lessons.bars(rows, "average accuracy (%)"), "photographs", words)

    shown = {METHODS[name].title: spec for name, spec in specs.PHOTOGRAPHS.items()}
    screen(slide, shown, draw, timeline=False, live=False)


def scale(slide: Slide) -> None:
    chosen = slide.pick("Scale", "scale", {name: name.title() for name in SCALES}, "seminar")
    source = specs.PHOTOGRAPHS if chosen == "lecture" else specs.SEMINAR

    def accuracy(run: Run) -> float | None:
        if chosen != "paper":
            return metric(run)
        return next((figure.mean for figure in published.beside(run.config)), None)

    def draw(moments: Sequence[Moment]) -> None:
        rows = [(m.title, m.run.config.method, value) for m in moments if (value := accuracy(m.run)) is not None]
        words = f"Class-IL on CIFAR-10 (Krizhevsky, 2009), with 200 stored images. {SCALES[chosen]}"
        sentence(words)
        plot(lessons.bars(rows, "average accuracy (%)"), "scale", words)

    screen(slide, {METHODS[name].title: source[name] for name in specs.SEMINAR}, draw, timeline=False, live=False)


def shortcut(slide: Slide) -> None:
    strength = slide.pick("The tint gives away", "tint", {share: f"{share:.0%}" for share in specs.TINTS}, 0.95)

    def draw(moments: Sequence[Moment]) -> None:
        sheet.html(_tinted(strength))
        rows = [
            (f"CCL's {NETWORKS[network]}" if m.title == "CCL" else m.title, m.run.config.method, accuracy)
            for m in moments
            for network in m.run.manifest.networks
            for accuracy in [lessons.mean_accuracy(m.history, network) if slide.revealed else None]
        ]
        words = f"Accuracy where the tint is random ({moments[-1].caption or 'training live'})."
        sentence(words)
        plot(lessons.bars(rows, ACCURACY), "shortcut", words)

    screen(slide, dict(zip(("ER", "CCL"), specs.TINTS[strength], strict=True)), draw, timeline=False)


@lru_cache
def _tinted(strength: float) -> str:
    """Four images each of three classes, as in training and as in testing."""
    data = bundled.fashion_colour(strength)
    train, test = (
        np.concatenate([split.images[split.labels == label][:4] for label in (0, 1, 7)])
        for split in (data.train, data.test)
    )
    rows = {"Training": train, "Testing": test, "Its edges": sobel(test)}
    cells = (f"<span>{name}</span>{picture(np.hstack(list(images)), name, 'large')}" for name, images in rows.items())
    return f'<div class="strips">{"".join(cells)}</div>'

"""The steps on real images that introduce forgetting, the scenarios and the three families of methods."""

from collections.abc import Sequence
from typing import Literal

from app import method_table, sheet
from app.charts import lessons
from app.charts.plot import plot
from app.course.screening import screen
from app.course.slide import Slide
from app.pictures import picture, task_card
from app.text import counted, sentence
from app.watch import mechanism
from app.watch.measurements import curves, heatmaps
from app.watch.moment import Moment, headline
from ccl.data.scenario import TITLES, Kind
from ccl.methods import METHODS
from ccl.teaching import exhibits, specs
from ccl.teaching.specs import on_mlp

STRUCTURES = ("xdg", "separate", "pnn")


def titles(*methods: str) -> dict[str, str]:
    return {name: METHODS[name].title for name in methods}


def images(slide: Slide) -> None:
    view = slide.pick("Show", "view", {"curves": "Curves", "heatmap": "Heatmap"})
    screen(slide, {"SGD": specs.SGD, "JOINT": specs.JOINT}, curves if view == "curves" else heatmaps)


def scenarios(slide: Slide) -> None:
    method = slide.pick("Method", "method", titles("sgd", "ewc", "er", "ccl"))
    screen(slide, {TITLES[scenario]: on_mlp(method, scenario) for scenario in specs.SCENARIOS}, curves)


def table(slide: Slide) -> None:
    family = slide.pick("Family", "family", method_table.families())
    shown = {METHODS[name].title: on_mlp(name) for name in ("ewc", "si", "er", "derpp")}
    hidden: tuple[Kind, ...] = () if slide.revealed else ("class",)
    screen(slide, shown, lambda moments: method_table.show(family, hidden), timeline=False, live=False)


def buffer(slide: Slide) -> None:
    size = slide.slider("Buffer size", "buffer", list(specs.BUFFERS), 50)
    screen(slide, {"ER": specs.BUFFERS[size]}, _with_buffer)


def generated(slide: Slide) -> None:
    method = slide.pick("Method", "method", titles("dgr", "bir", "er"))
    shown = on_mlp(method)
    screen(slide, {METHODS[method].title: shown}, _with_buffer if METHODS[method].buffer_use else _inside)


def gradients(slide: Slide) -> None:
    shown = {
        "agem": ("A-GEM", on_mlp("agem")),
        "gem": ("GEM", on_mlp("gem")),
        "bare": ("GEM, no margin", specs.BARE_GEM),
    }
    title, spec = shown[slide.pick("Method", "method", {key: title for key, (title, _) in shown.items()})]
    screen(slide, {title: spec}, _inside)


def _inside(moments: Sequence[Moment]) -> None:
    headline(moments[0])
    mechanism.draw(moments[0])


def _with_buffer(moments: Sequence[Moment]) -> None:
    chart, shelves = sheet.columns([3, 2])
    with chart:
        curves(moments)
    run, ended = moments[0].run, moments[0].history.results
    if not ended or not (exhibit := exhibits.after(run, max(ended))):
        return
    cards = []
    for task, count in enumerate(exhibit["counts"].tolist()):
        name = run.manifest.task_names[task]
        content = "".join(picture(image, name, "tiny") for image in exhibit["images"][exhibit["tasks"] == task])
        cards.append(task_card(task, f"{name}: {counted(count, 'image')}", f'<div class="stored">{content}</div>'))
    with shelves:
        sentence(f"The buffer after task {max(ended) + 1}", strong=True)
        sheet.html(f'<div class="shelves">{"".join(cards)}</div>')


def regularisers(slide: Slide) -> None:
    kinds: dict[Kind, str] = {"task": TITLES["task"], "class": TITLES["class"]}
    scenario, method = (
        slide.pick("Scenario", "scenario", kinds),
        slide.pick("Method", "method", titles("ewc", "si", "lwf")),
    )
    screen(slide, {title: on_mlp(name, scenario) for name, title in titles("sgd", method).items()}, curves)


def importances(slide: Slide) -> None:
    method = slide.pick("Method", "method", titles("ewc", "si", "mas"))
    screen(slide, {METHODS[method].title: on_mlp(method, "task")}, _inside)


def structure(slide: Slide) -> None:
    method = slide.pick("Method", "method", titles(*STRUCTURES))
    screen(slide, {METHODS[method].title: on_mlp(method, "task")}, mechanism.beside_heatmaps)


def sharing(slide: Slide) -> None:
    method = slide.pick("Method", "method", titles("packnet", "hat", "pathnet", "den"))
    screen(slide, {METHODS[method].title: on_mlp(method, "task")}, mechanism.beside_heatmaps)


def growth(slide: Slide) -> None:
    costs: dict[Literal["parameters", "flops"], str] = {"parameters": "Weights", "flops": "Operations in the last task"}
    cost = slide.pick("Count", "cost", costs)

    def draw(moments: Sequence[Moment]) -> None:
        latest = [m.history.results[max(m.history.results)][cost] if m.history.results else None for m in moments]
        words = "What each method needs, after the tasks so far."
        sentence(words)
        headline(moments[-1])
        rows = [(m.title, m.run.config.method, value) for m, value in zip(moments, latest, strict=True)]
        plot(lessons.bars(rows, costs[cost].lower(), percent=False), "growth", words)

    screen(slide, {title: on_mlp(name, "task") for name, title in titles("sgd", *STRUCTURES).items()}, draw)

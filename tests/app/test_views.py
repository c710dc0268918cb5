"""What the views of a run say, drawn as sheets without a page."""

import io
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import ccl
from app import pictures, sheet
from app.charts import slides, training
from app.charts.plot import plot
from app.live import feeds
from app.watch import diagram, downloads, images, overview, race
from app.watch.moment import Moment, titles
from app.watch.views import VIEWS
from ccl.inspection import insides
from ccl.inspection.snapshot import snapshot
from ccl.store.run import Run

SETTINGS = {"overview": ("fog", 3), "corruption": ("fog", 3)}


def markup(parts):
    return "".join(part.get("html") or "".join(map(markup, part.get("columns", ()))) for part in parts)


def drawn(draw, *arguments):
    return markup(sheet.record(lambda: draw(*arguments)))


def parts_of(moment):
    picture = ElementTree.fromstring(re.search("<svg.*</svg>", drawn(diagram.draw, moment))[0])
    return {part.get("data-part"): part for part in picture}


def test_the_diagram_shows_the_runs_own_losses_and_accuracies(tiny):
    run = ccl.train(tiny("ccl"))
    history = run.history()
    for task in (0, 2):
        moment = Moment.of(run, task)
        parts, losses = parts_of(moment), moment.history.losses[-1]["losses"]
        sharing = [name for name in losses if "←" in name]
        largest = np.quantile(
            [v for event in history.losses for name, v in event["losses"].items() if "←" in name], 0.95
        )
        widths = [float(parts[name].find("line").get("stroke-width")) for name in sharing]
        assert widths == pytest.approx([1.5 + 14.5 * min(losses[name] / largest, 1) for name in sharing], abs=0.06)
        for network, scores in history.results[task]["networks"].items():
            assert f"accuracy {np.mean(scores['accuracy']):.0f}%" in list(parts[network].itertext())
        assert len(sharing) == 4 and len(parts["buffer"].findall("image")) == insides.STORED_SHOWN
    played = parts_of(Moment.at_frame(run, 17))  # within task 2, of which the run keeps no weights
    first = np.mean(history.results[0]["networks"]["working"]["accuracy"])
    assert f"{first:.0f}% after task 1" in list(played["working"].itertext())


@pytest.mark.parametrize(
    ("switch", "grey"),
    [
        ("mutual_sharing", {"shape ← working", "working ← shape"}),
        ("semantic_memory", {"semantic", "average", "working ← semantic", "shape ← semantic"}),
        ("shape_learner", {"shape", "edges", "replay", "shape ← working", "working ← shape", "shape ← semantic"}),
    ],
)
def test_an_ablation_greys_out_its_parts(tiny, switch, grey):
    parts = parts_of(Moment.of(ccl.train(tiny("ccl", **{switch: False}))))
    assert {name for name, part in parts.items() if name and part.get("opacity") != "1"} == grey


def test_a_recording_keeps_what_the_weights_showed_and_the_memory_changes_only_when_updated(tiny, tmp_path):
    run = ccl.train(tiny("ccl", rate=0.3, decay=0.9))
    shutil.copytree(run.path, tmp_path / "kept", ignore=shutil.ignore_patterns("*.pt"))
    insides.save(run, tmp_path / "kept")
    frames = [insides.recorded(Run(tmp_path / "kept"), step) for step in range(run.manifest.steps + 1)]
    assert frames[run.manifest.task_ends[1]] == insides.of(snapshot(run, 1))
    assert 1 < len({frame.memory for frame in frames}) < len({frame.step for frame in frames}) / 1.5


def test_homes_recording_has_pictures_for_every_frame():
    runs = race.recorded()
    for frame in (3, 27, race.last_frame(runs)):
        step = insides.position(runs[1].manifest, frame)[0]
        assert f"Answers at step {step:,}." in drawn(race.draw, runs, frame)


def test_runs_of_one_method_are_named_by_what_differs(tiny):
    runs = [ccl.train(config) for config in (tiny(buffer_size=10), tiny(), tiny(seed=1), tiny("sgd"))]
    assert titles(runs[:2] + runs[3:]) == ["ER (buffer 10)", "ER (buffer 20)", "SGD"]
    assert len(set(titles(runs))) == 4
    whole, ablated = ccl.train(tiny("ccl")), ccl.train(tiny("ccl", shape_learner=False))
    assert titles([whole, ablated]) == ["CCL", *titles([ablated])] == ["CCL", "CCL (no shape learner)"]


def test_each_network_answers_under_the_picture_that_it_sees(tiny):
    runs = [ccl.train(tiny("ccl", shape_filter=name)) for name in ("rgb", "canny")]
    shown = drawn(images.shape, [Moment.of(run, label=label) for run, label in zip(runs, "AB", strict=True)])
    assert re.findall("<th>(.*?)</th>", shown)[1:] == [
        *("Image", "A · working", "A · RGB twin", "A · semantic", "B · working", "B · semantic", "Canny", "B · shape")
    ]
    assert images.shape_title(runs) == "Shape view"


def test_a_run_whose_old_images_are_gone_says_what_its_mean_covers(tiny, tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(2, 24, 8, 8, 3), dtype=np.uint8)
    for name, classes in (("old", list("abcd")), ("new", list("ef"))):
        labels = np.arange(24) % len(classes)
        np.savez(tmp_path / name, x_train=pixels[0], y_train=labels, x_test=pixels[1], y_test=labels, classes=classes)
        pixels = 255 - pixels
    parent = ccl.train(tiny("ccl", dataset=str(tmp_path / "old.npz"), tasks=2))
    (tmp_path / "old.npz").unlink()
    child = ccl.learn(parent, tmp_path / "new.npz")
    assert "mean accuracy on 1 of 3 tasks" in drawn(overview.draw, [Moment.of(child)], "fog", 3)
    assert f"{child.accuracy[-1][2]:.0f}% on 1 of 3" in "".join(parts_of(Moment.of(child))["semantic"].itertext())
    assert "Heatmap" in drawn(overview.draw, [Moment.of(child, 0)], "fog", 3)


def test_a_costly_part_rests_while_the_rest_of_the_picture_goes_on(monkeypatch):
    monkeypatch.setattr(feeds, "COSTLY_SECONDS", 0.5)
    monkeypatch.setattr(feeds, "_rests", feeds.Rests())
    cheap, costly = [], []
    monkeypatch.setattr(feeds.time, "thread_time", lambda: len(costly))

    def draw(_):
        cheap.append(sheet.html("cheap"))
        feeds.apart(lambda: costly.append(sheet.html("costly")))

    feed = feeds.Feed(draw, dict, 0, rest_factor=1000)
    assert [markup(feed.picture().parts) for _ in range(3)] == ["cheapcostly"] * 3
    assert (len(cheap), len(costly)) == (3, 1)


@pytest.mark.parametrize("name", VIEWS)
def test_each_view_becomes_a_slide_that_names_its_runs(tiny, awkward_data, name):
    runs = [ccl.train(tiny(method, dataset=str(awkward_data), tasks=2)) for method in ("si", "ccl")]
    parts = sheet.record(lambda: VIEWS[name].draw([Moment.of(run) for run in runs], *SETTINGS.get(name, ())))
    words = list(ElementTree.fromstring(slides.slide(name, parts).render("svg")).itertext())
    assert "SI" in words and any(word.startswith("CCL") for word in words)
    assert name not in ("shape", "overview") or "<b>bold</b>" in "".join(words)
    assert name != "heatmap" or f"{runs[1].accuracy[1][0]:.0f}" in words


def test_the_slide_of_a_heatmap_too_large_for_figures_has_a_scale():
    figure = training.heatmap([[50.0] * 12] * 12, ["2 classes"] * 12)
    parts = sheet.record(lambda: (pictures.show_tasks(["2 classes"], [""]), plot(figure, "large", "A heatmap")))
    words = list(ElementTree.fromstring(slides.slide("heatmap", parts).render("svg")).itertext())
    assert {"0%", "100%", "1: 2 classes"} <= set(words)


@pytest.mark.parametrize("method", ["packnet", "gem", "bir"])
def test_each_kind_of_mechanism_becomes_a_slide(tiny, method):
    parts = sheet.record(lambda: VIEWS["mechanism"].draw([Moment.of(ccl.train(tiny(method, scenario="task")))]))
    assert slides.slide(method, parts).render("pdf").startswith(b"%PDF")


def test_the_race_becomes_an_animation(monkeypatch):
    monkeypatch.setattr(downloads, "MOST_FRAMES", 3)
    assert Image.open(io.BytesIO(downloads.film(tuple(race.recorded()), True))).n_frames == 3

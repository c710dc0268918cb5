import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ccl
from ccl.export import report, shape_report
from ccl.inspection import reliance, snapshot
from ccl.research.compare import pool
from ccl.vision.suppression import CUES, without


def made(cue, count, rng, side=24):
    """A striped, coloured bar on a dark ground. `cue` tells the class, and the other two are drawn at random."""
    labels, (y, x), images = np.arange(count) % 2, np.mgrid[:side, :side], []
    for label in labels:
        kind = {name: label if name == cue else rng.integers(2) for name in CUES}
        across, down = np.abs(x - side / 2 + rng.uniform(-1, 1)), np.abs(y - side / 2 + rng.uniform(-1, 1))
        disc, frame = np.hypot(across, down) < 0.33 * side, np.abs(np.maximum(across, down) - 0.38 * side) < 0.11 * side
        stripes = ((x, y)[kind["texture"]] + rng.integers(4)) // 2 % 2
        colour = np.array([(220, 90, 90), (70, 166, 90)][kind["colour"]])  # equally bright
        images.append((disc, frame)[kind["shape"]][..., None] * (0.5 + 0.5 * stripes[..., None]) * colour)
    return np.clip(np.array(images) + rng.normal(10, 4, (count, side, side, 3)), 0, 255).astype(np.uint8), labels


@pytest.mark.parametrize("cue", CUES)
def test_it_names_the_only_cue_that_tells_the_class(cue, tmp_path, command):
    rng = np.random.default_rng(0)
    (x_train, y_train), (x_test, y_test) = made(cue, 128, rng), made(cue, 60, rng)
    np.savez(file := tmp_path / "made.npz", x_train=x_train, y_train=y_train, x_test=x_test, y_test=y_test)
    run = ccl.train(ccl.RunConfig(dataset=str(file), method="sgd", tasks=1, epochs=5, batch_size=16, lr=0.02))
    (row,) = command("reliance", run.id, "--json")
    assert (row["model"], row["relies_on"]) == (run.id, cue) and row["clean"] > 95
    assert row[f"without_{cue}"] < 80 < min(row[f"without_{other}"] for other in CUES if other != cue)


@pytest.mark.parametrize(("side", "period"), [(32, 2), (32, 4), (64, 8), (224, 12)])
def test_strong_stripes_go_with_the_texture(side, period):
    stripes = np.broadcast_to((np.arange(side) * 2 // period % 2 * 255).astype(np.uint8)[:, None], (1, side, side, 3))
    assert without("texture", stripes.copy()).std() < 0.5 * stripes.std()


@given(st.integers(1, 40), st.integers(1, 40), st.sampled_from([1, 3]))
def test_each_removal_keeps_what_it_should(height, width, channels):
    images = np.random.default_rng(0).integers(256, size=(2, height, width, channels), dtype=np.uint8)
    shuffled, smooth, grey = (without(cue, images) for cue in CUES)
    assert shuffled.shape == smooth.shape == grey.shape == images.shape
    assert np.array_equal(*(np.sort(one.reshape(2, -1, channels), axis=1) for one in (shuffled, images)))
    assert np.ptp(grey, axis=3).max() == 0 and np.array_equal(without("colour", grey), grey)
    assert np.array_equal(without("texture", flat := np.full_like(images, 77)), flat)


def test_each_network_is_scored_after_each_task_as_the_run_was(tiny):
    run = ccl.train(tiny("ccl", dataset="fashion-colour", test_per_class=4))
    found = reliance.measure(run)
    assert len(found) == 9
    for one in found:
        row = run.history().matrix(one.network)[one.task][: one.task + 1]
        assert one.accuracy["clean"] == pytest.approx(np.mean(row))
    assert reliance.Reliance("net", 0, 9, dict(zip(reliance.VIEWS, [80, 78, 79, 81], strict=True))).cue is None


def test_a_report_on_ccl_has_the_figures_on_shape_unless_the_images_are_gone(tiny, awkward_data, monkeypatch):
    monkeypatch.setattr("ccl.export.drawing.Drawing.render", lambda drawing, kind: b"<svg/>")
    run, notes = ccl.train(tiny("ccl", dataset=str(awkward_data), tasks=2)), []
    wanted = {f"figures/{name}.pdf" for name in ("reliance", "without-cues", "shape-view", "colour-test")}
    assert wanted <= dict(report.files([run], networks=False)).keys()
    awkward_data.unlink()
    snapshot._load.cache_clear()
    assert not wanted & dict(report.files([run], networks=False, notify=notes.append)).keys()
    assert "Figures on shape are left out" in notes[-1]


def test_a_report_is_on_the_whole_method_and_not_on_its_ablation(tiny):
    groups = pool([ccl.train(tiny("ccl", tasks=2, semantic_memory=has)) for has in (False, True)])
    (whole,) = [group for group in groups if group.config.params["semantic_memory"]]
    for order in (groups, groups[::-1]):
        assert shape_report.figures(order)["shape-against-rgb"].note.startswith(f"{whole.label}, seed 0.")

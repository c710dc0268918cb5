import io
from pathlib import Path

import numpy as np
import pytest
import torch

import ccl
from ccl.export import archive
from ccl.inspection.snapshot import final_snapshot
from ccl.methods import METHODS, plugins
from ccl.methods.params import declared
from ccl.networks.feature_cache import FeatureCache
from ccl.research.compare import pool
from ccl.vision.shape import OWN_FILTERS, shape_view

SOURCE = """import ccl

@ccl.shape_filter("mine")
def mine(images):
    return {}
"""
NEGATIVE, HALF = "255 - images[..., 0]", "images[..., 0] // 2"
IMAGES = np.random.default_rng(0).integers(256, size=(3, 6, 5, 3), dtype=np.uint8)


@pytest.fixture(autouse=True)
def no_filters():
    yield
    plugins._set_filters({})


@pytest.fixture
def load(tmp_path):
    def write(body=NEGATIVE, name="mine.py"):
        (tmp_path / name).write_text(SOURCE.format(body))
        plugins.load(tmp_path / name)
        return str(tmp_path / name)

    return write


def test_a_run_trains_and_answers_on_the_users_view(load, tiny):
    file = load()
    run = ccl.train(tiny("ccl", shape_filter="mine", test_per_class=4))
    stored = final_snapshot(run).method.buffer.contents
    assert torch.equal(stored.shapes, 255 - stored.images)
    assert run.config.plugin_files() == [file] and "--plugin" in run.config.command()
    assert "mine" in declared(METHODS["ccl-plus"].parameters_type)["shape_filter"].choices
    assert pool([run, ccl.train(tiny("ccl", test_per_class=4))])[0].label == "CCL (shape_filter=mine)"


def test_an_edited_filter_is_another_filter(load, tiny):
    load()
    first = ccl.train(tiny("ccl", shape_filter="mine", test_per_class=4))
    transfer = ccl.RunConfig(backbone="resnet18-imagenet", weights="random").transfer
    features = FeatureCache(transfer, torch.device("cpu"), "fp32", "mine").path
    load(HALF)
    second = ccl.train(first.config)
    assert second != first and len(pool([first, second])) == 2
    assert FeatureCache(transfer, torch.device("cpu"), "fp32", "mine").path != features
    with pytest.raises(ccl.UserError, match="'mine' has changed"):
        first.network()
    load()
    assert ccl.train(first.config) == first


def test_without_its_plugin_a_run_is_read_and_imported_but_not_questioned(load, tiny):
    load()
    run = ccl.train(tiny("ccl", shape_filter="mine", test_per_class=4))
    OWN_FILTERS.clear()
    copy = archive.import_run(io.BytesIO(archive.export_run(run)))
    assert copy.metrics["average_accuracy"] == run.metrics["average_accuracy"]
    for use in (copy.network, lambda: tiny("ccl", shape_filter="mine")):
        with pytest.raises(ccl.UserError, match=r"'mine'.*--plugin"):
            use()


def test_a_notebooks_filter_follows_its_variables_and_cannot_harm_the_images():
    versions = []
    for level in (1, 2, 1):

        @ccl.shape_filter("cell")
        def cell(images, level=level):
            images //= level
            return images[..., :1] - images.min()

        versions.append(OWN_FILTERS["cell"].version)
        before = IMAGES.copy()
        assert np.array_equal(shape_view(IMAGES, "cell")[1:], shape_view(IMAGES[1:], "cell"))
        assert np.array_equal(IMAGES, before)
    assert versions[0] == versions[2] != versions[1]


@pytest.mark.parametrize(
    ("body", "words"),
    [("images.mean(3)", "made float64"), ("images", r"\(1, 6, 5, 3\)\.$"), ("1 / 0", r"mine\.py, line 5: ZeroDiv")],
)
def test_a_faulty_filter_is_named(load, body, words):
    load(body)
    with pytest.raises(ccl.UserError, match=words):
        shape_view(IMAGES, "mine")


def test_a_name_is_taken_once(load):
    load()
    with pytest.raises(ccl.UserError, match="Rename one"):
        load(HALF, "other.py")
    assert np.array_equal(shape_view(IMAGES, "mine"), 255 - IMAGES[..., 0])
    for name in ("sobel", "rgb", "../x", len):
        with pytest.raises(ccl.UserError, match="name"):
            ccl.shape_filter(name)


def test_the_study_takes_a_plugin(tmp_path, command, monkeypatch):
    monkeypatch.setattr("ccl.jobs.processes.Processes", lambda share: None)  # threads start sooner
    Path(file := tmp_path / "mine.py").write_text(SOURCE.format(NEGATIVE))
    small = ["tasks=2", "train_per_class=4", "test_per_class=4", "backbone=mlp", "epochs=1", "shape_filter=mine"]
    settings = [word for one in small for word in ("--set", one)]
    found = command("study", "--dataset", "fashion", "--seeds", "2", "--plugin", str(file), *settings, "--json")
    seen = {arm: ccl.open_run(runs[0]).config.params.get("shape_filter") for arm, runs in found["runs"].items()}
    assert (seen["ccl"], seen["rgb-control"], seen["er"]) == ("mine", "rgb", None)

import json
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import ccl
from ccl.data.dataset import Recipe
from ccl.data.own import to_input
from ccl.export import network
from ccl.export.fitting import fitted
from ccl.store.labeller import Labeller

SIDES = st.integers(1, 150)


def noise(*shape):
    return np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)


@given(SIDES, SIDES, st.sampled_from([(16, 16), (21, 9)]), st.sampled_from(["pad", "crop", "stretch"]), st.booleans())
def test_an_exported_network_fits_a_picture_as_training_does(height, width, size, fit, grey):
    picture, recipe = noise(height, width, 3), Recipe(size, 1 if grey else 3, fit)
    expected = to_input(Image.fromarray(picture), recipe)
    np.testing.assert_allclose(fitted(torch.from_numpy(picture[None]), recipe)[0].int(), expected, atol=1)


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "ccl-plus", "backbone": "cnn"},
        {"method": "slda", "backbone": "timm:test_resnet", "weights": "random", "scenario": "task"},
    ],
)
def test_onnx_runtime_answers_as_the_run_does(awkward_data, small, settings):
    run = ccl.train(ccl.RunConfig(dataset=str(awkward_data), **small | settings))
    awkward_data.unlink()
    content, labeller, task = network.export_onnx(run), Labeller.of(run), 2 if "scenario" in settings else None
    session = onnxruntime.InferenceSession(content)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == run.manifest.classes
    tasks = json.loads(session.get_modelmeta().custom_metadata_map.get("tasks", "null"))
    assert tasks == (run.manifest.task_names if task else None)
    assert ccl.__path__[0].encode() not in content and torch.__path__[0].encode() not in content
    for photos in (noise(1, 8, 8, 3), noise(2, 31, 12, 3), noise(3, 1, 1, 3)):
        (logits,) = session.run(None, {"images": photos} | ({"tasks": np.ones(len(photos), np.int64)} if task else {}))
        expected = labeller.probabilities(labeller.inputs(photos), task=task)
        np.testing.assert_allclose(torch.from_numpy(logits).softmax(1), expected, atol=5e-3)


def test_a_missing_extra_is_named(tiny, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    with pytest.raises(ccl.UserError, match=r"pip install .*\[onnx\]"):
        network.export_onnx(ccl.train(tiny()))


def test_the_example_labels_a_photo(tiny, tmp_path):
    (tmp_path / "net.pt2").write_bytes(network.export_network(run := ccl.train(tiny(scenario="task"))))
    Image.fromarray(noise(90, 60)).save(tmp_path / "a.png")
    words = [sys.executable, "-c", network.EXAMPLE, "net.pt2", "a.png", "--task", "2"]
    _, label, probability = run.predict(tmp_path / "a.png", task=2).iloc[0]
    assert subprocess.check_output(words, cwd=tmp_path, text=True) == f"a.png: {label} ({probability:.0%})\n"

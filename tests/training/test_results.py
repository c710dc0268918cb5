"""Whole runs, on data whose right result is known."""

import shutil

import numpy as np
import pytest
from PIL import Image

import ccl
from ccl import store
from ccl.inspection import robustness


@pytest.fixture
def separable(tmp_path):
    """Ten classes, each a bright stripe in a row of its own, as an .npz, a folder and a zip."""
    labels = np.arange(200) % 10
    images = np.random.default_rng(0).integers(40, size=(200, 10, 10), dtype=np.uint8)
    images[np.arange(200), labels] = 255
    names = np.array([f"class {label}" for label in range(10)])
    np.savez(
        tmp_path / "own.npz",
        x_train=images[:160],
        y_train=labels[:160],
        x_test=images[160:],
        y_test=labels[160:],
        classes=names,
    )
    for row, (image, label) in enumerate(zip(images, labels, strict=True)):
        folder = tmp_path / "own" / ("train" if row < 160 else "test") / names[label]
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{row}.png")
    shutil.make_archive(tmp_path / "own", "zip", tmp_path / "own")
    return [str(tmp_path / name) for name in ("own.npz", "own", "own.zip")]


@pytest.mark.parametrize("scenario", ["class", "task", "domain"])
def test_a_shuffled_order_keeps_labels_with_their_images(separable, scenario):
    config = ccl.RunConfig(
        dataset=separable[0], method="sgd", scenario=scenario, class_order="shuffled", backbone="mlp", crop=0, lr=0.1
    )
    run = ccl.train(config)
    assert run.manifest.tasks != [[0, 1], [2, 3], [4, 5], [6, 7], [8, 9]]
    assert run.metrics["plasticity"] == 100


def test_the_same_images_give_the_same_metrics_however_they_are_packed(separable):
    runs = [ccl.train(ccl.RunConfig(dataset=path, method="er", epochs=2, buffer_size=5)) for path in separable]
    assert len({run.id for run in runs}) == 3
    assert runs[0].metrics == runs[1].metrics == runs[2].metrics
    assert runs[0].as_json()["task_probabilities"] == runs[1].as_json()["task_probabilities"]


def test_sgd_forgets_and_replay_remembers(separable):
    settings = {"dataset": separable[0], "backbone": "mlp", "crop": 0, "lr": 0.1, "buffer_size": 60}
    sgd, er = (ccl.train(ccl.RunConfig(method=method, **settings)) for method in ("sgd", "er"))
    assert sgd.metrics["stability"] < 25
    assert er.metrics["stability"] > 90


def test_one_task_leaves_stability_undefined_and_joint_fills_only_the_last_row(tiny):
    single, joint = ccl.train(tiny(tasks=1)), ccl.train(tiny("joint"))
    assert [single.metrics[key] for key in ("stability", "forgetting", "forward_transfer")] == [None] * 3
    assert joint.accuracy[:2] == [[None] * 3] * 2
    assert None not in joint.accuracy[2]


def test_the_validation_split_replaces_the_test_set(tiny):
    test, validation = ccl.train(tiny()), ccl.train(tiny(split="validation"))
    assert test.history().losses[-1]["losses"] == validation.history().losses[-1]["losses"]
    assert test.accuracy != validation.accuracy


def test_robustness_starts_from_the_runs_own_accuracy(separable):
    run = ccl.train(ccl.RunConfig(dataset=separable[0], method="joint", crop=0, epochs=10))
    result = robustness.evaluate(run, None, lambda done, total: None)
    assert result["clean"] == run.metrics["average_accuracy"] == 100
    assert [len(scores) for scores in result["corruptions"].values()] == [5] * 19
    assert result["corruptions"]["glass_blur"][4] < 100
    assert robustness.kept(run) == result


def test_omega_keeps_the_reference_that_it_first_had(tiny):
    before = ccl.train(tiny())
    assert before.metrics["omega_base"] is before.as_json()["omega_reference"] is None
    joint = ccl.train(tiny("joint", lr=0.01))
    after = ccl.train(tiny("sgd"))
    scores = [run.metrics["omega_base"] for run in (before, after)]

    better = ccl.train(tiny("joint", lr=0.1))
    store.delete(joint)
    assert None not in scores and [run.metrics["omega_base"] for run in (before, after)] == scores
    assert before.as_json()["omega_reference"]["run"] == joint.id
    assert ccl.train(tiny("der")).reference.run == better.id

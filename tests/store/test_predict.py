import io
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import ccl
from ccl.errors import UserError
from ccl.export.archive import export_run, import_run
from ccl.store.labeller import Labeller
from ccl.store.restore import experiment_of

COLOURS = {"=red": (200, 30, 30), "blue": (30, 30, 200), "green": (30, 200, 30), "yellow": (200, 200, 30)}


def photo(colour, seed, size=(90, 50)):
    noise = np.random.default_rng(seed).integers(-30, 30, (size[1], size[0], 3))
    return Image.fromarray((noise + colour).astype(np.uint8))


@pytest.fixture
def folder(tmp_path):
    for number, (name, colour) in enumerate(COLOURS.items()):
        (tmp_path / "photos" / name).mkdir(parents=True)
        for seed in range(10):
            picture = photo(colour, 10 * number + seed, (90 + seed, 50 + 9 * seed))
            picture.save(tmp_path / "photos" / name / f"{seed}.png")
    return tmp_path / "photos"


@pytest.fixture
def train(folder):
    def run(method="ncm", **settings):
        usual = {"dataset": str(folder), "tasks": 2, "backbone": "mlp", "device": "cpu", "epochs": 1, "image_size": 16}
        return ccl.train(ccl.RunConfig(method=method, **usual | settings))

    return run


def test_every_kind_of_picture_gets_its_row_when_the_training_images_are_gone(train, folder, tmp_path):
    run, blue = train("er", epochs=10), photo(COLOURS["blue"], 99, (200, 190))
    shutil.rmtree(folder)
    blue.save(tmp_path / "blue.png")
    pixels = np.asarray(blue)
    deep = pixels.astype(np.uint16) * 257
    same = [tmp_path / "blue.png", blue, pixels, pixels / 255, torch.tensor(pixels).permute(2, 0, 1) / 255]
    for copy in (run, import_run(io.BytesIO(export_run(run)))):
        found = copy.predict([*same, blue.convert("RGBA"), deep])
        assert list(found.label) == ["blue"] * 7
        assert list(found.probability[:6]) == pytest.approx([found.probability[0]] * 6, abs=1e-5)
    assert [len(run.predict(one)) for one in (str(same[0]), blue, pixels, np.stack([pixels] * 3))] == [1, 1, 1, 3]


def test_an_unreadable_picture_keeps_its_row(train, tmp_path):
    (tmp_path / "cut.jpg").write_bytes(b"\xff\xd8\xff")
    green = photo(COLOURS["green"], 1)
    given = [tmp_path / "cut.jpg", green, tmp_path / "gone.jpg", np.full((9, 9, 3), -2.0), None, np.zeros(5), green]
    with pytest.warns(UserWarning, match=r"(?s)cut\.jpg.*gone\.jpg.*Row 3.*Normalize.*Row 4.*Row 5"):
        found = train().predict(given)
    assert list(found.label.notna()) == list(found.probability.notna()) == [False, True, *[False] * 4, True]
    assert list(found.label.dropna()) == ["green", "green"]


def test_an_archive_is_labelled_like_its_folder(train, folder, tmp_path):
    run = train()
    (folder / ".DS_Store").write_bytes(b"litter")
    with tarfile.open(tmp_path / "all.tar.gz", "w:gz") as archive:
        archive.add(folder, ".")
    loose = run.predict(folder)
    assert len(loose) == 40 and loose.path[0] == str(folder / "=red" / "0.png")
    for packed in (shutil.make_archive(str(tmp_path / "all"), "zip", folder), tmp_path / "all.tar.gz"):
        assert run.predict(packed).drop(columns="path").equals(loose.drop(columns="path"))


@pytest.mark.parametrize("fit", ["pad", "crop", "stretch"])
def test_a_file_is_prepared_as_in_training(train, folder, fit):
    run = train(fit=fit)
    data, labeller = experiment_of(run).dataset, Labeller.of(run)
    prepared = labeller.inputs(map(Image.open, folder.glob("*/*.png")))
    assert {one.tobytes() for one in prepared} == {one.tobytes() for one in (*data.train.images, *data.test.images)}


@pytest.mark.parametrize(("method", "scenario"), [("ccl-plus", "class"), ("slda", "class"), ("packnet", "task")])
def test_the_answers_are_those_that_were_scored(tiny, method, scenario):
    run = ccl.train(tiny(method, scenario=scenario, test_per_class=20))
    tasks = experiment_of(run).scenario
    for network in run.manifest.networks:
        for task, scored in enumerate(run.history().matrix(network)[-1]):
            test = tasks.test_set(task)
            found = run.predict(test.images, network=network, task=task + 1 if scenario == "task" else None)
            assert 100 * np.mean(found.label == np.array(tasks.outputs)[test.labels]) == pytest.approx(scored)


def test_task_il_asks_for_the_task(train, folder):
    run = train("er", scenario="task")
    for task in (None, 0, 3):
        with pytest.raises(UserError, match=r"--task N.*1 for .*2 for "):
            run.predict(folder, task=task)
    assert set(run.predict(folder, task=2).label) <= {run.manifest.classes[c] for c in run.manifest.tasks[1]}


def test_a_run_that_trained_in_bf16_answers_as_its_exported_network(tiny):
    run, images = ccl.train(tiny(precision="bf16")), np.random.default_rng(0).integers(256, size=(5, 28, 28, 1))
    expected = run.network()(images.astype(np.uint8)).softmax(1).amax(1)
    assert list(run.predict(images).probability) == pytest.approx(expected.tolist(), abs=1e-6)


def test_deep_pictures_keep_the_scale_of_the_training_images(tmp_path):
    def scan(level, seed):
        return (level + np.random.default_rng(seed).integers(200, size=(20, 20))).astype(np.uint16)

    for name, level in {"dim": 1000, "bright": 3000}.items():
        (tmp_path / "scans" / name).mkdir(parents=True)
        for seed in range(8):
            Image.fromarray(scan(level, level + seed)).save(tmp_path / "scans" / name / f"{seed}.png")
    run = ccl.train(ccl.RunConfig(dataset=str(tmp_path / "scans"), method="joint", backbone="mlp", epochs=30))
    shutil.rmtree(tmp_path / "scans")
    Image.fromarray(dim := scan(1000, 0)).save(tmp_path / "dim.png")
    found = run.predict([tmp_path / "dim.png", Image.fromarray(dim), dim, scan(3000, 0)])
    assert list(found.label) == ["dim", "dim", "dim", "bright"]
    assert list(found.probability[:3]) == pytest.approx([found.probability[0]] * 3, abs=1e-5)


def test_a_photo_is_turned_upright(tiny, tmp_path):
    run, upright, exif = ccl.train(tiny()), photo((99, 99, 99), 0), Image.Exif()
    exif[0x0112] = 6
    upright.rotate(90, expand=True).save(turned := tmp_path / "turned.png", exif=exif)
    found = run.predict([upright, turned, Image.open(turned)]).probability
    assert list(found) == pytest.approx([found[0]] * 3, abs=1e-6)


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_run_of_an_earlier_release_stretches_a_photo_as_it_did(version):
    with (Path(__file__).parents[1] / "samples" / "photos" / version / "er.cclrun").open("rb") as file:
        run, wide = import_run(file), photo(COLOURS["green"], 0)
    stretched = np.array(wide.resize(Labeller.of(run).recipe.size, Image.Resampling.BILINEAR).convert("L"))
    expected = run.network()(stretched[None]).softmax(1).max().item()
    assert run.predict(wide).probability[0] == pytest.approx(expected, abs=1e-5)

import hashlib
import itertools
import json
import shutil
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import torch
from PIL import Image

import ccl
from ccl.data import cue_conflict
from ccl.data.public import stimuli as standard
from ccl.export import shape_report
from ccl.inspection import observers, shape_bias
from ccl.inspection.snapshot import snapshot

NAMES = ["cat", "dog", "car", "boat"]
CLASSES = ["Cats", "dog", "automobile", "ship", "frog", "deer"]  # as a run knows them


def pixels(shape, texture):
    """Its top half tells one class and its bottom half the other, so that a test can say which a model follows."""
    image = np.zeros((24, 24, 3), np.uint8)
    image[:12, 4 * shape : 4 * shape + 4] = image[12:, 4 * texture : 4 * texture + 4] = 255
    return image


@pytest.fixture
def folder(tmp_path):
    root = tmp_path / "repository" / "stimuli"
    for (one, shape), (other, texture) in itertools.product(enumerate(NAMES), repeat=2):
        for path, image in {
            root / cue_conflict.CONFLICTS / shape / f"{shape}1-{texture}2.png": pixels(one, other),
            root / "edges" / shape / f"{shape}1.png": pixels(one, one),
            root / "visualisation" / "cat1-dog1.png": pixels(0, 1),
        }.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(path)
    return root


def trained(tmp_path, follows, **settings):
    """In its images, only the half that it `follows` tells the class."""
    pairs = [*itertools.product(range(6), repeat=2)]
    x = np.array([pixels(*(pair if follows == "shape" else pair[::-1])) for pair in pairs])
    y = np.array([label for label, _ in pairs])
    np.savez(file := tmp_path / f"{follows}.npz", x_train=x, y_train=y, x_test=x, y_test=y, classes=CLASSES)
    usual = {"method": "joint", "backbone": "mlp", "tasks": 3, "epochs": 30, "crop": 0, "flip": False, "lr": 0.1}
    return ccl.train(ccl.RunConfig(dataset=str(file), **usual | settings))


def test_runs_are_scored_by_their_class_names_without_their_images(tmp_path, folder, command):
    runs = [trained(tmp_path, cue).id for cue in ("shape", "texture")]
    for file in tmp_path.glob("*.npz"):
        file.unlink()
    out = tmp_path / "out"
    rows = command("shape-bias", *runs, "--stimuli", str(folder.parent), "--out", str(out), "--json")
    keys = ("model", "conflicts", "shape", "texture", "shape_bias", "edge_accuracy", "silhouette_accuracy")
    assert [[row[key] for key in keys] for row in rows] == [
        [runs[0], 12, 12, 0, 100, 100, None],
        [runs[1], 12, 0, 12, 0, 100, None],
    ]
    assert rows[0]["interval"] == pytest.approx([100 * 12 / (12 + 1.96**2), 100], abs=0.01)
    assert (out / "shape-bias.pdf").read_bytes().startswith(b"%PDF")
    assert "Ten people (published)" in (out / "shape-bias.svg").read_text()


def test_only_conflicts_between_learned_classes_count(tmp_path, folder):
    stimuli = cue_conflict.read(folder)

    def shown(run, task):
        return shape_bias.measure(*observers.of_run(snapshot(run, task)), stimuli).counts.conflicts

    run = trained(tmp_path, "shape", method="sgd", epochs=1)
    assert [shown(run, task) for task in range(3)] == [2, 12, 12]
    assert shown(trained(tmp_path, "shape", method="sgd", epochs=1, scenario="task"), 2) == 4
    with pytest.raises(ccl.UserError, match="not learned both classes"):
        shown(trained(tmp_path, "shape", method="sgd", epochs=1, class_order="0,4,1,2,3,5"), 0)


def test_a_category_has_the_mean_of_its_outputs_probabilities():
    choices = {"dog": [0, 1, 2], "cat": [3]}
    logits = torch.tensor([[0.2, 0.2, 0.2, 0.3, 0.1], [0.5, 0.01, 0.01, 0.2, 0.28], [0.3, 0.3, 0.1, 0.2, 0.1]]).log()
    assert shape_bias.decide(logits, choices) == ["cat", "cat", "dog"]
    logits[:, 4] = 5000  # all other probabilities round to 0
    assert shape_bias.decide(logits, choices) == ["cat", "cat", "dog"]


def test_the_published_figures_and_imagenets_classes():
    assert round(shape_bias.PEOPLE.counts.shape_bias, 1) == 95.9
    found = cue_conflict.categories_of(["tench", *map(str, range(999))])
    assert (sum(map(bool, found)), found[281], found[404], found[287]) == (207, "cat", "airplane", "")
    names = ["n02123045", "n01440764", "03_Knives", "Polar bear", "bus"]
    assert cue_conflict.categories_of(names) == ["cat", "", "knife", "polar bear", "bus"]


def test_a_model_that_always_gives_one_answer_is_guessing():
    def result(shape, texture):
        return shape_bias.ShapeBias("m", {"a": shape_bias.Counts(210, shape, texture)}, {}, (0, 0), (0, 0), 60)

    assert result(30, 30).is_guessing and not result(30, 60).is_guessing


def test_the_figures_show_what_was_scored_and_flag_a_guess(folder):
    counts = {"cat": shape_bias.Counts(210, 30, 30)}
    result = shape_bias.ShapeBias("m", counts, {"cat": [], "dog": []}, (0, 0), (0, 0), 60)
    stimuli = cue_conflict.read(folder)
    captions = {caption for _, caption in shape_report.conflicts(stimuli, [result])}
    assert captions == {"Shape: cat\nTexture: dog", "Shape: dog\nTexture: cat"}
    drawn = shape_report.bias_figures([result], stimuli)["shape-bias"].render("svg")
    assert b"m, 2 classes, 210 trials, no better than luck" in drawn and drawn.count(b"luck") == 1


@pytest.mark.parametrize(
    ("place", "prefix"), [("model", ""), ("model_state_dict", "module."), ("state_dict", "model.")]
)
def test_a_checkpoint_answers_with_its_own_head(tmp_path, folder, command, place, prefix):
    import timm

    state = timm.create_model("test_resnet", num_classes=4).state_dict()
    state["fc.bias"] = torch.tensor([0, 0, 1e4, 0])
    torch.save({"epoch": 3, place: {prefix + key: state[key] for key in state}}, weights := tmp_path / "best.pt")
    (classes := tmp_path / "classes.txt").write_text("boat\r\ncar\r\ncat\r\ndog\r\n\r\n", "utf-8-sig")
    words = ["shape-bias", "timm:test_resnet", "--stimuli", str(folder), "--weights", str(weights)]
    (row,) = command(*words, "--classes", str(classes), "--image-size", "32", "--json")
    assert {name: one["shape"] for name, one in row["by_class"].items()} == {"boat": 0, "car": 0, "cat": 3, "dog": 0}
    assert not row["above_chance"]
    assert "4 outputs, but 0 classes" in command(*words, code=2).err
    del state["conv1.0.weight"]
    torch.save(state, weights)
    assert "do not fit" in command(*words, code=2).err


@pytest.mark.parametrize("content", [["b", "a"], {"a": 1, "b": 0}, {"1": "a", "0": "b"}])
def test_classes_as_json(tmp_path, content):
    (file := tmp_path / "classes.json").write_text(json.dumps(content), "utf-16")
    assert observers.read_classes(file) == ["b", "a"]


def test_bad_stimuli_are_named(tmp_path, folder):
    with pytest.raises(ccl.UserError, match="holds no cue conflicts"):
        cue_conflict.read(folder / "edges")
    (folder / cue_conflict.CONFLICTS / "cat" / "cat1-dog2.png").write_bytes(b"no picture")
    with pytest.raises(ccl.UserError, match=r"cat1-dog2\.png cannot be used"):
        shape_bias.pixels(cue_conflict.read(folder).conflicts, ccl.data.dataset.Recipe((8, 8)))


@pytest.fixture
def served(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_download_is_checked_by_its_pictures(tmp_path, folder, served, monkeypatch, command):
    digest, packed = hashlib.sha256(), shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "repository")
    for name in sorted(path.relative_to(folder).as_posix() for path in folder.glob("*/*/*.png")):
        digest.update(name.encode() + hashlib.sha256((folder / name).read_bytes()).digest())
    archive = standard.Archive("a.zip", (f"{served}/packed.zip",), f"sha256:{digest.hexdigest()}")
    monkeypatch.setattr(standard, "ARCHIVE", archive)
    assert "CC BY 4.0" in " ".join(command("data", "fetch", "cue-conflict").out.split())
    assert cue_conflict.read(standard.folder()).digest == cue_conflict.read(packed).digest
    shutil.rmtree(standard.folder())
    with zipfile.ZipFile(packed, "a") as changed:
        changed.writestr("repository/stimuli/edges/cat/cat2.png", b"")
    assert "wrong checksum" in command("data", "fetch", "cue-conflict", code=2).err and not standard.is_ready()

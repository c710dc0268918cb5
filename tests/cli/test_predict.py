import csv
import io

import numpy as np
import onnx
import pytest
from PIL import Image

import ccl


@pytest.fixture
def run(awkward_data, small):
    return ccl.train(ccl.RunConfig(dataset=str(awkward_data), method="ncm", **small))


@pytest.fixture
def photos(awkward_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "=new").mkdir()
    for number, image in enumerate(np.load(awkward_data)["x_train"]):
        Image.fromarray(image).save(folder / f"{number}.png")
    (folder / "cut.jpg").write_bytes(b"\xff\xd8\xff")
    return folder.name


def test_it_names_the_unreadable_and_labels_the_rest_as_text(run, photos, command, awkward_names):
    listed, printed = command("predict", run.id, photos, "--json"), command("predict", run.id, photos, "gone.png")
    assert {row["label"] for row in listed} == set(awkward_names) and len(listed) == 40
    with pytest.warns(UserWarning, match="cut.jpg"):
        assert listed == run.predict(photos).dropna().to_dict("records")
    assert list(csv.DictReader(io.StringIO(printed.out))) == [
        {"path": f"'{path}", "label": label.replace("=", "'="), "probability": str(probability)}
        for path, label, probability in map(dict.values, listed)
    ]
    assert "cut.jpg has no label" in printed.err and "gone.png has no label. There is no such file" in printed.err


def test_it_fails_if_nothing_can_be_labelled(run, command, tmp_path):
    (tmp_path / "empty").mkdir()
    printed = command("predict", run.id, str(tmp_path / "empty"), code=2)
    assert not printed.out and "holds no files" in printed.err


def test_export_writes_onnx_by_the_suffix_and_replaces_only_its_own(run, command, tmp_path):
    (file := tmp_path / "model.onnx").write_bytes(b"someone else's")
    assert "did not write it" in command("export", run.id, str(file), code=2).err
    file.unlink()
    for _ in range(2):
        command("export", run.id, str(file))
    onnx.checker.check_model(file)

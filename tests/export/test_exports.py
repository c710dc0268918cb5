import csv
import io
import os
import shlex
import subprocess
import sys
import zipfile
from html import escape
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import torch

import ccl
from ccl.export import network, report
from ccl.inspection.snapshot import final_snapshot
from ccl.methods import METHODS


def test_names_stay_literal_in_every_file(tiny, awkward_data, awkward_names):
    runs = [ccl.train(tiny(dataset=str(awkward_data), tasks=2)), ccl.train(tiny())]
    files = {name: content.decode("utf-8-sig", "replace") for name, content in report.files(runs, networks=False)}
    assert files["figures/heatmaps.pdf"].startswith("%PDF")
    names = {row["task_name"] for row in csv.DictReader(io.StringIO(files["accuracy.csv"]))}
    assert {"'=1+1, 50%_a&b", "![x](y), <b>bold</b>"} <= names
    assert r"=50\%\_a\&b !{[}x{]}(y).npz" in files["table.tex"].replace(r" \\ ", " ")  # long names are wrapped
    assert all(escape(name) in files["report.html"] for name in awkward_names)
    assert "<b>" not in files["report.html"]
    assert "=50%_a&b" in "".join(ElementTree.fromstring(files["figures/heatmaps.svg"]).itertext())
    assert f"./{awkward_data.name}" in shlex.split(files["commands.sh"], comments=True)


@pytest.mark.parametrize("root", ["home", "working folder"])
def test_a_report_names_no_folder_of_this_machine_and_its_commands_still_run(
    tiny, awkward_data, tmp_path, monkeypatch, command, root
):
    if root == "home":
        for name in ("HOME", "USERPROFILE"):
            monkeypatch.setenv(name, str(tmp_path))
    else:
        monkeypatch.chdir(tmp_path)
    run = ccl.train(tiny("sgd", dataset=str(awkward_data), tasks=2, precision="bf16"))
    files = dict(report.files([run]))
    with zipfile.ZipFile(io.BytesIO(files[f"networks/{run.id}.pt2"])) as program:
        files |= {name: program.read(name) for name in program.namelist()}
    private = [tmp_path.name.encode(), os.fsencode(Path(ccl.__file__).parent)]
    assert not [name for name, content in files.items() if any(word in content for word in private)]
    assert command(*shlex.split(files["commands.sh"].decode(), comments=True)[1:], "--json")["run"] == run.id


def test_a_report_tells_files_of_one_name_apart_without_their_paths(tiny, tmp_path):
    runs = []
    for seed, folder in enumerate([tmp_path / "may", tmp_path / "june"]):
        folder.mkdir()
        x, y = np.random.default_rng(seed).integers(256, size=(32, 8, 8), dtype=np.uint8), np.arange(32) % 4
        np.savez(folder / "photos.npz", x_train=x[:24], y_train=y[:24], x_test=x[24:], y_test=y[24:])
        runs.append(ccl.train(tiny("sgd", dataset=str(folder / "photos.npz"), tasks=2)))
    files = dict(report.files(runs, networks=False))
    assert str(Path("june", "photos.npz")).encode() in files["summary.csv"]
    assert not [name for name, content in files.items() if tmp_path.name.encode() in content]


@pytest.mark.parametrize("name", ["ccl", "icarl", "pnn", "xdg", "separate", "generative-classifier"])
def test_the_exported_network_answers_as_the_run_does(tiny, name):
    run = ccl.train(tiny(name, scenario=METHODS[name].scenarios[0]))
    state, loaded = final_snapshot(run), torch.export.load(io.BytesIO(network.export_network(run))).module()
    images = state.test_sets(21)[1].images
    logits = loaded(torch.from_numpy(images), *[torch.ones(len(images), dtype=torch.int64)] * state.scenario.task_known)
    expected = state.probabilities(images, 1, run.manifest.predictor)
    np.testing.assert_allclose(logits.softmax(1).detach().numpy(), expected, atol=1e-4)


def test_the_loading_example_runs(tiny, tmp_path):
    (tmp_path / "net.pt2").write_bytes(network.export_network(run := ccl.train(tiny())))
    printed = subprocess.check_output([sys.executable, "-c", network.EXAMPLE, "net.pt2"], cwd=tmp_path, text=True)
    assert printed.split("'")[1] in run.manifest.classes

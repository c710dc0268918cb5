import csv
import io
import json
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
from ccl.export import archive, network, report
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


@pytest.fixture
def exported(tiny, tmp_path, monkeypatch):
    """A run's facts and its file, with another store in use."""
    run = ccl.train(tiny("ccl"))
    monkeypatch.setenv("CCL_HOME", str(tmp_path / "elsewhere"))
    return run.as_json(), archive.export_run(run)


def rewritten(content, change=lambda document: None, extra=()):
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as new:
        document = json.loads(old.read("run.json"))
        change(document)
        for name, data in (
            {name: old.read(name) for name in old.namelist()} | {"run.json": json.dumps(document)}
        ).items():
            new.writestr(name, data)
        for name in extra:
            new.writestr(name, "x")
    return out


def test_an_imported_run_is_whole_and_never_stands_in_for_training(exported):
    facts, content = exported
    run = archive.import_run(io.BytesIO(content))
    assert run.as_json() == facts | {"run": run.id}
    state = final_snapshot(run)
    assert state.accuracy(state.test_sets(), "semantic") == pytest.approx(facts["metrics"]["average_accuracy"])
    assert archive.import_run(io.BytesIO(content)) == run != ccl.train(run.config)


def test_importing_unpickles_nothing_and_writes_no_name_from_the_file(exported, tmp_path, monkeypatch):
    monkeypatch.setattr(torch, "load", None)
    before = set(tmp_path.rglob("*"))
    run = archive.import_run(rewritten(exported[1], extra=["../../../evil", str(tmp_path / "evil"), "task-001.pt"]))
    written = {path for path in set(tmp_path.rglob("*")) - before if path.is_file() and path.name != ".lock"}
    assert written == {run.path / name for name in ("run.json", "events.jsonl", "status.json", "task-003.pt")}


def test_an_imported_run_cannot_point_at_a_file_here(exported, awkward_data):
    point = lambda document: document["manifest"]["config"].update(dataset=str(awkward_data))  # noqa: E731
    with pytest.raises(ccl.UserError, match="is not on this machine"):
        final_snapshot(archive.import_run(rewritten(exported[1], point))).test_sets()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda document: document.update(version=99), "newer CCL Lab"),
        (lambda document: document["manifest"]["config"].update(method="../x"), "name is malformed"),
        (lambda document: document["events"].pop(), "results are missing"),
        (lambda document: document["counters"].clear(), "do not fit"),
    ],
)
def test_a_file_that_is_not_a_whole_run_is_refused_and_leaves_nothing(exported, tmp_path, change, message):
    with pytest.raises(ccl.UserError, match=message):
        archive.import_run(rewritten(exported[1], change))
    assert not list((tmp_path / "elsewhere" / "runs").iterdir())

"""Run files: they hold all of a run, nothing of this machine, and are not trusted."""

import io
import json
import shutil
import zipfile

import numpy as np
import pytest
import timm
import torch
from PIL import Image

import ccl
from ccl import store
from ccl.export import archive
from ccl.inspection import robustness
from ccl.inspection.snapshot import final_snapshot
from ccl.jobs.backend import claim
from ccl.jobs.control import Control
from ccl.jobs.threads import Threads
from ccl.methods import METHODS, plugins
from ccl.research.compare import pool
from ccl.settings.experiment import Experiment
from ccl.store import checkpoints
from ccl.store.create import find_or_create

PLUG_IN = """
import ccl
from ccl.methods.sgd import SGD

@ccl.register
class Noting(SGD):
    name, title = "noting", "Noting"

    def observe(self, batch):
        self.note = f"Read from {__file__}"
        return super().observe(batch)
"""


def states(run):
    """All that each saved state holds but the signature, with the tensors' order in memory."""

    def plain(value):
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items() if key not in ("manifest", "recorded")}
        return (value.dtype, value.stride(), value.tolist()) if isinstance(value, torch.Tensor) else value

    return {path.name: plain(checkpoints.load(path)) for path in run.checkpoints.newest_first()}


def again(run):
    """Export, delete and import."""
    content = archive.export_run(run)
    store.delete(run)
    return archive.import_run(io.BytesIO(content))


def stopped_at(step, config):
    run = find_or_create(Experiment(config), again=True)[0]
    control = Control(listener=lambda event: event["step"] >= step and control.stop())
    Threads().train(run, claim(run), control)
    return run


def unpacked(path):
    with zipfile.ZipFile(path) as file:
        return b"".join(map(file.read, file.namelist()))


@pytest.mark.parametrize("method", ["ccl", "pathnet", "slda", "pnn", "joint"])
def test_export_delete_and_import_lose_nothing(tiny, method):
    run = ccl.train(tiny(method, scenario=METHODS[method].scenarios[0], test_per_class=4))
    before = run.as_json(), run.events(), states(run)
    back = again(run)
    assert (back.as_json() | {"run": run.id}, back.events(), states(back)) == before


def test_kept_robustness_travels_along(tiny):
    run = ccl.train(tiny("sgd", tasks=2))
    result = robustness.evaluate(run, 2, lambda done, total: None)
    back = again(run)
    assert robustness.kept(back, 2) == result | {"run": back.id}


@pytest.mark.parametrize("step", [0, 11])
def test_a_stopped_run_travels_and_finishes_as_if_unbroken(tiny, step):
    config = tiny(backbone="cnn", test_per_class=4)
    unbroken, back = ccl.train(config), again(stopped_at(step, config))
    assert back.status == "stopped" and step <= back.history().step < unbroken.manifest.steps
    final = [states(run)["task-003.pt"]["method"] for run in (ccl.resume(back), unbroken)]
    assert back.accuracy == unbroken.accuracy and final[0] == final[1]


@pytest.fixture
def private(tmp_path):
    """A user's folder with photos, a label table beside them, and weights."""
    folder, rng = tmp_path / "ann smith", np.random.default_rng(0)
    (folder / "photos").mkdir(parents=True)
    for number in range(40):
        Image.fromarray(rng.integers(256, size=(32, 32, 3), dtype=np.uint8)).save(folder / "photos" / f"{number}.png")
    (folder / "table.csv").write_text("file,label\n" + "".join(f"{n}.png,/m/{n % 4}\n" for n in range(40)))
    torch.save(timm.create_model("test_resnet").state_dict(), folder / "own.pth")
    return folder


@pytest.fixture
def partly_tuned(private):
    paths = {"dataset": "photos", "labels": "table.csv", "weights": "own.pth"}
    settings = {"backbone": "timm:test_resnet", "tune_from": 4, "image_size": 32, "device": "cpu", "threads": 1}
    return ccl.train(ccl.RunConfig(method="sgd", **settings, **{key: str(private / paths[key]) for key in paths}))


def answers(run):
    state = final_snapshot(run)
    return state.probabilities(state.test_sets()[0].images, 0, "working").tolist()


def test_a_partly_tuned_resnet_comes_back_and_finds_its_own_files(partly_tuned):
    before = partly_tuned.config, answers(partly_tuned)
    back = again(partly_tuned)
    assert (back.config, answers(back)) == before


def test_a_file_names_no_folder_and_is_told_where_its_files_are(partly_tuned, private, command, tmp_path, monkeypatch):
    file, right, classes = str(tmp_path / "run.cclrun"), answers(partly_tuned), partly_tuned.manifest.classes
    command("export", partly_tuned.id, file)
    assert b"ann smith" not in unpacked(file) and tmp_path.name.encode() not in unpacked(file)

    monkeypatch.setenv("CCL_HOME", str(tmp_path / "elsewhere"))
    moved = private.rename(tmp_path / "bob")
    assert "--dataset PATH --weights FILE" in command("import", file).err
    assert "other weights" in command("import", file, "--weights", str(moved / "table.csv"), code=2).err
    assert len(pool([partly_tuned, *ccl.list_runs()])) == 1  # so a plan finds the runs of its shards
    where = ["--dataset", str(moved / "photos"), "--weights", str(moved / "own.pth")]
    (moved / "table.csv").rename(tmp_path / "labels.csv")
    assert "--labels FILE" in command("import", file, *where, code=2).err
    command("import", file, *where, "--labels", str(tmp_path / "labels.csv"))
    run = ccl.open_run(command("import", file, "--json")["run"])  # now that this machine knows them
    assert (answers(run), run.manifest.classes) == (right, classes)


def test_importing_again_tells_the_same_run_of_its_images(tiny, awkward_data, command, tmp_path, monkeypatch):
    command("export", ccl.train(tiny(dataset=str(awkward_data), tasks=2)).id, file := str(tmp_path / "run.cclrun"))
    monkeypatch.setenv("CCL_HOME", str(tmp_path / "elsewhere"))
    command("import", file)
    command("import", file, "--dataset", str(copy := shutil.copy(awkward_data, tmp_path / "copy.npz")))
    assert [run.config.dataset for run in ccl.list_runs()] == [str(copy)]


@pytest.mark.parametrize("old_images", ["kept", "gone"])
def test_a_run_that_went_on_travels_without_its_parent(tiny, private, old_images):
    for month, names in enumerate([["a", "b", "c", "d"], ["e", "f"]]):
        x, y = np.random.default_rng(month).integers(256, size=(48, 8, 8), dtype=np.uint8), np.arange(48) % len(names)
        np.savez(private / f"{month}.npz", x_train=x[:36], y_train=y[:36], x_test=x[36:], y_test=y[36:], classes=names)
    parent = ccl.train(tiny(dataset=str(private / "0.npz"), tasks=2))
    if old_images == "gone":
        (private / "0.npz").unlink()
    run = ccl.learn(parent, str(private / "1.npz"))
    store.delete(parent)
    assert b"ann smith" not in unpacked(io.BytesIO(archive.export_run(run)))
    before = run.as_json(), states(run), [len(test) for test in final_snapshot(run).test_sets()]
    back = again(run)
    after = back.as_json() | {"run": run.id}, states(back), [len(test) for test in final_snapshot(back).test_sets()]
    assert after == before and back.config.parent == parent.id


def test_a_plug_in_s_attributes_and_a_run_s_error_give_no_folder_away(tiny, private, tmp_path, monkeypatch):
    monkeypatch.setattr(METHODS, "added", {})
    monkeypatch.setattr(plugins, "_loaded", {})
    (private / "noting.py").write_text(PLUG_IN)
    plugins.load(private / "noting.py")

    def fail(event):
        if event["task"]:
            raise ccl.UserError(f"{private / 'notes.txt'} is gone.")

    with pytest.raises(ccl.UserError):
        ccl.train(tiny("noting"), callback=fail)
    (run,) = ccl.list_runs()
    assert b"ann smith" not in unpacked(io.BytesIO(archive.export_run(run)))
    back = again(run)
    assert (back.status, back.read_status().error) == ("failed", "notes.txt is gone.")
    assert ccl.resume(back).accuracy == ccl.train(tiny("noting")).accuracy


@pytest.fixture
def exported(tiny, tmp_path, monkeypatch):
    """A run's file, with another store in use."""
    content = archive.export_run(ccl.train(tiny(test_per_class=4)))
    monkeypatch.setenv("CCL_HOME", str(tmp_path / "elsewhere"))
    return content


def rewritten(content, change=lambda document: None, extra=()):
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(out, "w") as new:
        document = json.loads(old.read("run.json"))
        change(document)
        members = {name: old.read(name) for name in old.namelist()} | dict.fromkeys(extra, "x")
        for name, data in (members | {"run.json": json.dumps(document)}).items():
            new.writestr(name, data)
    return out


def test_a_run_is_imported_once_and_never_stands_in_for_training(exported):
    run = archive.import_run(io.BytesIO(exported))
    assert archive.import_run(io.BytesIO(exported)) == run != ccl.train(run.config)


def test_importing_unpickles_nothing_and_writes_no_name_from_the_file(exported, tmp_path, monkeypatch):
    monkeypatch.setattr(torch, "load", None)
    before = set(tmp_path.rglob("*"))
    run = archive.import_run(rewritten(exported, extra=["../../../evil", str(tmp_path / "evil"), "checkpoint.pt"]))
    written = {path for path in set(tmp_path.rglob("*")) - before if path.is_file() and path.name != ".lock"}
    names = ["run.json", "events.jsonl", "status.json", "task-001.pt", "task-002.pt", "task-003.pt"]
    assert written == {run.path / name for name in names}


def test_an_imported_run_cannot_point_at_a_file_here(exported, awkward_data):
    point = lambda document: document["manifest"]["config"].update(dataset=str(awkward_data))  # noqa: E731
    with pytest.raises(ccl.UserError, match="is not on this machine"):
        final_snapshot(archive.import_run(rewritten(exported, point))).test_sets()


def weights_in(document):
    return dict(document["states"][0]["content"]["dict"])["method"]["dict"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda document: document.update(version=99), "newer CCL Lab"),
        (lambda document: document["manifest"]["config"].update(method="../x"), "name is malformed"),
        (lambda document: document["manifest"]["data"]["recipe"].update(size=[99, 99]), "sizes disagree"),
        (lambda document: document["manifest"]["data"]["task_outputs"][0].append(10), "no such output"),
        (lambda document: document["events"].pop(), "results are missing"),
        (lambda document: document["events"][-1].update(netwrks=document["events"][-1].pop("networks")), "networks is"),
        (lambda document: document["events"][-1].update(step="9"), "step is malformed"),
        (lambda document: document["states"].pop(), "final weights are missing"),
        (lambda document: document["states"][0].update(after_task=None) or document["events"].clear(), "are missing"),
        (lambda document: document["states"][0].update(after_task=-3), "another task"),
        (lambda document: weights_in(document)[0][1].update(strides=[10**9, 1]), "layout is malformed"),
        (lambda document: weights_in(document).pop(), "do not fit"),
    ],
)
def test_a_file_that_is_not_a_whole_run_is_refused_and_leaves_nothing(exported, tmp_path, change, message):
    with pytest.raises(ccl.UserError, match=message):
        archive.import_run(rewritten(exported, change))
    assert not list(tmp_path.glob("elsewhere/runs/*"))

"""What a release stored must open in every later one. Never remake a sample: add one for a new version.

`photos` has noisy pictures of three shapes, some of them twice, which no run learns well. Beside each version's run
and run file lie the figures and the logits that the release of that version gave.
"""

import io
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

import ccl
from ccl.data import catalog, uploads
from ccl.data.public import cache
from ccl.export import archive
from ccl.hosting import contests, rooms
from ccl.inspection import robustness
from ccl.inspection.snapshot import final_snapshot
from ccl.methods import METHODS, plugins

V1, V2, PHOTOS = (Path(__file__).with_name("samples") / name for name in ("v1", "v2", "photos"))
VERSIONS = sorted(path.name for path in PHOTOS.glob("v*"))
ACCURACY = [[100.0, None], [100.0, 100.0]]


@pytest.fixture(autouse=True)
def old_store(home):
    shutil.copytree(V1 / "home", home)


def rescored(run):
    state = final_snapshot(run)
    return state.accuracy(state.test_sets(), run.manifest.predictor)


def upload_photos():
    uploads.keep(uploads.LOCAL, "photos.zip", (PHOTOS / "photos.zip").read_bytes())


def assert_as_released(run, version, which):
    """A stopped run has no figures of its own. It must end on those of the unbroken one in the file."""
    released = json.loads((PHOTOS / version / "expected.json").read_text())
    released, state = released.get(which, released["file"]), final_snapshot(run)
    images = np.concatenate([test.images for test in state.test_sets()])
    logits = np.log(state.probabilities(images, 1, "working"))
    np.testing.assert_allclose(logits - logits.mean(1, keepdims=True), released["logits"], atol=1e-3)
    assert run.accuracy == released["accuracy"]
    assert {key: run.metrics[key] for key in released["metrics"]} == released["metrics"]


@pytest.mark.parametrize("version", VERSIONS)
def test_a_run_on_photos_ends_on_the_logits_of_its_release(home, version):
    upload_photos()
    (folder,) = (PHOTOS / version / "runs").iterdir()
    shutil.copytree(folder, home / "runs" / folder.name)
    assert ccl.open_run(folder.name).status == ("finished" if version == "v1" else "stopped")
    assert_as_released(ccl.resume(folder.name), version, "run")


@pytest.mark.parametrize("version", VERSIONS)
def test_a_run_file_answers_with_the_logits_of_its_release(version):
    with (PHOTOS / version / "er.cclrun").open("rb") as file:
        run = archive.import_run(file)
    upload_photos()
    assert_as_released(run, version, "file")
    assert_as_released(archive.import_run(io.BytesIO(archive.export_run(run))), version, "file")


def test_a_stopped_run_of_version_2_travels_to_a_folder_of_its_photos_and_finishes(home, tmp_path, command):
    shutil.copytree(PHOTOS / "v2" / "runs", home / "runs", dirs_exist_ok=True)
    with zipfile.ZipFile(PHOTOS / "photos.zip") as photos:
        photos.extractall(tmp_path / "grains")
    command("export", "er-photos", str(tmp_path / "run.cclrun"))
    run = command("import", str(tmp_path / "run.cclrun"), "--dataset", str(tmp_path / "grains"), "--json")["run"]
    assert_as_released(ccl.resume(run), "v2", "run")


def test_a_finished_run_opens_whole():
    run = ccl.open_run("er-stripes")
    assert (run.status, run.accuracy, run.metrics["forgetting"], rescored(run)) == ("finished", ACCURACY, 0, 100)
    assert len(robustness.kept(run)["corruptions"]) == 19
    assert ccl.train(run.config) == run


def test_a_stopped_run_resumes_as_if_unbroken():
    run = ccl.open_run("ccl-stripes")
    assert (run.status, run.history().step) == ("stopped", 4)
    assert ccl.resume(run).accuracy == ccl.train(run.config, again=True).accuracy


def test_a_run_file_imports_and_finds_its_upload():
    with (V1 / "er.cclrun").open("rb") as file:
        run = archive.import_run(file)
    assert (run.accuracy, rescored(run)) == (ACCURACY, 100)


def test_an_upload_and_a_built_download_hold_the_same_images():
    (upload,) = uploads.stored(uploads.LOCAL)
    assert catalog.load(upload).fingerprint == cache.load(cache.location(V1, "stripes")).fingerprint


def test_a_moved_run_of_version_2_keeps_its_data_and_its_reference(home):
    shutil.copytree(V2 / "home", home, dirs_exist_ok=True)
    run = ccl.open_run("er-stripes-30e5")
    assert (run.status, run.accuracy, rescored(run)) == ("finished", ACCURACY, 100)
    assert run.as_json()["omega_reference"] == {"run": "joint-stripes-30e572b61b", "accuracy": 100}


def test_a_plug_in_s_run_of_version_2_imports_and_resumes(home, monkeypatch):
    shutil.copytree(V2 / "home", home, dirs_exist_ok=True)
    monkeypatch.setattr(METHODS, "added", {})
    monkeypatch.setattr(plugins, "_loaded", {})
    plugins.load(shutil.copy(V2 / "heavy_ball.py", home))
    with (V2 / "heavy-ball.cclrun").open("rb") as file:
        unbroken = final_snapshot(archive.import_run(file)).method
    stopped = ccl.open_run("heavy-ball")
    assert (stopped.status, stopped.history().step) == ("stopped", 4)
    assert final_snapshot(ccl.resume(stopped)).method.losses == pytest.approx(unbroken.losses, abs=1e-3)
    assert len(unbroken.losses) == 36


def test_a_room_opens_with_its_seats_guesses_and_contest():
    shutil.copytree(V1.with_name("rooms-v1"), rooms.folder())
    room = rooms.led_by("local")
    (question,), contest = room.record.questions.values(), contests.current(room)
    assert (room.seat_of("b" * 32), question.counts(), question.right) == (2, [2, 1, 0], question.options[:1])
    assert contest.stage == "revealed"
    assert [(entry.seat, entry.choice.method) for entry in contests.ranking(contest)] == [(2, "er"), (0, "sgd")]
    room.ask_typed("Tea?", ["Yes", "No"])  # which writes it anew
    assert (
        rooms.Room(room.path).record.questions["plane_forgets"] == question and "from 100% to 6%" in question.evidence
    )


def test_a_room_opens_with_its_typed_questions():
    shutil.copytree(V1.with_name("rooms-v2"), rooms.folder())
    room = rooms.led_by("local")
    assert [(one.typed, one.right, sum(one.counts())) for one in room.record.questions.values()] == [
        (False, ["Two hundred images"], 2),
        (False, ["Task-IL"], 1),
        (True, ["ER"], 2),
        (True, [], 1),
    ]
    assert [entry.validation for entry in contests.ranking(contests.current(room))] == [69.25] * 3

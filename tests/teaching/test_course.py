import json
import shutil

import numpy as np

from app import method_table
from app.course import folder
from app.course.authoring import Check
from app.navigation import RECORDINGS
from ccl.methods import METHODS
from ccl.migration import RUN_FORMAT
from ccl.store.run import Run
from ccl.teaching import compass, landscape, plane, recordings
from ccl.teaching.recordings import RecordingSpec


def test_the_built_in_course_passes_its_check_and_uses_every_recording(monkeypatch):
    asked = []
    monkeypatch.setattr(recordings, "record", lambda folder, spec, *more: asked.append(spec.name))
    check = Check(folder.BUILT_IN, print)
    assert (check.mistakes, asked) == ([], []), "run scripts/record.py"
    assert check.recorded == {path.name for path in RECORDINGS.iterdir()}
    assert sum(path.stat().st_size for path in RECORDINGS.glob("*/*")) <= 10_000_000
    assert {json.loads(path.read_bytes())["format"] for path in RECORDINGS.glob("*/run.json")} == {RUN_FORMAT}


def test_a_changed_preset_or_method_is_noticed(tmp_path, monkeypatch):
    manifest, spec = shutil.copytree(RECORDINGS / "er", tmp_path / "er") / "run.json", RecordingSpec.of(method="er")
    with monkeypatch.context() as patched:
        patched.setattr(METHODS["er"], "revision", 99)
        assert recordings.staleness(Run(manifest.parent), spec) == "the method changed"
    manifest.write_text(manifest.read_text().replace('"epochs": 4', '"epochs": 3'))
    assert recordings.staleness(Run(manifest.parent), spec) == "epochs changed"


def test_a_recording_of_photographs_holds_figures_only():
    for path in RECORDINGS.glob("*cifar10*"):
        assert {file.name for file in path.iterdir()} == {"run.json", "events.jsonl", "status.json", "command.txt"}


def test_the_plane_network_steps_down_its_cross_entropy():
    result = plane.experiment()
    network, points, labels = result.sequential[5], result.points[1], result.labels[1]

    def loss(bias):
        chance = plane.TanhNetwork(network.hidden, bias, network.output)(points)
        return -np.mean(labels * np.log(chance) + (1 - labels) * np.log(1 - chance))

    slope = [(loss(network.bias + nudge) - loss(network.bias - nudge)) / 2e-5 for nudge in 1e-5 * np.eye(16)]
    moved = network.step(points, labels).bias - network.bias
    np.testing.assert_allclose(moved, -plane.LEARNING_RATE * np.array(slope), atol=1e-7)


def test_the_weights_end_at_the_minimum_of_ewcs_loss():
    result = landscape.experiment(0, strength=3.0)
    x, y, springs = result.second.inputs, result.second.targets, 3 * np.diag(result.first.fisher)
    best = np.linalg.solve(x.T @ x / len(y) + springs, x.T @ y / len(y) + springs @ result.first.best)
    np.testing.assert_allclose(result.path[-1], best, atol=1e-4)


def test_the_compass_file_has_the_tools_format():
    runs = [method_table.recorded(*case) for case in (("er",), ("icarl",), ("pnn", "task"))]
    er, icarl, pnn = entries = json.loads(compass.as_json(runs))["entries"]
    assert [(len(entry["inner_level"]), len(entry["outer_level"])) for entry in entries] == [(11, 15)] * 3
    assert [entry["inner_level"]["episodic_memory"] for entry in entries] == [2, 1, 0]
    assert [entry["inner_level"]["task_agnostic"] for entry in entries] == [2, 1, 0]
    assert (er["outer_level"]["stored_data"], pnn["outer_level"]["stored_data"], icarl["color"]) == (
        True,
        False,
        "green",
    )

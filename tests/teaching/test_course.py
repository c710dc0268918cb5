import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from ccl.methods import METHODS
from ccl.teaching import compass, landscape, plane, recordings, specs
from ccl.teaching.claims import CLAIMS
from ccl.teaching.claims.families import images_are_forgotten

FOLDER = Path(__file__).parents[2] / "assets" / "recordings"


def test_the_recordings_match_their_methods_and_presets():
    stale = {spec.name: reason for spec in specs.ALL if (reason := recordings.staleness(FOLDER, spec))}
    assert (stale, recordings.unused(FOLDER, specs.ALL)) == ({}, []), "run scripts/record.py"
    assert sum(path.stat().st_size for path in FOLDER.glob("*/*")) <= 10_000_000


def test_a_changed_preset_or_method_is_noticed(tmp_path, monkeypatch):
    manifest = shutil.copytree(FOLDER / "er", tmp_path / "er") / "run.json"
    with monkeypatch.context() as patched:
        patched.setattr(METHODS["er"], "revision", 99)
        assert recordings.staleness(tmp_path, specs.ER) == "the method changed"
    manifest.write_text(manifest.read_text().replace('"epochs": 4', '"epochs": 3'))
    assert recordings.staleness(tmp_path, specs.ER) == "epochs changed"


def test_a_recording_holds_its_command_and_no_photograph():
    for spec in (*specs.PHOTOGRAPHS.values(), *specs.SEMINAR.values()):
        run = recordings.load(FOLDER, spec)
        assert recordings.command(run).endswith(run.config.command() + "\n")
        assert {path.name for path in run.path.iterdir()} == {"run.json", "events.jsonl", "status.json", "command.txt"}


@pytest.mark.parametrize("claim", CLAIMS, ids=lambda claim: claim.name)
def test_what_a_lesson_opens_on_bears_out_its_claim(claim):
    finding = claim.check(*([recordings.load(FOLDER, spec) for spec in claim.specs] or [0]))
    assert finding.holds, finding.evidence


def test_a_claim_can_fail():
    joint = recordings.load(FOLDER, specs.JOINT)
    finding = images_are_forgotten.check(recordings.load(FOLDER, specs.ER), joint)
    assert not finding.holds and finding.answer != images_are_forgotten.expected


def test_the_plane_network_steps_down_its_cross_entropy():
    result = plane.experiment()
    network, points, labels = result.sequential[5], result.points[1], result.labels[1]

    def loss(bias):
        chance = plane.Network(network.hidden, bias, network.output)(points)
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
    runs = [recordings.load(FOLDER, specs.on_mlp(*case)) for case in (("er",), ("icarl",), ("pnn", "task"))]
    er, icarl, pnn = entries = json.loads(compass.as_json(runs))["entries"]
    assert [(len(entry["inner_level"]), len(entry["outer_level"])) for entry in entries] == [(11, 15)] * 3
    assert [entry["inner_level"]["episodic_memory"] for entry in entries] == [2, 1, 0]
    assert [entry["inner_level"]["task_agnostic"] for entry in entries] == [2, 1, 0]
    assert (er["outer_level"]["stored_data"], pnn["outer_level"]["stored_data"], icarl["color"]) == (
        True,
        False,
        "green",
    )

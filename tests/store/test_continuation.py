"""A finished run goes on with new images."""

import shlex
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

import ccl
from ccl import store
from ccl.export import report
from ccl.inspection.snapshot import _load, final_snapshot, snapshot
from ccl.jobs import runner
from ccl.jobs.control import Control
from ccl.methods import METHODS
from ccl.research.compare import pool
from ccl.store.create import continuation, find_or_create
from ccl.store.restore import final_state

NAMES = ("ash", "beech", "cedar", "elm", "fir", "oak")
GROWING = [name for name, method in METHODS.built_in.items() if method.can_grow]


def pictures(name, count, seed, size=(12, 12)):
    """Each class is a pattern of its own, under noise."""
    motif = np.random.default_rng(NAMES.index(name.lower())).integers(2, size=(4, 4, 3), dtype=np.uint8) * 150
    motif = np.asarray(Image.fromarray(motif).resize(size, Image.Resampling.NEAREST))
    noise = np.random.default_rng([seed, NAMES.index(name.lower())]).integers(100, size=(count, *motif.shape))
    return (motif + noise).astype(np.uint8)


@pytest.fixture
def folder(tmp_path):
    def write(title, names, seed=0, size=(12, 12), splits=(("train", 16), ("test", 4))):
        for name in names:
            for part, (split, count) in enumerate(splits):
                (path := tmp_path / title / split / name).mkdir(parents=True)
                for number, pixels in enumerate(pictures(name, count, 2 * seed + part, size)):
                    Image.fromarray(pixels).save(path / f"{number}.png")
        return tmp_path / title

    return write


def first(path, method="er", **settings):
    usual = {"backbone": "mlp", "batch_size": 16, "epochs": 15, "buffer_size": 24, "crop": 0, "device": "cpu"}
    return ccl.train(ccl.RunConfig(dataset=str(path), method=method, **usual | settings))


def accuracy_on(run, names):
    network = run.network()
    answers = [network.outputs[n] == name for name in names for n in network(pictures(name, 10, 99)).argmax(1)]
    return 100 * np.mean(answers)


def test_the_common_methods_can_grow():
    assert {"sgd", "er", "derpp", "er-ace", "cls-er", "ccl", "ccl-plus", "ncm", "slda", "ranpac"} <= set(GROWING)


@pytest.mark.parametrize("method", GROWING)
def test_it_learns_new_classes_when_the_old_images_and_the_parent_are_gone(folder, method):
    parent = first(old := folder("old", NAMES[:4]), method)
    shutil.rmtree(old)
    before = {path.name: path.read_bytes() for path in parent.path.iterdir()}
    child = ccl.learn(parent, folder("new", NAMES[4:]))
    assert before == {path.name: path.read_bytes() for path in parent.path.iterdir()}
    assert child.accuracy[:2] == [[*row, None] for row in parent.accuracy]
    store.delete(parent)
    assert child.accuracy[-1][:2] == [None, None] and child.accuracy[-1][2] >= 75
    assert child.metrics["average_accuracy"] is child.metrics["pooled_accuracy"] is None
    assert (child.as_json()["parent"], child.network().outputs) == (parent.id, NAMES)
    assert method == "sgd" or accuracy_on(child, NAMES) >= 80
    assert snapshot(child, 0).outputs == NAMES[:4]


def test_old_tasks_are_scored_while_their_images_are_there_and_change_no_weight(folder):
    parent, new = first(old := folder("old", NAMES[:4]), "ccl"), folder("new", NAMES[4:])
    scored = ccl.learn(parent, new)
    weights, saved = final_state(scored)["method"], final_snapshot(scored)
    assert saved.accuracy(saved.test_sets(), "semantic") == pytest.approx(scored.metrics["average_accuracy"])
    store.delete(scored)
    shutil.rmtree(old)
    torch.testing.assert_close(final_state(ccl.learn(parent, new))["method"], weights, rtol=0, atol=0)


def test_slda_equals_a_run_that_had_all_classes_from_the_start(folder):
    later = ccl.learn(first(folder("old", NAMES[:4]), "slda"), folder("new", NAMES[4:]))
    whole, images = first(folder("all", NAMES), "slda"), pictures("elm", 5, 7)
    torch.testing.assert_close(later.network()(images), whole.network()(images), rtol=1e-4, atol=1e-3)


def test_known_names_add_to_their_class_and_one_class_of_any_size_will_do(folder):
    run = ccl.learn(first(folder("old", NAMES[:4]), buffer_size=100), folder("more", ["Ash", "fir"], seed=1))
    run = ccl.learn(run, folder("last", ["oak"], size=(40, 40), splits=[("", 20)]))
    facts = run.as_json()
    assert (tuple(facts["classes"]), facts["tasks"]) == (NAMES, [[0, 1], [2, 3], [0, 4], [5]])
    assert min(run.accuracy[-1]) >= 75 and sum(facts["task_probabilities"]) == pytest.approx(1)


def test_a_photo_that_comes_again_is_not_both_trained_on_and_scored(folder):
    parent, new = first(old := folder("old", NAMES[:4])), folder("new", ["ash", "fir"], seed=1)
    shutil.copy(old / "test/ash/0.png", new / "train/ash/again.png")
    shutil.copy(old / "train/ash/0.png", new / "test/ash/again.png")
    assert [len(task.test_rows) for task in continuation(parent, str(new)).scenario.tasks] == [7, 8, 8]


@pytest.mark.parametrize("settings", [{"method": "derpp", "optimiser": "adam", "lr": 0.001}, {"method": "ccl-plus"}])
@pytest.mark.parametrize("steps", [0, 5])
def test_it_resumes_exactly(folder, settings, steps):
    parent, new = first(folder("old", NAMES[:4]), epochs=4, **settings), folder("new", NAMES[4:])
    unbroken = ccl.learn(parent, new)
    run, control = find_or_create(continuation(parent, str(new)), again=True)[0], Control()
    control.listener = lambda event: event["step"] >= parent.manifest.steps + steps and control.stop()
    assert runner.fit(run, control).status == "stopped"
    assert ccl.resume(run).accuracy == unbroken.accuracy
    torch.testing.assert_close(final_state(run)["method"], final_state(unbroken)["method"], rtol=0, atol=0)


def test_task_il_goes_on_too(folder):
    run = ccl.learn(first(folder("old", NAMES[:4]), scenario="task"), folder("new", NAMES[4:]))
    assert min(run.accuracy[-1]) >= 75


@pytest.mark.parametrize(
    ("settings", "names", "message"),
    [
        ({"method": "ewc"}, NAMES[4:], "EWC cannot go on with new images: what it keeps .* These can: SGD"),
        ({"scenario": "domain"}, NAMES[4:], "Begin with --scenario class"),
        ({"scenario": "task"}, NAMES[5:], "a task needs two classes"),
    ],
)
def test_what_cannot_go_on_says_why(folder, settings, names, message):
    with pytest.raises(ccl.UserError, match=message):
        ccl.learn(first(folder("old", NAMES[:4]), epochs=1, **settings), folder("new", names))


def test_the_command_gives_a_run_with_its_parent_and_repeats_itself(folder, command):
    parent = first(folder("old", NAMES[:4]), epochs=1)
    made = command("learn", parent.id, str(folder("new", NAMES[4:])), "--json")
    again = command(*ccl.open_run(made["run"]).config.command().split()[1:], "--json")
    assert (made["parent"], made["status"], again["run"]) == (parent.id, "finished", made["run"])


def test_arrays_of_one_class_will_do_to_go_on_but_not_to_begin(folder):
    arrays = ccl.dataset(pictures("fir", 20, 0), ["fir"] * 20)
    run = ccl.learn(first(folder("old", NAMES[:4]), epochs=1), arrays)
    assert (tuple(run.manifest.classes), run.manifest.data.task_sizes[-1]) == (NAMES[:5], 16)
    with pytest.raises(ccl.UserError, match="two classes"):
        first(arrays)


def test_blank_tasks_are_scored_once_their_run_is_told_where_the_images_are(folder, command, tmp_path):
    root = first(old := folder("old", NAMES[:4]), epochs=1)
    parent, new = ccl.learn(root, folder("more", ["fir"])), folder("new", ["oak"])
    old.rename(tmp_path / "moved")
    blank = ccl.learn(parent, new)
    assert blank.accuracy[-1][:2] == [None, None] and ccl.learn(parent, new) == blank
    assert "gone or changed: 1, 2." in command("show", blank.id).err
    command("resume", root.id, "--dataset", str(tmp_path / "moved"))
    scored = ccl.learn(parent, new)
    assert None not in scored.accuracy[-1] and scored.accuracy[-1][2:] == blank.accuracy[-1][2:]
    shutil.rmtree(tmp_path / "moved")
    said = command("learn", parent.id, str(new)).err
    assert f"{scored.id} went on with these very images" in said and "not scored" not in said


def test_scores_that_lack_earlier_tasks_say_so_and_are_renewed(folder, command, visit, tmp_path, monkeypatch):
    monkeypatch.setattr("ccl.inspection.robustness.corrupted", lambda sets, *damage: sets)
    parent = first(old := folder("old", NAMES[:4]), "sgd", epochs=1)
    old.rename(tmp_path / "away")
    run, note = ccl.learn(parent, folder("new", NAMES[4:])), "gone or changed: 1, 2."
    assert note in command("robustness", run.id).err
    assert note in " ".join(command("reliance", run.id).out.split())
    for page, view, words in (
        ("robustness", "accuracy", note),
        ("shape", "confusion", note),
        ("compare", "recency", "some of those are gone"),
    ):
        shown = "".join(part.proto.body for part in visit(page, run=run.id, view=view).get("html"))
        assert words in shown and "n/a%" not in shown
    (tmp_path / "away").rename(old)
    _load.cache_clear()  # as in the next command's process
    whole = command("robustness", run.id, "--json")
    assert whole["images"] == 24 and "not_scored" not in whole


def test_a_reports_commands_repeat_a_run_with_all_that_it_went_on_from(folder, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = ccl.learn(ccl.learn(first(folder("old", NAMES[:4]), epochs=1), folder("a", ["fir"])), folder("b", ["oak"]))
    script, accuracy = report.commands(pool([run])), run.accuracy
    monkeypatch.setenv("CCL_HOME", str(tmp_path / "elsewhere"))
    for words in filter(None, (shlex.split(line, comments=True) for line in script.splitlines())):
        command(*words[1:])
    assert ccl.open_run(run.id).accuracy == accuracy

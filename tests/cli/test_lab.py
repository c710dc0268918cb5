import re
import shutil

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import ccl
from ccl.cli import output
from ccl.research.compare import pool
from ccl.settings.experiment import Experiment
from ccl.store.create import find_or_create


def test_twenty_tasks_are_readable_at_80_columns(command, tiny, monkeypatch):
    monkeypatch.setattr(output.results, "_width", 80)
    run = ccl.train(tiny("sgd", dataset="fashion-permuted", tasks=20, epochs=1, train_per_class=1, test_per_class=2))
    matrix = command("show", run.id).out.partition("(%)")[2].partition("Metric")[0]
    assert max(map(len, matrix.splitlines())) <= 80
    rows = [[] for _ in range(20)]
    for task, rest in re.findall(r"(?m)^ ?(\d+) (.*)$", matrix):
        rows[int(task) - 1] += re.findall(r"\d+\.\d", rest)
    assert rows == [[f"{value:.1f}" for value in row if value is not None] for row in run.accuracy]


def test_the_same_images_elsewhere_are_the_same_data(command, tiny, awkward_data, tmp_path):
    first = ccl.train(tiny(dataset=str(awkward_data), tasks=2))
    moved = str(shutil.move(awkward_data, tmp_path / "moved.npz"))
    [group] = pool([first, ccl.train(tiny(dataset=moved, tasks=2, seed=1))])
    assert group.seeds == [0, 1]
    assert "--dataset PATH" in command("robustness", first.id, code=2).err
    found = command("robustness", first.id, "--dataset", moved, "--json")
    assert found["clean"] == pytest.approx(first.metrics["average_accuracy"])


def test_a_broken_run_resumes_on_images_that_have_moved(command, tiny, awkward_data, tmp_path):
    config = tiny(dataset=str(awkward_data), tasks=2)
    whole, (waiting, _) = ccl.train(config), find_or_create(Experiment(config), again=True)
    moved = str(shutil.move(awkward_data, tmp_path / "moved.npz"))
    assert "is for own images" in command("resume", waiting.id, "--dataset", "fashion", code=2).err
    assert command("resume", waiting.id, "--dataset", moved, "--json")["accuracy"] == whole.accuracy


def test_tensorboard_reads_the_runs_curves(command, tmp_path):
    small = ["--method", "sgd", "--tasks", "2", "--train-per-class", "8", "--epochs", "1", "--backbone", "mlp"]
    run = command("train", *small, "--tensorboard", str(tmp_path / "board"), "--json")
    board = EventAccumulator(str(tmp_path / "board" / run["run"])).Reload()
    first_task = [point.value for point in board.Scalars("accuracy of working/task 1")]
    assert first_task == pytest.approx([row[0] for row in run["accuracy"]])
    assert any(tag.startswith("loss/") for tag in board.Tags()["scalars"])

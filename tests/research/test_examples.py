import csv
import re
from pathlib import Path

import pytest

import ccl
from ccl.jobs.threads import Threads
from ccl.research import plans

EXAMPLES = Path(__file__).parents[2] / "examples"
SHRUNK = {"tasks": 2, "epochs": 1, "train_per_class": 8, "test_per_class": 10, "backbone": '"mlp"', "device": '"cpu"'}


@pytest.fixture(autouse=True)
def no_processes(monkeypatch):
    monkeypatch.setattr("ccl.jobs.processes.Processes", lambda share: Threads())


@pytest.fixture
def shrunk(tmp_path):
    def write(name, **changes):
        settings, text = SHRUNK | changes, (EXAMPLES / name).read_text("utf-8")
        kept = re.sub(rf"(?m)^({'|'.join(settings)}) = .*$", "", text)
        (tmp_path / name).write_text("".join(f"{key} = {value}\n" for key, value in settings.items()) + kept, "utf-8")
        return str(tmp_path / name)

    return write


def test_the_examples_are_whole_plans():
    by_buffer, online = (plans.read(EXAMPLES / name) for name in ("method_by_buffer.toml", "online_blurry.toml"))
    assert len(by_buffer.configs) == (2 + 3 * 2) * 3 * 3
    assert {(config.scenario, config.epochs) for config in online.configs} == {("blurry", 1)}


def test_two_shards_in_two_stores_give_the_table_of_the_whole_plan(command, shrunk, tmp_path, monkeypatch):
    monkeypatch.setattr("ccl.export.report.figures", lambda groups, study: {})  # the other example draws them
    plan = shrunk("method_by_buffer.toml", method='["er", "joint"]', seed="[0, 1]", order_seed="[0, 1]")
    metrics = ["--metrics", "average_accuracy,signed_forgetting,omega_all"]
    command("sweep", plan, *metrics, "--workers", "1", "--out", str(tmp_path / "whole"))
    table = (tmp_path / "whole" / "table.tex").read_text("utf-8")
    assert "n = 4 runs (2 seeds" in table and "{Buffer 50}" in table and "{Buffer 200}" in table
    assert "n/a" not in next(line for line in table.splitlines() if line.strip().startswith("ER &"))

    for part in (1, 2):
        monkeypatch.setenv("CCL_HOME", str(tmp_path / f"node {part}"))
        command("sweep", plan, "--shard", f"{part}/2", "--workers", "1", "--export", str(tmp_path / "packed"))
        assert len(ccl.list_runs()) == 6
    monkeypatch.setenv("CCL_HOME", str(tmp_path / "desk"))
    *most, last = map(str, sorted((tmp_path / "packed").iterdir()))
    report = ["report", "--plan", plan, *metrics, "--no-networks", "--out", str(tmp_path / "joined")]
    command("import", *most)
    assert "not in the store, or not finished: 1" in command(*report).err
    command("import", last)
    command(*report)
    assert (tmp_path / "joined" / "table.tex").read_text("utf-8") == table


def test_the_online_plan_ends_with_its_metrics_and_charts(command, shrunk, tmp_path, monkeypatch):
    monkeypatch.setattr("ccl.export.report.FORMATS", ["svg"])
    plan = shrunk("online_blurry.toml", method='["sgd", "er"]', seed="[0, 1]", eval_every=2, eval_images=50)
    command("sweep", plan, "--workers", "1", "--out", str(tmp_path / "out"))
    table = (tmp_path / "out" / "table.tex").read_text("utf-8")
    assert "Si-Blurry" in table and "one pass" in table and "every 2 steps on up to 50" in table
    assert "n/a" not in table
    assert {"stability-gap", "anytime", "reliability"} <= {path.stem for path in (tmp_path / "out/figures").iterdir()}
    with (tmp_path / "out" / "runs.csv").open(encoding="utf-8-sig") as file:
        for row in csv.DictReader(file):
            along = [event["pooled_accuracy"] for event in ccl.open_run(row["run"]).history().evaluations]
            assert float(row["anytime_accuracy"]) == pytest.approx(sum(along) / len(along))


def test_a_dry_run_lists_what_is_left_and_trains_nothing(command, shrunk):
    plan = shrunk("online_blurry.toml", method='"sgd"', seed="[0, 1]", eval_every=2)
    done = ccl.train(plans.read(Path(plan)).configs[0])
    listed = command("sweep", plan, "--dry-run", "--json")
    assert [(entry["status"], entry["seconds"] > 0) for entry in listed] == [("finished", False), ("new", True)]
    assert "of training on this machine" in command("sweep", plan, "--dry-run").out
    assert ccl.list_runs() == [done]


@pytest.mark.parametrize("part", ["0/2", "3/2", "2", "a/b", ""])
def test_a_shard_that_does_not_exist_is_refused(command, shrunk, part):
    plan = shrunk("online_blurry.toml", method='"sgd"', seed=0)
    assert "counts from 1 to N" in command("sweep", plan, "--shard", part, code=2).err

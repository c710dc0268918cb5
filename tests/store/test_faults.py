import errno
import json
import subprocess
import sys

import numpy as np
import pytest
import torch

import ccl
from ccl import store
from ccl.methods.er import ER
from ccl.settings.experiment import Experiment
from ccl.store import checkpoints
from ccl.store.create import find_or_create


def stopped_midway(config, queue, until):
    run, _ = find_or_create(Experiment(config), again=True)
    job = queue.train(run, seconds_per_task=0.6)
    until(lambda: run.history().task == 1)
    queue.stop(run.id)
    job.done.wait()
    assert run.status == "stopped"
    return run


def test_a_killed_run_resumes_to_the_very_same_result(tiny, until):
    config = tiny("ccl", backbone="cnn", train_per_class=150, batch_size=8)
    unbroken = ccl.train(config)
    run, _ = find_or_create(Experiment(config), again=True)
    with subprocess.Popen([sys.executable, "-m", "ccl.cli", "resume", run.id], stderr=subprocess.DEVNULL) as process:
        until(lambda: run.history().task == 1)
        assert run.status == "running"
        with pytest.raises(ccl.UserError, match="Stop it before deleting"):
            store.delete(run)
        process.kill()
    assert run.status == "interrupted"

    ccl.resume(run)
    final, expected = (checkpoints.load(r.checkpoints.after(2))["method"] for r in (run, unbroken))
    torch.testing.assert_close(final, expected, rtol=0, atol=0)
    for key in ("accuracy", "metrics", "networks", "task_probabilities", "steps"):
        assert run.as_json()[key] == unbroken.as_json()[key]
    assert [probe["accuracy"] for probe in run.history().probes] == [p["accuracy"] for p in unbroken.history().probes]


def test_a_cut_off_event_and_a_damaged_checkpoint_lose_nothing(tiny, queue, until, caplog):
    unbroken, run = ccl.train(tiny()), stopped_midway(tiny(), queue, until)
    with run.events_file.open("a") as file:
        file.write('{"event": "lo')
    content = bytearray(run.checkpoints.running.read_bytes())
    content[len(content) // 2] ^= 0xFF
    run.checkpoints.running.write_bytes(content)

    assert run.history().task == 1
    assert ccl.resume(run).accuracy == unbroken.accuracy
    assert "checkpoint.pt of run" in caplog.text


def test_a_changed_dataset_is_refused_and_the_run_stays_readable(tmp_path, queue, until):
    def save(seed):
        images = np.random.default_rng(seed).integers(256, size=(60, 8, 8), dtype=np.uint8)
        np.savez(
            tmp_path / "own.npz",
            x_train=images,
            y_train=np.arange(60) % 6,
            x_test=images[:12],
            y_test=np.arange(12) % 6,
        )

    save(0)
    run = stopped_midway(ccl.RunConfig(dataset=str(tmp_path / "own.npz"), method="er", epochs=8), queue, until)
    save(1)
    with pytest.raises(ccl.UserError, match="dataset has changed"):
        ccl.resume(run)
    (tmp_path / "own.npz").unlink()
    assert ccl.open_run(run.id).as_json()["accuracy"][0][0] is not None


@pytest.mark.parametrize("where", ["loss", "probe"])
def test_a_diverged_run_fails_with_advice_and_is_not_resumed(tiny, monkeypatch, visit, where):
    def spoil(method, data):
        method.working.head.bias.data[0] = torch.nan  # after the last loss, so only scoring can notice

    if where == "probe":
        monkeypatch.setattr(ER, "end_task", spoil)
    with pytest.raises(ccl.UserError, match=r"diverged in task 1.*Lower the learning rate"):
        ccl.train(tiny("der", lr=10, alpha=1e9) if where == "loss" else tiny())
    (run,) = ccl.list_runs()
    events = run.events_file.read_bytes()
    with pytest.raises(ccl.UserError, match="diverged"):
        ccl.resume(run)
    assert (run.status, run.events_file.read_bytes()) == ("failed", events)
    assert "Resume" not in [button.label for page in ("runs", "train") for button in visit(page, run=run.id).button]


@pytest.mark.parametrize(
    ("owner", "name", "error", "message"),
    [
        (checkpoints.Checkpoints, "save", OSError(errno.ENOSPC, "No space left on device"), "No space left"),
        (ER, "observe", torch.OutOfMemoryError("CUDA out of memory"), "ran out of memory"),
    ],
)
def test_a_run_that_lacks_room_says_so_and_can_be_resumed(tiny, monkeypatch, owner, name, error, message):
    def fail(*arguments):
        raise error

    unbroken = ccl.train(tiny())
    with monkeypatch.context() as patched, pytest.raises(ccl.UserError, match=message):
        patched.setattr(owner, name, fail)
        ccl.train(tiny(), again=True)
    failed = ccl.list_runs()[0]
    assert (failed.status, unbroken.status) == ("failed", "finished")
    assert ccl.resume(failed).accuracy == unbroken.accuracy


def test_one_damaged_or_newer_run_hides_no_other(tiny):
    good, damaged, newer = (find_or_create(Experiment(tiny(seed=seed)))[0] for seed in range(3))
    (damaged.path / "run.json").write_text("{")
    (newer.path / "run.json").write_text(json.dumps({"format": 999}))
    assert ccl.list_runs() == [good]
    with pytest.raises(ccl.UserError, match="damaged"):
        ccl.open_run(damaged.id)
    with pytest.raises(ccl.UserError, match="newer CCL Lab"):
        ccl.open_run(newer.id)


@pytest.mark.parametrize("name", ["", "..", "../runs", "*", "nothing"])
def test_only_ids_open_runs(tiny, name):
    find_or_create(Experiment(tiny()))
    with pytest.raises(ccl.UserError, match="There is no run"):
        ccl.open_run(name)

"""Writes that fail, and files that are cut afterwards."""

import os
import signal
from contextlib import contextmanager

import pytest
import torch

import ccl
from ccl.store.restore import final_state
from ccl.store.run import RunStatus


def cut(path, share=0.5):
    os.truncate(path, int(path.stat().st_size * share))


def outcome(run):
    facts = run.as_json()
    history = run.history()
    curves = [[event["step"] for event in events] for events in (history.losses, history.probes)]
    return [facts[key] for key in ("status", "accuracy", "networks", "steps")], curves


@pytest.fixture
def run(tiny):
    return ccl.train(tiny())


@contextmanager
def files_limited_to(size):
    resource = pytest.importorskip("resource")
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_failed_export_keeps_the_good_file(run, command, tmp_path):
    good = tmp_path / "out" / "good.cclrun"
    good.parent.mkdir()
    command("export", run.id, str(good))
    content = good.read_bytes()
    with files_limited_to(10_000):
        message = command("export", run.id, str(good), code=2).err
    assert "File too large" in message and "good.cclrun'" in message
    assert (list(good.parent.iterdir()), good.read_bytes()) == ([good], content)


def test_a_failed_report_keeps_every_good_file(run, command, tmp_path):
    def contents():
        return {path: path.stat().st_size for path in (tmp_path / "out").rglob("*.*")}

    command("report", run.id, "--out", str(tmp_path / "out"))
    good = contents()
    with files_limited_to(10):
        command("report", run.id, "--out", str(tmp_path / "out"), code=2)
    assert contents() == good


def test_a_state_that_cannot_be_written_names_the_cause(run, tiny):
    with files_limited_to(100_000), pytest.raises(ccl.UserError, match="could not be saved: File too large"):
        ccl.train(tiny(), again=True)
    assert outcome(ccl.resume(ccl.list_runs()[0])) == outcome(run)


@pytest.mark.parametrize("share", [0, 0.5, 0.999])
def test_a_cut_record_is_named_and_repaired(run, command, tmp_path, share):
    whole = outcome(run)
    cut(run.events_file, share)
    shown = command("show", run.id, "--json")
    assert shown["status"] == "interrupted" and "events.jsonl" in shown["error"]
    assert "ccl resume" in command("export", run.id, str(tmp_path / "run.cclrun"), code=2).err
    command("report", run.id, "--out", str(tmp_path / "report"), code=2)
    command("resume", run.id)
    assert outcome(run) == whole


def spoil(run, kind, right, wrong):
    """Change the second event of a kind, and give the number of its line."""
    lines = run.events_file.read_text().splitlines(keepends=True)
    place = [place for place, line in enumerate(lines) if line.startswith(f'{{"event": "{kind}"')][1]
    assert right in lines[place]
    lines[place] = lines[place].replace(right, wrong, 1)
    run.events_file.write_text("".join(lines))
    return place + 1


@pytest.mark.parametrize(
    ("kind", "right", "wrong"),
    [
        ("task", '"accuracy"', '"acuracy"'),
        ("task", '"working"', '"workng"'),
        ("task", '"event"', '"evnt"'),
        ("task", '"task": 1', '"task": "1"'),
        ("evaluation", '"pooled_accuracy"', '"pooled"'),
        ("evaluation", '"step":', '"step"'),
    ],
)
def test_a_spoilt_result_is_named_and_repaired(tiny, command, kind, right, wrong):
    run = ccl.train(tiny(eval_every=2, eval_images=20))
    whole = outcome(run), run.metrics
    line = spoil(run, kind, right, wrong)
    assert f"damaged in line {line}" in command("show", run.id).err
    assert command("runs", "--json")[0]["status"] == "interrupted"
    command("resume", run.id)
    assert (outcome(run), run.metrics) == whole
    assert not command("show", run.id).err


def test_a_spoilt_point_of_a_curve_costs_only_that_point(run):
    metrics, points = run.metrics, len(run.history().losses)
    spoil(run, "loss", '"losses"', '"loses"')
    assert (run.status, run.metrics, len(run.history().losses)) == ("finished", metrics, points - 1)


@pytest.mark.parametrize("share", [0.3, 0.97])
def test_a_stopped_run_with_a_cut_record_resumes_to_full_rows(run, tiny, share):
    def stop(event):
        if event["event"] == "loss" and event["step"] == run.manifest.steps - 2:
            raise ccl.UserError("Enough")

    with pytest.MonkeyPatch.context() as patched, pytest.raises(ccl.UserError, match="Enough"):
        patched.setattr("ccl.jobs.runner.SAVE_INTERVAL", 0)
        patched.setattr("ccl.jobs.runner.SAVE_SHARE", float("inf"))
        ccl.train(tiny(), again=True, callback=stop)
    stopped = ccl.list_runs()[0]
    stopped.write_status(RunStatus(status="stopped"))
    cut(stopped.events_file, share - 0.05)
    assert outcome(ccl.resume(stopped)) == outcome(run)


@pytest.mark.parametrize("task", [0, 2])
def test_cut_weights_are_named_and_trained_again(run, command, task):
    whole, weights, path = outcome(run), final_state(run)["method"], run.checkpoints.after(task)
    cut(path)
    assert f"{path.name} of run {run.id} is damaged" in command("show", run.id).err
    command("resume", run.id)
    assert outcome(run) == whole
    assert "damaged" not in command("show", run.id).err
    torch.testing.assert_close(final_state(run)["method"], weights, rtol=0, atol=0)


def test_a_run_that_cannot_be_repaired_keeps_its_results(tiny, awkward_data):
    run = ccl.train(tiny(dataset=str(awkward_data), tasks=2))
    whole = outcome(run)
    cut(run.checkpoints.after(1))
    awkward_data.unlink()
    with pytest.raises(ccl.UserError):
        ccl.resume(run)
    assert outcome(run) == whole


def test_a_cut_manifest_is_named_and_restored(run, command, visit):
    whole = outcome(run)
    cut(run.path / "run.json")
    assert run.id in command("runs").err
    assert any("run.json is missing or damaged" in element.proto.body for element in visit("runs").get("html"))
    command("resume", run.id[:8])
    assert ccl.list_runs() == [run] and outcome(run) == whole


def test_a_cut_status_or_reference_is_made_again(tiny):
    ccl.train(tiny("joint"))
    run = ccl.train(tiny())
    whole = run.as_json()
    cut(run.path / "status.json")
    cut(run.path / "reference.json")
    assert run.status == "interrupted"
    assert [ccl.resume(run).as_json()[key] for key in ("status", "metrics")] == [whole["status"], whole["metrics"]]

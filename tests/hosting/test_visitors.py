import io
import os
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import ccl
from ccl.data import catalog, uploads
from ccl.hosting import readings
from ccl.hosting.host import Host
from ccl.hosting.limits import Limits, disk_bytes
from ccl.hosting.visitor import Visitor
from ccl.jobs.processes import Processes
from ccl.jobs.queue import JobQueue
from ccl.jobs.quota import size_on_disk
from ccl.jobs.threads import Threads
from ccl.settings.experiment import Experiment
from tests.data.own_samples import as_zip, filled

SLOW = 1000  # seconds a task, which holds a run at its first steps


@pytest.fixture
def host(queue):
    return Host(Limits(), queue)


@pytest.fixture
def visitor(host):
    def arrive(token, **limits):
        host.limits = Limits(**limits) if limits else host.limits
        return Visitor.with_token(token, host)

    return arrive


def started(who, config, pace=0):
    return who.start([config], pace=pace)[0][0]


def test_a_link_is_read_only(host, visitor, tiny, until):
    ann, bob = visitor("ann"), visitor("bob")
    run = started(ann, tiny(), SLOW)
    assert (ann.runs(), bob.runs(), bob.open(run.id)) == ([run], [], run)
    bob.stop(run.id)
    assert not host.queue.job(run.id).control.stopping and not bob.steers(run.id)
    for action in (bob.delete, lambda run: bob.resume([run])):
        with pytest.raises(ccl.UserError, match="only look"):
            action(run)
    with pytest.raises(ccl.UserError, match="There is no run"):
        bob.open(run.id[:4])


def test_uploads_and_server_paths_are_out_of_reach(visitor, awkward_data):
    ann, bob = visitor("ann"), visitor("bob")
    name = ann.upload("mine.npz", awkward_data.read_bytes())
    assert (ann.may_use(name), bob.may_use(name), name in bob.datasets()) == (True, False, False)
    bob.remove_upload(name)
    assert catalog.location(name).exists()
    for dataset in (name, str(awkward_data), "cifar10"):
        with pytest.raises(ccl.UserError, match="not available to you"):
            started(bob, ccl.RunConfig(dataset=dataset))


def test_thirty_identical_requests_share_one_training_until_the_last_stops(host, visitor, tiny, until):
    hall = [visitor(str(seat)) for seat in range(30)]
    with ThreadPoolExecutor(30) as hands:
        (run,) = set(hands.map(lambda who: started(who, tiny(), SLOW), hall))
    (job,) = host.queue.jobs()
    for who in hall[1:]:
        who.delete(run)
    assert not job.control.stopping and hall[0].runs() == [run] and not hall[1].runs()
    hall[0].stop(run.id)
    until(lambda: run.status == "stopped")


@pytest.mark.parametrize("backend", [Threads, Processes])
def test_a_paused_run_stays_paused_while_another_visitor_has_its_worker(tiny, until, backend):
    with JobQueue(backend(), workers=1) as queue:
        host = Host(Limits(), queue)
        ann, bob = Visitor("ann", host), Visitor("bob", host)
        paused = started(ann, tiny(), SLOW)
        ann.steer([paused.id], "pause")
        until(lambda: paused.status == "paused")
        step, bobs = paused.history().step, started(bob, tiny())
        until(lambda: host.free_workers() or bobs.status == "finished")
        assert bobs != paused and (paused.status, paused.history().step) == ("paused", step)
        ann.set_pace([paused.id], 0)
        ann.steer([paused.id], "play")
        until(lambda: host.free_workers() or paused.status == "finished")
    assert paused.accuracy == bobs.accuracy


def test_a_request_does_not_resume_the_run_that_another_stopped(visitor, tiny, until):
    ann, bob = visitor("ann"), visitor("bob")
    stopped = ann.stop_run(started(ann, tiny(), SLOW))
    bobs = started(bob, tiny())
    until(lambda: (stopped.status, bobs.status) == ("stopped", "finished"))
    assert (ann.find(tiny()), bob.find(tiny()), started(ann, tiny())) == (stopped, bobs, stopped)


def test_stopping_a_shared_run_leaves_a_copy_that_resumes_to_the_same_result(visitor, tiny, until):
    ann, bob = visitor("ann"), visitor("bob")
    run = started(ann, tiny(), SLOW)
    assert started(bob, tiny()) == run and not ann.steers(run.id) and not bob.steers(run.id)
    until(run.checkpoints.newest_first)
    copy = ann.stop_run(run)
    assert (copy.status, ann.runs(), bob.runs(), bob.steers(run.id)) == ("stopped", [copy], [run], True)
    assert copy.checkpoints.newest_first()
    bob.stop_run(run)
    for who, own in ((ann, copy), (bob, run)):
        who.resume([own])
    until(lambda: (copy.status, run.status) == ("finished", "finished"))
    assert copy.accuracy == run.accuracy


@pytest.mark.parametrize("limit", ["visitor_disk_mb", "disk_mb"])
def test_what_a_run_will_write_is_counted_before_it_starts(visitor, tiny, limit):
    ann = visitor("ann", **{limit: 1.5 * disk_bytes(Experiment(tiny())) / 1e6})
    with pytest.raises(ccl.UserError, match="limit on disk"):
        ann.start([tiny(seed=0), tiny(seed=1)])
    assert not ccl.list_runs()
    started(ann, tiny(seed=0), SLOW)
    with pytest.raises(ccl.UserError, match="limit on disk"):
        started(ann, tiny(seed=1))


@pytest.mark.parametrize(
    "settings",
    [{"method": "ewc"}, {"method": "pnn"}, {"method": "ccl"}, {"optimiser": "adam"}, {"eval_every": 1}],
    ids=str,
)
def test_the_count_is_above_what_is_written_and_below_twice_that(tiny, settings):
    run = ccl.train(tiny(**settings))
    most = size_on_disk(run.path) + size_on_disk(run.checkpoints.newest_first()[0])
    assert most <= disk_bytes(Experiment(run.config)) < 2 * most


@pytest.mark.parametrize("backend", [Threads, Processes])
def test_a_run_that_outgrows_its_count_fails_before_it_writes(tiny, until, monkeypatch, backend):
    monkeypatch.setattr("ccl.hosting.visitor.disk_bytes", lambda experiment: 900_000)
    with JobQueue(backend()) as queue:
        run = started(Visitor("ann", Host(Limits(visitor_disk_mb=1), queue)), tiny())
        until(lambda: not queue.jobs())
        assert run.status == "failed" and "outgrown" in run.read_status().error
        assert 400_000 < size_on_disk(run.path) < 1_000_000
        Visitor("ann", Host(Limits(), queue)).resume([run])
        until(lambda: run.status == "finished")


def test_a_large_backbone_trains_on_one_thread(visitor, tiny, until, monkeypatch):
    monkeypatch.setattr("ccl.training.devices.cores", lambda: 4)
    run = started(visitor("ann"), tiny("sgd", backbone="resnet18", test_per_class=2), SLOW)
    until(lambda: run.history().environment)
    assert run.history().environment["threads"] == 1


def test_a_full_disk_takes_only_from_whoever_has_been_away_longest(visitor, home):
    away = {"a year": 365, "a term": 100, "two months": 60, "a week": 8}
    for name, days in away.items():
        (who := visitor(name)).upload("a.zip", bytes(10**6))
        os.utime(home / "visitors" / who.owner, (0, time.time() - 86_400 * days))

    def kept():
        return [name for name in away if uploads.stored(visitor(name).owner)]

    visitor("new").host.clear_old_data()
    assert kept() == ["a term", "two months", "a week"]
    visitor("new", disk_mb=3.5).upload("a.zip", bytes(10**6))
    assert kept() == ["two months", "a week"]
    with pytest.raises(ccl.UserError, match="server is at its limit on disk"):
        visitor("new").upload("b.zip", bytes(2 * 10**6))
    assert "a week" in kept()


def test_a_reading_is_its_visitors_own_and_a_shared_table_outlasts_one_upload(visitor):
    ann, bob = visitor("ann"), visitor("bob")
    first, second, table = (ann.upload(name, name.encode()) for name in ("a.zip", "b.zip", "labels.csv"))
    for name in (first, second):
        ann.keep_reading(name, {"labels": table})
    assert (visitor("ann").reading(first), bob.reading(first)) == ({"labels": table}, {})
    ann.remove_upload(first)
    assert set(uploads.stored(ann.owner)) == {second, table}
    ann.remove_upload(second)
    assert not uploads.stored(ann.owner)


def test_visitors_take_turns(host, visitor, monkeypatch):
    monkeypatch.setattr(host.queue, "workers", 1)
    gate, served = threading.Event(), []
    visitor("first").submit("gate", lambda control: gate.wait(), seconds=10)
    for key in ("a1", "a2", "a3", "b1", "c1", "b2"):
        visitor(key[0]).submit(key, lambda control, key=key: served.append(key), seconds=10)
    place, wait = host.queue.place(host.queue.job("c1"))
    assert (place, 20 < wait <= 30) == (3, True)
    last = host.queue.job("a3")
    gate.set()
    assert last.done.wait(60)
    assert served == ["a1", "b1", "c1", "a2", "b2", "a3"]


@pytest.mark.parametrize(
    ("limits", "settings", "message"),
    [
        ({}, {"epochs": 10_000, "train_per_class": 1000}, "limit on a job's cost is 120 s"),
        ({}, {"buffer_size": 1_000_000}, "limit for it is 5,000"),
        ({}, {"method": "dgr", "hidden": 4096}, "hidden is 4,096"),
        ({"visitor_jobs": 1}, {}, "limit on jobs per visitor is 1"),
        ({"queue_jobs": 1}, {}, "queue is at its limit"),
        ({"visitor_disk_mb": 1e-4}, {}, "limit on disk per visitor"),
    ],
)
def test_a_refusal_names_the_limit(visitor, tiny, limits, settings, message):
    started(visitor("ann"), tiny(seed=1), SLOW)
    with pytest.raises(ccl.UserError, match=message):
        started(visitor("ann", **limits), tiny(**settings))
    assert len(ccl.list_runs()) == 1


def test_uploads_count_against_size_and_disk(visitor):
    with pytest.raises(ccl.UserError, match="limit on uploads, 1 MB"):
        visitor("ann", upload_mb=1).upload("big.zip", bytes(2**20 + 1))
    with pytest.raises(ccl.UserError, match="server is at its limit on disk"):
        visitor("ann", disk_mb=0.5).upload("big.zip", bytes(10**6))
    with pytest.raises(ccl.UserError, match="imports no runs"):
        visitor("ann").import_run(io.BytesIO())


def test_a_closed_tab_frees_its_worker(host, visitor, tiny, until):
    here, gone = visitor("here"), visitor("gone")
    kept, dropped = started(here, tiny(seed=0), SLOW), started(gone, tiny(seed=1), SLOW)
    del host._present[gone.owner]
    host.free_workers()
    until(lambda: dropped.status == "stopped")
    assert here.wants(kept.id)


def test_old_data_goes_but_not_what_others_or_the_host_have(host, visitor, tiny, until, awkward_data, home):
    hosts, old, recent = ccl.train(tiny(seed=0)), visitor("old"), visitor("recent")
    runs = [started(old, tiny(seed=seed)) for seed in range(3)]
    shared, upload = started(recent, tiny(seed=1)), old.upload("mine.npz", awkward_data.read_bytes())
    until(lambda: all(run.status == "finished" for run in runs))
    os.utime(home / "visitors" / old.owner, (0, time.time() - 3600 * old.limits.keep_hours - 1))
    host.clear_old_data()
    assert (set(ccl.list_runs()), old.may_use(upload)) == ({hosts, shared}, False)


def test_a_mistyped_limit_is_named(monkeypatch):
    monkeypatch.setenv("CCL_UPLOAD_MB", "50MB")
    with pytest.raises(ccl.UserError, match="CCL_UPLOAD_MB cannot be '50MB'"):
        Limits.from_environment()


def test_a_stored_reading_opens_and_a_damaged_one_is_named(home):
    shutil.copytree(Path(__file__).parents[1] / "samples" / "readings-v1", home / "readings")
    name = "upload:local-502bfac42ab3/signs.zip"
    assert readings.load("local", name) == {"layout": "class/class"}
    next(home.glob("readings/local/*.json")).write_text("{")
    with pytest.raises(ccl.UserError, match="damaged"):
        readings.load("local", name)


def test_a_run_that_goes_on_from_another_depends_on_both_uploads(visitor, tiny, until, tmp_path):
    ann = visitor("ann")
    old, new = (
        ann.upload("a.zip", as_zip(tmp_path / "a.zip", filled(*names)).read_bytes())
        for names in (("ash", "elm", "fir", "oak"), ("box", "yew"))
    )
    parent = started(ann, tiny(dataset=old, tasks=2))
    until(lambda: not ann.queue.jobs())
    (child,) = ann.learn([parent], new)
    until(lambda: not ann.queue.jobs())
    assert (child.status, ann.runs_on(old), ann.runs_on(new)) == ("finished", [child, parent], [child])

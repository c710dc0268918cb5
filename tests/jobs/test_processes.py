import os
import sys
import threading

import psutil
import pytest

import ccl
from ccl.hosting.host import NICENESS, Host
from ccl.hosting.limits import Limits
from ccl.jobs.processes import Processes
from ccl.jobs.queue import LONG_LINE, JobQueue
from ccl.jobs.threads import Threads
from ccl.settings.experiment import Experiment
from ccl.store.create import find_or_create


def workers():
    return [child for child in psutil.Process().children() if "ccl.jobs.worker" in child.cmdline()]


def test_a_warm_worker_follows_a_change_of_pace_and_outlasts_its_run(tiny, until):
    run, _ = find_or_create(Experiment(tiny()))
    with JobQueue(Processes(warm=1)) as queue:
        [worker] = workers()
        assert sys.platform == "win32" or os.getpgid(worker.pid) != os.getpgrp(), "Ctrl-C would reach it"
        job = queue.train(run, seconds_per_task=1000)
        job.control.pause()
        until(lambda: run.status == "paused")
        job.control.seconds_per_task = 0
        job.control.play()
        until(lambda: run.status == "finished")
        assert workers() == [worker]
    assert not workers()
    assert run.accuracy == ccl.train(run.config, again=True).accuracy


def test_a_long_line_overflows_into_a_process_that_ends_with_it(tiny):
    runs = [find_or_create(Experiment(tiny(seed=seed)))[0] for seed in range(LONG_LINE + 1)]
    gate, in_threads = threading.Event(), set()  # only a thread's events reach a listener

    def train(run):
        return queue.train(run, listener=lambda event: in_threads.add(run.id))

    with JobQueue(workers=1, overflow=Processes()) as queue:
        queue.submit("first", lambda control: gate.wait())
        jobs = list(map(train, runs[:-1]))
        gate.set()
        jobs[-1].done.wait()
        assert not workers()
        train(runs[-1]).done.wait()
    assert {run.status for run in runs} == {"finished"} and in_threads == {runs[-1].id}
    assert runs[0].accuracy == ccl.train(runs[0].config, again=True).accuracy


def test_a_worker_reports_how_far_its_features_are(awkward_data):
    settings = {"backbone": "timm:test_vit", "weights": "random", "image_size": 32, "device": "cpu", "epochs": 1}
    run, _ = find_or_create(Experiment(ccl.RunConfig(dataset=str(awkward_data), method="sgd", **settings)))
    with JobQueue(Processes()) as queue:
        job = queue.train(run)
        job.done.wait()
    assert (run.status, job.control.progress) == ("finished", 1)


@pytest.mark.skipif(sys.platform == "win32", reason="has no niceness")
@pytest.mark.parametrize(("found", "count"), [(["cpu"], 2), (["cuda", "cpu"], 0)])
def test_a_hosted_app_trains_in_yielding_processes_unless_it_has_cuda(monkeypatch, found, count):
    monkeypatch.setattr("ccl.training.devices.available", lambda: found)
    monkeypatch.setattr(Threads, "capacity", lambda self: 2)
    monkeypatch.setattr(Host, "_patrol", lambda self: None)
    with Host.start(Limits()).queue as queue:
        assert isinstance(queue.backend, Processes if count else Threads)
        assert [worker.nice() for worker in workers()] == [min(os.nice(0) + NICENESS, 19)] * count

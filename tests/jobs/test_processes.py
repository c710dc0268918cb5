import os
import sys

import psutil
import pytest
from PIL import Image

import ccl
from ccl import store
from ccl.data import catalog, uploads
from ccl.data.own import limits
from ccl.hosting import janitor
from ccl.jobs.processes import Processes
from ccl.jobs.queue import JobQueue
from ccl.jobs.threads import Threads
from tests.data.own_samples import as_zip, encoded, filled


def workers():
    return [child for child in psutil.Process().children() if "ccl.jobs.worker" in child.cmdline()]


def test_a_warm_worker_follows_a_change_of_pace_and_outlasts_its_run(tiny, until):
    run, _ = store.find_or_create(tiny())
    with JobQueue(backend := Processes()) as queue:
        backend.warm_up(1)
        [worker] = workers()
        job = queue.train(run, seconds_per_task=1000)
        job.control.pause()
        until(lambda: run.status == "paused")
        job.control.seconds_per_task = 0
        job.control.play()
        until(lambda: run.status == "finished")
        assert workers() == [worker]
    assert not workers()
    assert run.accuracy == ccl.train(run.config, again=True).accuracy


def test_a_worker_reports_how_far_its_features_are(awkward_data):
    settings = {"backbone": "timm:test_vit", "weights": "random", "image_size": 32, "device": "cpu", "epochs": 1}
    run, _ = store.find_or_create(ccl.RunConfig(dataset=str(awkward_data), method="sgd", **settings))
    with JobQueue(Processes()) as queue:
        job = queue.train(run)
        job.done.wait()
    assert (run.status, job.control.progress) == ("finished", 1)


def test_a_worker_skips_the_pictures_that_its_server_skipped(monkeypatch, tmp_path):
    for name in filter(str.isupper, dir(limits)):
        monkeypatch.setattr(limits, name, getattr(limits, name))  # restored after the test
    limits.fit_to_uploads_of(50 * 2**20)
    files = filled("ant", "bee", "cat", "dog", count=10) | {
        "ant/huge.jpg": encoded(Image.new("L", (6000, 5000)), "JPEG")
    }
    name = uploads.keep("ann", "mine.zip", as_zip(tmp_path / "mine.zip", files).read_bytes())
    assert len(catalog.imported(name).skipped) == 1
    run, _ = store.find_or_create(ccl.RunConfig(dataset=name, method="sgd", backbone="mlp", epochs=1, device="cpu"))
    with JobQueue(Processes()) as queue:
        queue.train(run).done.wait()
    assert (run.status, run.standing().error) == ("finished", None)


@pytest.mark.skipif(sys.platform == "win32", reason="has no niceness")
@pytest.mark.parametrize(("found", "count"), [(["cpu"], 2), (["cuda", "cpu"], 0)])
def test_a_hosted_app_trains_in_yielding_processes_unless_it_has_cuda(monkeypatch, found, count):
    monkeypatch.setattr("ccl.training.devices.available", lambda: found)
    with JobQueue(workers=2) as queue:
        janitor.give_pages_room(queue)
        assert isinstance(queue.backend, Processes if count else Threads)
        assert [worker.nice() for worker in workers()] == [min(os.nice(0) + janitor.NICENESS, 19)] * count

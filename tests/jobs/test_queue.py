import threading

import pytest
import torch

import ccl
from ccl import store
from ccl.inspection.snapshot import corrupted, snapshot
from ccl.jobs.processes import Processes
from ccl.jobs.threads import Threads
from ccl.settings.experiment import Experiment
from ccl.store import checkpoints
from ccl.store.create import find_or_create

SLOW = 1000  # seconds a task, which holds a run at its first steps


def weights(run):
    return checkpoints.load(run.checkpoints.newest_first()[0])["method"]


@pytest.mark.parametrize("backend", [Threads, Processes])
def test_pausing_stepping_stopping_and_resuming_change_nothing(tiny, queue, until, backend):
    queue.backend = backend()
    unbroken = ccl.train(tiny("ccl"))
    run, _ = find_or_create(Experiment(tiny("ccl")), again=True)
    job = queue.train(run, seconds_per_task=5)
    job.control.pause()
    until(lambda: run.status == "paused")
    before = run.history().step
    job.control.step()
    until(lambda: snapshot(run).step == before + 1)
    queue.stop(run.id)
    job.done.wait()
    assert (run.status, run.history().step, run.metrics["average_accuracy"]) == ("stopped", before + 1, None)

    assert ccl.resume(run.id).accuracy == unbroken.accuracy
    torch.testing.assert_close(weights(run), weights(unbroken), rtol=0, atol=0)


def test_other_runs_and_a_moving_slider_change_nothing(tiny, queue):
    alone = ccl.train(tiny("ccl", backbone="cnn"))
    run, _ = find_or_create(Experiment(alone.config), again=True)
    jobs = [queue.train(run, 0.1), queue.train(find_or_create(Experiment(tiny("derpp", seed=5)))[0], 0.1)]
    while not all(job.done.is_set() for job in jobs):
        torch.rand(3)
        if state := snapshot(run):
            state.accuracy(corrupted(state.test_sets(20), "gaussian_noise", 3), "semantic")
    assert run.id != alone.id
    torch.testing.assert_close(weights(run), weights(alone), rtol=0, atol=0)


def test_asking_again_joins_the_same_run(tiny, queue):
    run, is_new = find_or_create(Experiment(tiny()))
    job = queue.train(run, SLOW)
    assert is_new
    assert find_or_create(Experiment(tiny())) == find_or_create(Experiment(tiny()), again=True) == (run, False)
    assert queue.train(store.open_run(run.id)) is job


def test_a_third_run_waits_and_shutting_down_stops_all(tiny, queue, until):
    runs = [find_or_create(Experiment(tiny(seed=seed)))[0] for seed in range(3)]
    for run in runs:
        queue.train(run, SLOW)
    until(lambda: [run.status for run in runs] == ["running", "running", "queued"])
    queue.shut_down()
    assert [run.status for run in runs] == ["stopped"] * 3


def test_a_failed_job_frees_its_worker_and_keeps_its_reason(queue):
    def fail(control):
        raise ccl.UserError("no luck")

    reached = threading.Event()
    jobs = [queue.submit("a", fail), queue.submit("b", fail), queue.submit("c", lambda control: reached.set())]
    assert all(job.done.wait(60) for job in jobs)
    assert (reached.is_set(), queue.failure("a"), queue.failure("c")) == (True, "no luck", None)


def test_several_gpus_take_a_run_each(monkeypatch, queue):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    jobs = [queue.submit(key, lambda control: control.sleep(60)) for key in "ab"]
    assert [job.control.gpu for job in jobs] == [0, 1]


def test_a_job_submitted_while_its_twin_is_stopping_follows_it(queue):
    cleared_up, order = threading.Event(), []

    def slow_to_stop(control):
        cleared_up.wait()
        order.append("first")
        raise ccl.UserError("It is of no interest now.")

    queue.submit("twin", slow_to_stop)
    queue.stop("twin")
    second = queue.submit("twin", lambda control: order.append("second"))
    cleared_up.set()
    assert second.done.wait(60)
    assert (order, queue.failure("twin")) == (["first", "second"], None)


def test_paused_runs_lend_their_workers_and_all_take_a_step(tiny, queue, until):
    runs = [find_or_create(Experiment(tiny(seed=seed, epochs=20)))[0] for seed in range(queue.workers + 1)]
    jobs = [queue.train(run, seconds_per_task=5) for run in runs]
    for job in jobs:
        job.control.pause()
    until(lambda: all(job.control.idle for job in jobs))
    until(queue.submit("a check", lambda control: None).done.is_set)
    before = [run.history().step for run in runs]
    for job in jobs:
        job.control.step()
    queue.schedule()
    until(lambda: [run.history().step for run in runs] == [step + 1 for step in before])

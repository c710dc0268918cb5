import os
import signal
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

import ccl
from ccl.jobs.cluster import Cluster, connected
from ccl.jobs.processes import Processes
from ccl.jobs.queue import JobQueue
from ccl.research import plans
from ccl.research.sweep import sweep, train_all


def test_a_failed_run_does_not_sink_the_others_and_finished_ones_are_skipped(small):
    plan = plans.expand(small | {"method": "der", "lr": 10, "alpha": [1e9, 0]}, Path())
    with JobQueue(Processes(), workers=1) as queue:
        outcome = sweep(plan, queue)
    assert ([run.status for run in outcome.runs], outcome.complete) == (["failed", "finished"], False)

    asked = []
    sweep(plan, SimpleNamespace(train_all=lambda runs, ended: asked.extend(runs)))
    assert asked == outcome.runs[:1]


def test_selection_sees_only_validation_data(small, here):
    plan = plans.expand(small | {"method": "er", "seed": [0, 1], "lr": [1e-6, 0.1], "select": True}, Path())
    outcome = sweep(plan, here)
    assert [run.config.split for run in outcome.trials] == ["validation"] * 4
    assert [(run.config.split, run.config.params["lr"]) for run in outcome.runs] == [("test", 0.1)] * 2


def descendants(title):
    """This process's descendants whose command line holds `title`."""
    found, waiting = [], [os.getpid()]
    while waiting:
        for listing in Path(f"/proc/{waiting.pop()}/task").glob("*/children"):
            try:
                children = list(map(int, listing.read_text().split()))
                found += [pid for pid in children if title in Path(f"/proc/{pid}/cmdline").read_text()]
            except OSError:  # it has just ended
                continue
            waiting += children
    return found


@pytest.mark.skipif(not Path("/proc/thread-self/children").exists(), reason="finds the worker through /proc")
@pytest.mark.parametrize("ray", [False, True])
def test_a_killed_worker_changes_no_result(tiny, tmp_path, monkeypatch, request, ray):
    configs = [tiny("ccl", backbone="cnn", train_per_class=40, batch_size=8, seed=seed) for seed in range(2)]
    expected = [ccl.train(config).accuracy for config in configs]
    monkeypatch.setenv("CCL_HOME", str(tmp_path / "other"))
    killed, over = [], threading.Event()
    request.addfinalizer(over.set)

    def kill_midway():  # with no deadline, since Ray is slow to start on busy cores
        while not killed and not over.wait(0.01):
            if any(run.history().step for run in ccl.list_runs()):
                for worker in descendants("ray::_fit" if ray else "ccl.jobs.worker")[:1]:
                    os.kill(worker, signal.SIGKILL)
                    killed.append(worker)

    threading.Thread(target=kill_midway, daemon=True).start()
    if ray:
        with connected("local", cpus=1), JobQueue(Cluster(copy_seconds=1)) as queue:
            import ray as library

            assert [node["NodeManagerAddress"] for node in library.nodes()] == ["127.0.0.1"]
            runs = train_all(configs, queue)
    else:
        with JobQueue(Processes(), workers=1) as queue:
            runs = train_all(configs, queue)
    assert killed
    assert [run.accuracy for run in runs] == expected

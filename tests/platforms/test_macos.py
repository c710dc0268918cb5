import threading
import time
from contextlib import contextmanager

import pytest
import torch

import ccl
from ccl.inspection.snapshot import final_snapshot
from ccl.jobs import estimate
from ccl.methods.er import ER
from ccl.settings.experiment import Experiment
from ccl.store.create import find_or_create
from ccl.training import devices

MPS, CPU = torch.device("mps"), torch.device("cpu")


@pytest.fixture
def mac(monkeypatch):
    monkeypatch.setattr(devices, "available", lambda: ["mps", "cpu"])


def test_auto_leaves_the_lecture_networks_on_the_cpu(mac, tiny):
    config = tiny(device="auto", backbone="cnn")
    run = ccl.train(config)
    assert (run.history().environment["device"], final_snapshot(run).device) == ("cpu", CPU)
    assert estimate.seconds(config) > 0
    assert devices.pick("auto", backbone="resnet18") == devices.pick("mps", backbone="cnn") == MPS
    assert devices.for_viewing("auto", "resnet18") == CPU


def test_two_runs_take_the_gpu_in_turns(tiny, queue, monkeypatch):
    using, observe, inside, steps = devices.using, ER.observe, set(), []

    @contextmanager
    def as_if_on_mps(device, threads):
        with using(MPS, threads):
            yield

    def watched(method, batch):
        inside.add(threading.get_ident())
        time.sleep(0.005)
        steps.append((method.setup.seed, len(inside)))
        inside.remove(threading.get_ident())
        return observe(method, batch)

    monkeypatch.setattr(devices, "using", as_if_on_mps)
    monkeypatch.setattr(ER, "observe", watched)
    runs = [find_or_create(Experiment(tiny(seed=seed)))[0] for seed in range(2)]
    queue.train_all(runs)
    seeds, crowds = zip(*steps, strict=True)
    assert ([run.status for run in runs], set(crowds)) == (["finished"] * 2, {1})
    assert list(seeds) not in (sorted(seeds), sorted(seeds, reverse=True))

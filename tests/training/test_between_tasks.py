"""Work between tasks can be stopped, and is counted before a run begins."""

import itertools
from contextlib import nullcontext, suppress

import pytest
import torch

import ccl
from ccl.hosting.limits import training_seconds
from ccl.jobs import estimate
from ccl.jobs.control import Control
from ccl.jobs.runner import fit
from ccl.methods import METHODS
from ccl.methods.setup import ExtraWork
from ccl.settings.experiment import Experiment
from ccl.store.create import find_or_create
from ccl.store.restore import final_state
from ccl.training import interrupts, loop
from tests.methods.by_hand import differences


class Polishes(ccl.Learner):
    name = "polishes"

    def observe(self, batch):
        return self.descend({"loss": self.cross_entropy(self.working(batch.inputs), batch)})

    def end_task(self, data):
        for row in range(len(data)):
            with suppress(Exception):
                self.observe(ccl.Batch(data[row : row + 1]))


@pytest.fixture(autouse=True)
def plug_in(monkeypatch):
    monkeypatch.setattr(METHODS, "added", {})
    ccl.register(Polishes)


@pytest.mark.parametrize(
    ("name", "hook"),
    [(name, "end_task") for name in ("ewc", "mas", "imm-mode", "icarl", "ebll", "ranpac", "polishes")]
    + [("lwf", "begin_task"), ("gdumb", "begin_phase"), ("den", "begin_phase"), ("packnet", "begin_phase")],
)
def test_a_stop_cuts_the_work_short_and_the_run_resumes_to_the_same_bits(tiny, monkeypatch, name, hook):
    settings = {"params": {"columns": 50}} if name == "ranpac" else {}
    unbroken = ccl.train(tiny(name, scenario="task", train_per_class=8, **settings))
    run, control, ended = find_or_create(Experiment(unbroken.config), again=True)[0], Control(), []
    work, polls = getattr(METHODS[name], hook), itertools.count()

    def watched(method, *arguments):
        if method.clock.task == 1:
            control.progress = 1
        work(method, *arguments)
        ended.append(method.clock.task)

    def check_stop():
        if control.progress and next(polls) == 6:  # half-way through the second task's work
            control.stop()
        Control.check_stop(control)

    with monkeypatch.context() as patch:
        patch.setattr(interrupts, "POLL_SECONDS", 0)
        patch.setattr(control, "check_stop", check_stop)
        patch.setattr(METHODS[name], hook, watched)
        for question in ("can_open", "can_resume"):
            patch.setattr(METHODS, question, lambda *_: True)  # watching is an edit to the plug-in
        assert fit(run, control).status == "stopped"
    assert ended.count(1) < ended.count(0)
    assert fit(run, Control()).status == "finished" and run.accuracy == unbroken.accuracy
    assert not differences(final_state(run)["method"], final_state(unbroken)["method"])


@pytest.mark.parametrize("call", range(6))
def test_a_stop_at_any_call_leaves_the_thread_able_to_train(tiny, monkeypatch, call):
    polls, weight = itertools.count(), torch.ones(1)

    def check_stop():
        if next(polls) == call:
            raise TimeoutError

    monkeypatch.setattr(interrupts, "POLL_SECONDS", 0)
    with torch.enable_grad():  # so that a failure spoils no other test
        with pytest.raises(TimeoutError), interrupts.Interruptible(check_stop):
            with torch.no_grad():
                weight.add_(1)
            torch.set_grad_enabled(False)
            weight.add_(1)
            torch.set_grad_enabled(True)
        assert ccl.train(tiny("sgd", epochs=1)).status == "finished"


@pytest.mark.parametrize(("name", "scenario"), [("ewc", "class"), ("ewc", "task"), ("oewc", "class"), ("mas", "class")])
def test_the_declared_gradients_are_those_that_are_taken(tiny, monkeypatch, name, scenario):
    config, taken, grad = tiny(name, scenario=scenario, train_per_class=5, backbone="cnn"), [], torch.autograd.grad
    monkeypatch.setattr(torch.autograd, "grad", lambda *a, **k: taken.append(1) or grad(*a, **k))
    monkeypatch.setattr(loop, "Interruptible", nullcontext)  # it would pass each call on once more
    steps = ccl.train(config).manifest.steps
    assert estimate.extra_work(Experiment(config)) == ExtraWork(gradients=len(taken) - steps)


def test_the_estimate_and_a_hosts_limit_count_it(tiny, monkeypatch):
    monkeypatch.setattr(estimate, "_time", lambda *_: estimate._Timing(step=0, image=0, gradient=0.01))
    few, many = (tiny("ewc", tasks=5, train_per_class=500, backbone="cnn", fisher_samples=n) for n in (1, 800))
    assert estimate.seconds(many) == pytest.approx(0.01 * 800 * (2 + 4 + 6 + 8 + 10))
    assert training_seconds(Experiment(many)) > training_seconds(Experiment(few)) + 20


def test_a_plug_ins_work_is_timed_on_a_few_images_and_drawn_out(tiny, monkeypatch):
    monkeypatch.setattr(estimate, "_time_hooks", lambda experiment, images: 0.1 + 0.01 * images)
    config = tiny("polishes", tasks=5, train_per_class=500)
    assert estimate.hook_seconds(Experiment(config)) == pytest.approx(5 * (0.1 + 0.01 * 1000))
    assert min(estimate.seconds(config), training_seconds(Experiment(config))) > 50


def test_timing_a_plug_in_runs_its_hooks_and_ends_an_endless_one(tiny, monkeypatch):
    class Endless(Polishes):
        name = "endless"

        def end_task(self, data):
            while True:
                self.observe(ccl.Batch(data))

    monkeypatch.setattr(estimate, "HOOK_SECONDS", 0.1)
    assert estimate.hook_seconds(Experiment(tiny(ccl.register(Endless).name))) > 0.3

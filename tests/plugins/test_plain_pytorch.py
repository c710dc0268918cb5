"""Methods as researchers write them must learn, repeat and resume with no code for saving."""

import copy
import io
import random
from collections import defaultdict

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import ccl
from ccl.export import archive
from ccl.research.method_check import MethodCheck
from ccl.settings.experiment import Experiment
from ccl.store import checkpoints
from ccl.store.create import find_or_create


class Plain(ccl.Learner):
    scenarios = ("class",)

    def make_optimiser(self):
        return torch.optim.Adam(self.working.parameters(), lr=0.003)

    def loss(self, batch):
        return self.cross_entropy(self.working(batch.inputs), batch)

    def observe(self, batch):
        self.optimiser.zero_grad()
        (loss := self.loss(batch)).backward()
        self.optimiser.step()
        return {"loss": loss.item()}


class Gambles(Plain):
    name = "gambles"

    def __init__(self, params, setup):
        super().__init__(params, setup)
        self.extra, self.own_rng = nn.Linear(setup.outputs, setup.outputs), np.random.default_rng(1)

    def loss(self, batch):
        scale = 1 + (random.random() + np.random.rand() + self.own_rng.random()) / 100
        return self.cross_entropy(self.working(F.dropout(scale * batch.inputs, 0.1)), batch)


class Notes:
    def __init__(self):
        self.labels = defaultdict(int)


class Distils(Plain):
    """A teacher that appears mid-run, a scheduler for each task, and counts in plain Python."""

    name = "distils"
    teacher = None

    def begin_task(self, data):
        self.optimiser = self.make_optimiser()
        self.scheduler = torch.optim.lr_scheduler.StepLR(self.optimiser, 2, 0.98)
        self.notes = Notes()

    def loss(self, batch):
        self.notes.labels[int(batch.labels[0])] += 1
        loss = super().loss(batch) * (1 + max(self.notes.labels.values()) / 100)
        if self.teacher:
            loss = loss + F.mse_loss(self.working(batch.inputs), self.teacher(batch.inputs))
            loss = loss + sum((p - self.old[name]).square().sum() for name, p in self.working.named_parameters())
        return loss

    def observe(self, batch):
        losses = super().observe(batch)
        self.scheduler.step()
        return losses

    def end_task(self, data):
        self.teacher = copy.deepcopy(self.working).eval().requires_grad_(False)
        self.old = {name: weight.detach().clone() for name, weight in self.working.named_parameters()}
        self.working.stages[0].requires_grad_(False)


class Grows(Plain):
    """Its head gains outputs with each task, and it gains a layer in the middle of one."""

    name = "grows"

    def begin_task(self, data):
        inputs = self.setup.architecture.features
        self.working.head = nn.Sequential(nn.Linear(inputs, int(data.labels.max()) + 1))
        self.optimiser = self.make_optimiser()

    def observe(self, batch):
        if self.clock.task and self.clock.task_steps == 2:
            width = self.working.head[-1].out_features
            self.working.head.extend([nn.PReLU(), nn.Linear(width, width)])
            self.optimiser.add_param_group({"params": self.working.head[1:].parameters(), "lr": 0.01})
        return super().observe(batch)


class Accumulates(ccl.Learner):
    """The default optimiser, used as PyTorch's is, on gradients that outlive a step."""

    name = "accumulates"
    scenarios = ("class",)

    def observe(self, batch):
        (loss := self.cross_entropy(self.working(batch.inputs), batch)).backward()
        if self.clock.task_steps % 2:
            self.optimiser.step()
            self.optimiser.zero_grad()
        return {"loss": loss}


class Prunes(Plain):
    name = "prunes"

    def __init__(self, params, setup):
        super().__init__(params, setup)
        self.register_buffer("mask", None)
        self.log = []

    @classmethod
    def phases(cls, task, epochs, params):
        return [ccl.Phase("train", epochs), ccl.Phase("prune", 0), ccl.Phase("retrain", 1), ccl.Phase("freeze", 0)]

    def begin_phase(self, name, data):
        self.log.append((name, self.clock.task_steps))
        if name == "prune":
            self.mask = self.working.head.weight.abs() > self.working.head.weight.abs().median()

    def observe(self, batch):
        losses = super().observe(batch)
        if self.clock.phase == "retrain":
            self.working.head.weight.data *= self.mask
        return losses


class Climbs(Plain):
    name = "climbs"

    def loss(self, batch):
        return -super().loss(batch)


STEPS = []


class Hides(Plain):
    name = "hides"

    def begin_task(self, data):
        STEPS.clear()

    def loss(self, batch):
        STEPS.append(0)
        return super().loss(batch) / len(STEPS) ** 0.1


class Entropic(Plain):
    name = "entropic"

    def loss(self, batch):
        return super().loss(batch) * (1 + np.random.default_rng().random())


class Forgets(ccl.ReplayLearner):
    name = "forgets"
    scenarios = ("class",)

    def observe(self, batch):
        both = batch + self.recall()
        self.keep(batch)
        return self.descend({"loss": self.cross_entropy(self.working(both.inputs), both)})

    def keep(self, batch):
        pass


class Lingers(Forgets):
    name = "lingers"

    def observe(self, batch):
        self.last_labels = batch.labels
        return super().observe(batch)


class Doubles(Forgets):
    name = "doubles"

    def keep(self, batch):
        self.remember(batch)
        self.recent = [*getattr(self, "recent", ()), *batch.inputs][-24:]


class Hoards(Forgets):
    name = "hoards"

    def keep(self, batch):
        self.remember(batch)
        self.features = [*getattr(self, "features", ()), self.working.features(batch.inputs).detach()]


class Fast(Gambles):
    """On a CPU the flag must change nothing, even where its promise is broken."""

    name = "fast"
    capturable = True


def failures(method):
    return {found.check: found.detail for found in MethodCheck(ccl.register(method)).results() if not found.passed}


@pytest.mark.parametrize("method", [Gambles, Distils, Grows, Accumulates, Prunes, Fast])
def test_it_learns_repeats_and_resumes(method):
    assert failures(method) == {}


@pytest.mark.parametrize(
    ("method", "failed"),
    [
        (Climbs, ["learns in Class-IL"]),
        (Hides, ["resumes"]),
        (Entropic, ["repeats", "resumes"]),
        *((method, ["keeps to its buffer"]) for method in (Forgets, Lingers, Doubles, Hoards)),
    ],
)
def test_the_check_can_fail(method, failed):
    assert list(failures(method)) == failed


def test_capturable_changes_neither_events_nor_state(tiny):
    def ending(method):
        run = ccl.train(tiny(ccl.register(method).name))
        state = checkpoints.load(run.checkpoints.after(2))
        return [probe["accuracy"] for probe in run.history().probes], state["method"], state["loose"]

    torch.testing.assert_close(ending(Fast), ending(Gambles), rtol=0, atol=0)


def test_phases_come_in_order_and_lengthen_the_task(tiny):
    run = ccl.train(tiny(ccl.register(Prunes).name, tasks=5))
    log = run.network().method[0].log
    assert log == [("train", 0), ("prune", 4), ("retrain", 4), ("freeze", 6)] * 5
    assert run.manifest.task_ends == [6, 12, 18, 24, 30]


def test_other_threads_and_the_callers_generators_are_left_alone(tiny, queue):
    torch.manual_seed(7)
    alone = ccl.train(tiny(ccl.register(Gambles).name, epochs=6))
    assert torch.equal(torch.rand(3), torch.rand(3, generator=torch.Generator().manual_seed(7)))
    runs = [find_or_create(Experiment(tiny("gambles", epochs=6, seed=seed)), again=True)[0] for seed in (0, 1)]
    queue.train_all(runs)
    first, second = (checkpoints.load(run.checkpoints.after(2))["method"] for run in (alone, runs[0]))
    torch.testing.assert_close(first, second, rtol=0, atol=0)


def test_a_network_that_has_grown_survives_export_and_import(tiny):
    run = ccl.train(tiny(ccl.register(Grows).name))
    images = torch.randint(256, (4, 28, 28, 1), dtype=torch.uint8)
    imported = archive.import_run(io.BytesIO(archive.export_run(run)))
    assert len(imported.network().network.head) == 3
    assert torch.equal(imported.network()(images), run.network()(images))


def test_what_cannot_be_saved_is_named():
    class Closes(Plain):
        name = "closes"

        def begin_task(self, data):
            self.penalty = lambda: 0

    assert "'penalty' in Closes that cannot be saved" in failures(Closes)["resumes"]

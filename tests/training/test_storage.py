"""All that a method keeps is counted, and no more of it is saved than has begun."""

import copy
from collections import defaultdict, deque
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

import ccl
from ccl.methods import METHODS
from ccl.store import checkpoints
from ccl.training.storage import memory_bytes, stored_bytes
from tests.methods.bench import advance, batch_of, finish, learner, trainer_of
from tests.methods.by_hand import differences

PIXELS = 5 * 10 * 10  # of the batch that is kept


@dataclass(slots=True)
class Slotted:
    images: object


def module_with(images):
    (module := nn.Module()).register_buffer("images", images, persistent=False)
    return module


@pytest.mark.parametrize(
    ("keep", "size"),
    [
        (lambda batch: [batch, batch], PIXELS),
        (lambda batch: [batch.examples], PIXELS),
        (lambda batch: [(batch.inputs, batch.labels)], 4 * PIXELS + 8 * 5),
        (lambda batch: deque(batch.inputs), 4 * PIXELS),
        (lambda batch: defaultdict(list, {0: [batch.inputs.numpy()]}), 4 * PIXELS),
        (lambda batch: SimpleNamespace(inner=Slotted(batch.inputs)), 4 * PIXELS),
        (lambda batch: module_with(batch.inputs), 4 * PIXELS),
        (lambda batch: batch.inputs.tolist(), 8 * PIXELS),
        (lambda batch: {batch.examples.images.numpy().tobytes()}, PIXELS),
        (lambda batch: np.array([None, batch.inputs.numpy()], object), 4 * PIXELS),
        (lambda batch: nn.ParameterList([nn.Parameter(batch.inputs)]), 4 * PIXELS),
        (lambda batch: torch.eye(9).to_sparse(), 9 * (2 * 8 + 4)),
        (lambda batch: [0.5, 0.25], 0),
    ],
)
def test_data_counts_wherever_it_is_kept(keep, size):
    method = learner("sgd")
    before, method.kept = memory_bytes(method), keep(batch_of(method, 0))
    assert stored_bytes(method) == size <= memory_bytes(method) - before


def test_copies_of_the_weights_are_memory_but_no_data():
    method = learner("sgd", backbone="cnn")
    one = memory_bytes(method)
    method.teacher, method.best = copy.deepcopy(method.working), copy.deepcopy(method.working.state_dict())
    method.old = {name: weight.detach().clone() for name, weight in method.working.named_parameters()}
    assert stored_bytes(method) == 0 and memory_bytes(method) > 3.9 * one


@pytest.mark.parametrize("name", [name for name, method in METHODS.items() if method.from_scratch])
def test_a_built_in_method_stores_its_buffer_or_its_sums(name):
    sums = {"ncm": 8 * 6 * 101, "slda": 8 * (6 * 101 + 100**2), "ranpac": 4 * 20 * (20 + 6)}
    trainer = trainer_of(name, **({"columns": 20} if name == "ranpac" else {}))
    stored = 8 * (100 + 4 * 6 * (name in ("der", "derpp"))) if trainer.method.buffer_use else sums.get(name, 0)
    assert finish(trainer)[-1]["stored_bytes"] == stored


def test_a_plug_in_that_keeps_every_batch_has_the_worst_storage_score(tiny, monkeypatch):
    class Hoards(ccl.Learner):
        name = "hoards"

        def observe(self, batch):
            self.kept = [*getattr(self, "kept", ()), batch]
            return self.descend({"loss": self.cross_entropy(self.working(batch.inputs), batch)})

    monkeypatch.setattr(METHODS, "added", {})
    run = ccl.train(tiny(ccl.register(Hoards).name))
    assert (run.metrics["stored_bytes"], run.metrics["storage_score"]) == (2 * run.manifest.stream_bytes, 0)


def test_images_in_a_global_count_but_a_log_and_a_constant_do_not(tiny, monkeypatch):
    kept, log, constant = [], [], torch.ones(1000)

    class Hides(ccl.Learner):
        name = "hides"

        def observe(self, batch):
            loss = constant[0] * self.cross_entropy(self.working(batch.inputs), batch)
            kept.append(batch)
            log.append((loss.detach(), [0.5] * 1000))
            return self.descend({"loss": loss})

    monkeypatch.setattr(METHODS, "added", {})
    run = ccl.train(tiny(ccl.register(Hides).name))
    assert run.metrics["stored_bytes"] == 2 * run.manifest.stream_bytes


def test_pnn_saves_the_columns_that_it_has_begun_and_loads_a_state_with_all():
    unbroken = trainer_of("pnn", momentum=0.5)
    method = advance(unbroken, task=1)
    state, whole = copy.deepcopy((unbroken.state_dict(), method.state_dict()))
    assert {key.split(".")[1] for key in state["method"]} == {"0", "1"}
    finish(unbroken)
    for saved in (state, state | {"method": whole}):
        (resumed := trainer_of("pnn", momentum=0.5)).load_state_dict(saved)
        finish(resumed)
        assert not differences(resumed.method.state_dict(), method.state_dict())


def plug_in(capturable):
    return type("Mine", (METHODS["sgd"],), {"name": "mine", "__module__": "notebook", "capturable": capturable})


@pytest.mark.parametrize(
    ("name", "method", "settings"),
    [
        ("pathnet", "pathnet", {"modules": 2}),
        ("ranpac", "ranpac", {"columns": 8}),
        ("plain", plug_in(False), {"momentum": 0.5}),
        ("capturable", plug_in(True), {}),
    ],
)
def test_each_kind_of_state_of_version_2_resumes(name, method, settings):
    unbroken, resumed = (trainer_of(method, shape=(4, 4, 1), **settings) for _ in range(2))
    resumed.load_state_dict(checkpoints.load(Path(__file__).parents[1] / "samples" / "v2" / "states" / f"{name}.pt"))
    assert (len(finish(unbroken)), len(finish(resumed))) == (3, 2)
    torch.testing.assert_close(resumed.method.state_dict(), unbroken.method.state_dict(), atol=1e-3, rtol=1e-3)

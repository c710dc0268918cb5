"""A learner outlives its data."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch

import ccl
from ccl.data import catalog
from ccl.export import network
from ccl.inspection.snapshot import final_snapshot
from ccl.jobs.control import Stopped
from ccl.methods import METHODS
from ccl.settings.experiment import Experiment
from ccl.store.create import find_or_create

IMAGES = torch.randint(256, (5, 8, 8, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


def unreadable(*given):
    raise Stopped("a dataset was read")


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "ccl"},
        {"method": "sgd", "backbone": "cnn", "scenario": "domain"},
        {"method": "icarl", "steps_per_task": 3},
    ],
)
def test_a_run_answers_without_any_dataset(awkward_data, small, monkeypatch, settings):
    run = ccl.train(ccl.RunConfig(dataset=str(awkward_data), **small | settings))
    before = run.network()(IMAGES)
    awkward_data.unlink()
    monkeypatch.setattr(catalog, "load", unreadable)
    run = ccl.open_run(run.id)
    assert torch.equal(run.network()(IMAGES), before)
    assert final_snapshot(run).probabilities(IMAGES.numpy(), 0, "working").shape == before.shape


def test_its_buffer_and_its_program_need_no_images_but_its_score_does(awkward_data, small):
    run = ccl.train(ccl.RunConfig(dataset=str(awkward_data), method="er", buffer_size=6, **small))
    awkward_data.unlink()
    assert len(final_snapshot(run).stored()[0]) == 6 and network.export_network(run)
    with pytest.raises(ccl.UserError, match="are no longer at"):
        final_snapshot(run).test_sets()


def test_a_stopped_run_does_not_finish_under_a_newer_revision(tiny, monkeypatch):
    finished, (stopped, _) = ccl.train(tiny()), find_or_create(Experiment(tiny(seed=1)))
    monkeypatch.setattr(METHODS["er"], "revision", 2)
    with pytest.raises(ccl.UserError, match=r"Train it again: ccl train --dataset fashion --method er .*--seed 1"):
        ccl.resume(stopped)
    again = ccl.train(stopped.config)
    assert (stopped.status, again != stopped, again.manifest.revision) == ("interrupted", True, 2)
    assert finished.network().outputs[0] == json.loads((finished.path / "run.json").read_text())["classes"][0]


def test_a_run_is_not_reused_once_its_images_are_grouped_otherwise(awkward_data, small):
    config = ccl.RunConfig(dataset=str(awkward_data), method="sgd", split="validation", **small)
    data = Experiment(config).dataset
    grouped = [replace(data, train=replace(data.train, groups=np.arange(40) // size)) for size in (1, 2)]
    variants = [*grouped, replace(grouped[0], leaks=("One patient is on both sides.",))]
    assert len({find_or_create(Experiment(config, variant))[0].id for variant in variants}) == 3

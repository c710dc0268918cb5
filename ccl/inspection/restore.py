"""Bringing back what a run was trained on, and what it had learned."""

import os
from pathlib import Path
from typing import Any

import torch

from ccl.data import catalog
from ccl.data.dataset import Dataset
from ccl.data.scenario import Scenario
from ccl.errors import UserError
from ccl.methods import METHODS
from ccl.methods.base import Method
from ccl.settings.assembly import dataset_of, method_of, scenario_of
from ccl.store import checkpoints
from ccl.store.run import Run, Whereabouts
from ccl.training import states
from ccl.training.states import State


def scenario_again(run: Run, dataset: Dataset | None = None) -> Scenario:
    """The tasks that an existing run was made for."""
    if not dataset and Path(run.config.dataset).is_absolute() and not Path(run.config.dataset).exists():
        raise UserError(
            f"The images of run {run.id} are no longer at {run.config.dataset}. If they have moved, "
            f"say where: ccl resume {run.id} --dataset PATH"
        )
    dataset = dataset or dataset_of(run.config)
    if dataset.fingerprint != run.manifest.fingerprint:
        raise UserError(f"The dataset has changed since run {run.id} began. Restore it, or start a new run.")
    return scenario_of(run.config, dataset)


def relocate(run: Run, path: str | None) -> Run:
    """Tell a run where its own images have moved, once they prove to be the same. It remembers."""
    if path is None:
        return run
    old, dataset, labels = run.config.dataset, catalog.canonical(path), run.config.labels
    if old in catalog.SOURCES or dataset in catalog.SOURCES:
        if old == dataset:
            return run
        raise UserError(f"Run {run.id} was made for {catalog.title(old)}. --dataset is for own images that have moved.")
    if labels and Path(labels).is_absolute() and not Path(labels).exists():  # a table beside them has moved along
        labels = str(Path(dataset, os.path.relpath(labels, old)).resolve())
    moved = run.config.model_copy(update={"dataset": dataset, "labels": labels})
    if dataset_of(moved).fingerprint != run.manifest.fingerprint:
        raise UserError(f"{dataset} holds other images or labels than run {run.id} was made for.")
    run.set_whereabouts(Whereabouts(dataset=dataset, labels=labels))
    return run


def restore(run: Run, scenario: Scenario, state: State | None, device: torch.device, **rules: Any) -> Method:
    """A run's method as it stood at `state` or, without one, before its first step."""
    about, kind = run.manifest, METHODS.get(run.config.method)
    if kind is None:
        raise UserError(f"The method '{run.config.method}' of run {run.id} is not loaded. Give its file with --plugin.")
    # A built-in method still knows its earlier rules. A plug-in's are gone once it is edited.
    latest = METHODS.revision(kind)
    if not (about.revision <= latest if kind.name in METHODS.built_in else about.revision == latest):
        raise UserError(f"{kind.title} has changed since run {run.id} began. Start a new run.")
    if (transfer := run.config.transfer) and transfer.weights.checksum() != (about.weights or {}).get("sha256"):
        raise UserError(
            f"The weights of {run.config.backbone} here are not those that run {run.id} began with. "
            "Restore them, or start a new run."
        )
    rules |= {"revision": about.revision, "drops_short_batch": about.format == 1}
    rules |= {"budget": about.stage_steps} if run.config.has_budget else {}
    method = method_of(run.config, scenario, device, **rules)
    if state:
        states.put(state, method)
    return method


def final_state(run: Run) -> State:
    final = run.checkpoints.after(len(run.manifest.tasks) - 1)
    if not final.exists():
        raise UserError(f"Run {run.id} has no final weights: it is {run.status}. `ccl resume {run.id}` finishes it.")
    return checkpoints.load(final)

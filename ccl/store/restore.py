"""Bringing back what a run had learned, which needs no images, and what it was trained on."""

from pathlib import Path
from typing import Protocol

import torch

from ccl import migration
from ccl.data.dataset import Dataset
from ccl.data.scenario import DataSummary
from ccl.errors import UserError, unknown
from ccl.methods import METHODS
from ccl.methods.base import Method
from ccl.methods.fingerprint import Revision
from ccl.settings.config import RunConfig
from ccl.settings.experiment import CPU, Experiment
from ccl.store import checkpoints
from ccl.store.continuation import experiment_for, method_of
from ccl.store.manifest import Manifest
from ccl.training.classifier import Classifier
from ccl.training.serialization import State
from ccl.vision.shape import filter_version


class StoredRun(Protocol):
    """The part of a `Run` that is needed here. `Run.network` calls this module, so it is not imported."""

    id: str
    manifest: Manifest
    checkpoints: checkpoints.Checkpoints

    @property
    def config(self) -> RunConfig: ...


def restore(run: StoredRun, state: State, device: torch.device = CPU, fp32: bool = False) -> Method:
    """The run's method as it stood at `state`, to be questioned."""
    check_code_and_weights(run)
    return method_of(manifest_at(run, state), state, device, **({"precision": "fp32"} if fp32 else {}))


def manifest_at(run: StoredRun, state: State) -> Manifest:
    """The run's manifest with its data summary, or that of the earlier run from which it took `state` over."""
    about = run.manifest
    for ancestor in about.ancestors:
        if state["clock"]["task"] < len(ancestor.tasks):
            return ancestor
    if about.data:
        return about
    found = migration.data_summary(about.model_dump(), state, lambda: experiment_of(run).summary.model_dump())
    return about.model_copy(update={"data": DataSummary.model_validate(found)})


def data_summary(run: StoredRun, state: State) -> DataSummary:
    summary = manifest_at(run, state).data
    assert summary
    return summary


def restore_classifier(run: StoredRun, network: str | None = None) -> Classifier:
    """One of the finished run's networks. By default, the one that predicts."""
    network = network or run.manifest.predictor
    if network not in run.manifest.networks:
        raise unknown("network", network, run.manifest.networks)
    state = final_state(run)
    method = restore(run, state, fp32=True).eval().requires_grad_(False)
    return Classifier(method, network, data_summary(run, state).outputs).eval()


def final_state(run: StoredRun) -> State:
    final = run.checkpoints.after(len(run.manifest.tasks) - 1)
    if not final.exists():
        raise UserError(f"Run {run.id} has no final weights yet. `ccl resume {run.id}` finishes it.")
    return checkpoints.load(final)


def experiment_of(run: StoredRun, dataset: Dataset | None = None) -> Experiment:
    """The run with its images, for scoring it or training it on."""
    if not dataset and Path(run.config.dataset).is_absolute() and not Path(run.config.dataset).exists():
        raise UserError(
            f"The images of run {run.id} are no longer at {run.config.dataset}. If they have moved, "
            f"say where: ccl resume {run.id} --dataset PATH"
        )
    experiment = experiment_for(run.manifest, run.config, dataset)
    if experiment.fingerprint != run.manifest.fingerprint:
        raise UserError(
            f"The dataset has changed since run {run.id} began, or is now read differently. Restore it, or train again."
        )
    return experiment


def resumable(run: StoredRun, dataset: Dataset | None = None) -> Experiment:
    """The run with its images, if today's code would train it as it was begun."""
    if is_outdated(run):
        raise UserError(
            f"{run.config.method_type.title} has changed since run {run.id} began, so the run cannot go on. "
            f"Train it again: {run.config.command()}"
        )
    check_code_and_weights(run)
    experiment = experiment_of(run, dataset)
    if experiment.task_ends != run.manifest.task_ends:
        raise UserError(f"Run {run.id} would now take other steps. Train it again: {run.config.command()}")
    return experiment


def is_outdated(run: StoredRun) -> bool:
    kind = METHODS.get(run.config.method)
    return kind is not None and not METHODS.can_resume(kind, run.manifest.revision)


def check_code_and_weights(run: StoredRun) -> None:
    config = run.config
    if config.method not in METHODS:
        raise UserError(f"The method '{config.method}' of run {run.id} is not loaded. Give its file with --plugin.")
    if not METHODS.can_open(config.method_type, run.manifest.revision):
        raise UserError(f"{config.method_type.title} has changed since run {run.id} began. Start a new run.")
    then, name = Revision.of(run.manifest.revision).shape_filter, config.params.get("shape_filter")
    if then and not filter_version(name):
        raise UserError(f"The shape filter '{name}' of run {run.id} is not loaded. Give its file with --plugin.")
    if then and then != filter_version(name):
        raise UserError(f"The shape filter '{name}' has changed since run {run.id} began. Restore it, or train again.")
    if config.transfer and config.transfer.weights.checksum() != (run.manifest.weights or {}).get("sha256"):
        raise UserError(
            f"The weights of {config.backbone} here are not those that run {run.id} began with. "
            "Restore them, or start a new run."
        )

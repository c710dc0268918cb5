"""Finding the run of an experiment, or making its directory."""

import itertools
import os
import re
import shutil
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from ccl import store
from ccl.data import catalog
from ccl.errors import UserError
from ccl.paths import drafting, patiently, write_whole
from ccl.settings.config import RunConfig
from ccl.settings.experiment import Experiment
from ccl.store.manifest import Manifest, digests
from ccl.store.run import ACTIVE, DatasetPath, Run, RunStatus, named_runs
from ccl.training import devices


def find_all(experiment: Experiment) -> list[Run]:
    """The runs with these settings, images and method revision, newest first."""
    alike = named_runs(store.folder(), f"{_prefix(experiment.config)}*", key=_key(experiment))
    return [run for run in alike if run.manifest.task_ends == experiment.task_ends]


def find(experiment: Experiment) -> Run | None:
    return next(iter(find_all(experiment)), None)


def find_or_create(experiment: Experiment, again: bool = False) -> tuple[Run, bool]:
    """The experiment's run, and whether it is new. `again` passes over one that has ended."""
    devices.pick(experiment.config.device)

    def reusable() -> Run | None:
        known = find(experiment)
        return known if known and (not again or known.status in ACTIVE) else None

    if known := reusable():
        return known, False
    manifest = manifest_of(experiment)  # it builds the networks, so not under the lock
    with FileLock(store.folder() / ".lock"):
        if known := reusable():
            return known, False
        with drafting(store.folder() / "run") as draft:
            return admit(create(manifest, draft)), True


def create_another(experiment: Experiment) -> Run:
    """A new run, even if an equal one is training."""
    devices.pick(experiment.config.device)
    manifest = manifest_of(experiment)
    with drafting(store.folder() / "run") as draft, FileLock(store.folder() / ".lock"):
        return admit(create(manifest, draft))


def stopped_copy(run: Run) -> Run:
    """The run as it was last saved. It may be training meanwhile."""
    with drafting(run.path) as draft:
        copy = create(run.manifest, draft)
        for path in [*run.checkpoints.newest_first(), run.events_file]:  # a state must never be ahead of the events
            with suppress(FileNotFoundError):
                shutil.copyfile(path, draft / path.name)
        copy.write_status(RunStatus(status="stopped"))
        with FileLock(store.folder() / ".lock"):
            return admit(copy)


def admit(draft: Run) -> Run:
    """Move a run into the store, under the first free name. The caller holds the store's lock."""
    stem = f"{_prefix(draft.config)}{draft.manifest.protocol[:4]}{draft.manifest.key[:6]}"
    names = itertools.chain([stem], (f"{stem}-{copy}" for copy in itertools.count(2)))
    path = next(free for free in map(store.folder().joinpath, names) if not free.exists())
    return Run(patiently(lambda: draft.path.rename(path)))


def create(manifest: Manifest, path: Path) -> Run:
    path.mkdir()
    write_whole(path / "run.json", manifest.model_dump_json(indent=1).encode())
    return Run(path)


def manifest_of(experiment: Experiment) -> Manifest:
    config, dataset, scenario, method = experiment.config, experiment.dataset, experiment.scenario, experiment.method()
    return Manifest(
        created=datetime.now(UTC).isoformat(),
        config=config.model_dump(mode="json"),
        fingerprint=dataset.fingerprint,
        revision=experiment.revision,
        classes=list(dataset.classes),
        tasks=[list(task.classes) for task in scenario.tasks],
        task_names=[task.name for task in scenario.tasks],
        task_ends=experiment.task_ends,
        networks=list(method.networks),
        predictor=method.predictor,
        stream_bytes=sum(method.setup.task_sizes) * scenario.train.images[0].nbytes,
        data=scenario.summary,
        leaks=list(dataset.leaks),
        weights=_weights(experiment),
    )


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
    moved = Experiment(run.config.model_copy(update={"dataset": dataset, "labels": labels}))
    if moved.dataset.fingerprint != run.manifest.fingerprint:
        raise UserError(f"{dataset} holds other images or labels than run {run.id} was made for.")
    run.set_dataset_path(DatasetPath(dataset=dataset, labels=labels))
    return run


def _prefix(config: RunConfig) -> str:
    dataset = re.sub(r"[^a-z0-9]+", "-", Path(config.dataset).stem.lower()).strip("-")[:24] or "data"
    return f"{config.method}-{dataset}-"


def _key(experiment: Experiment) -> str:
    return digests(experiment.config, experiment.dataset.fingerprint, experiment.revision, _weights(experiment))[1]


def _weights(experiment: Experiment) -> dict[str, str] | None:
    return experiment.config.transfer.weights.record() if experiment.config.transfer else None

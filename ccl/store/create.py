"""Finding the run of an experiment, or making its directory."""

import itertools
import json
import math
import os
import re
import shutil
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from ccl import store
from ccl.data import catalog
from ccl.errors import UserError
from ccl.paths import drafting, patiently, write_whole
from ccl.settings.config import RunConfig
from ccl.settings.experiment import Experiment
from ccl.store.continuation import Continuation, experiment_for
from ccl.store.manifest import Manifest, digests
from ccl.store.restore import check_code_and_weights, final_state, manifest_at
from ccl.store.run import ACTIVE, DATASET_PATH, DatasetPath, Run, RunStatus, named_runs
from ccl.training import devices


def find_all(experiment: Experiment) -> list[Run]:
    """The runs with these settings, images and method revision, newest first."""
    alike = named_runs(store.folder(), f"{_prefix(experiment.config)}*", key=_key(experiment))
    return [run for run in alike if _fits(run.manifest, experiment) and not _lacks_scores(run, experiment)]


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
    with drafting(store.folder() / "run") as path:
        draft = create(manifest, path)
        with FileLock(store.folder() / ".lock"):
            return (known, False) if (known := reusable()) else (admit(draft), True)


def create_another(experiment: Experiment) -> Run:
    """A new run, even if an equal one is training."""
    devices.pick(experiment.config.device)
    manifest = manifest_of(experiment)
    with drafting(store.folder() / "run") as draft, FileLock(store.folder() / ".lock"):
        return admit(create(manifest, draft))


def stopped_copy(run: Run) -> Run:
    """The run as it was last saved. It may be training meanwhile."""
    with drafting(run.path) as draft:
        copy = _with_manifest(run.manifest, draft)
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


def continuation(parent: Run, dataset: str, **settings: Any) -> Continuation:
    """The experiment that goes on from a finished run, with these images as one more task."""
    if parent.status != "finished":
        raise UserError(f"Run {parent.id} is {parent.status}. Only a finished run can go on with new images.")
    check_code_and_weights(parent)
    about = manifest_at(parent, final_state(parent))
    itself = about.model_copy(update={"config": parent.config.model_dump(mode="json"), "ancestors": []})
    names = [later.config["parent"] for later in [*about.ancestors, itself][1:]]
    return Continuation.of(parent.id, [*map(_last_seen, about.ancestors, names), itself], dataset, settings)


def _last_seen(ancestor: Manifest, name: str) -> Manifest:
    """Its run may since have been told that its images have moved."""
    with suppress(UserError):
        run = store.open_run(name, whole=True)
        if run.manifest.fingerprint == ancestor.fingerprint and (run.path / DATASET_PATH).exists():
            moved = run.config.model_dump(include={"dataset", "labels"})
            return ancestor.model_copy(update={"config": ancestor.config | moved})
    return ancestor


def create(manifest: Manifest, path: Path) -> Run:
    """A run that goes on from another gets copies of its states and record, and so outlives it."""
    run = _with_manifest(manifest, path)
    if run.config.parent:
        parent = store.open_run(run.config.parent, whole=True)
        for state in parent.checkpoints.newest_first():
            if state != parent.checkpoints.running:
                shutil.copyfile(state, path / state.name)
        events = (event for event in parent.events() if event["event"] != "untrained")
        run.events_file.write_text("".join(f"{json.dumps(event)}\n" for event in events), "utf-8", newline="\n")
    return run


def _with_manifest(manifest: Manifest, path: Path) -> Run:
    path.mkdir()
    write_whole(path / "run.json", manifest.model_dump_json(indent=1).encode())
    return Run(path)


def manifest_of(experiment: Experiment) -> Manifest:
    config, dataset, scenario, method = experiment.config, experiment.dataset, experiment.scenario, experiment.method()
    return Manifest(
        created=datetime.now(UTC).isoformat(),
        config=config.model_dump(mode="json"),
        fingerprint=experiment.fingerprint,
        revision=experiment.revision,
        classes=list(scenario.classes),
        tasks=[list(task.classes) for task in scenario.tasks],
        task_names=[task.name for task in scenario.tasks],
        task_ends=experiment.task_ends,
        networks=list(method.networks),
        predictor=method.predictor,
        stream_bytes=sum(method.setup.task_sizes) * math.prod(method.setup.image_shape),
        data=experiment.summary,
        ancestors=experiment.ancestors if isinstance(experiment, Continuation) else [],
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
    moved = experiment_for(run.manifest, run.config.model_copy(update={"dataset": dataset, "labels": labels}))
    if moved.fingerprint != run.manifest.fingerprint:
        raise UserError(f"{dataset} holds other images or labels than run {run.id} was made for.")
    run.set_dataset_path(DatasetPath(dataset=dataset, labels=labels))
    return run


def _fits(about: Manifest, experiment: Experiment) -> bool:
    """The same images can leak by another table of groups, and another rule can give the same settings other steps."""
    return about.leaks == list(experiment.dataset.leaks) and about.task_ends == experiment.task_ends


def _lacks_scores(run: Run, experiment: Experiment) -> bool:
    """Whether it left an earlier task blank, whose test images have since come back."""
    if not run.config.parent or run.status != "finished":
        return False
    cells = zip(run.accuracy[-1], experiment.scenario.tasks, strict=True)
    return any(cell is None and len(task.test_rows) for cell, task in cells)


def _prefix(config: RunConfig) -> str:
    dataset = re.sub(r"[^a-z0-9]+", "-", Path(config.dataset).stem.lower()).strip("-")[:24] or "data"
    return f"{config.method}-{dataset}-"


def _key(experiment: Experiment) -> str:
    return digests(experiment.config, experiment.fingerprint, experiment.revision, _weights(experiment))[1]


def _weights(experiment: Experiment) -> dict[str, str] | None:
    return experiment.config.transfer.weights.record() if experiment.config.transfer else None

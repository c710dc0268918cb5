"""The folder of runs: creating, finding and deleting them."""

import hashlib
import itertools
import json
import re
import tempfile
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock

from ccl.errors import UserError
from ccl.methods import METHODS
from ccl.paths import home, patiently, remove_folder, write_whole
from ccl.settings import assembly
from ccl.settings.config import RunConfig, method_named
from ccl.settings.fields import HARDWARE_SETTINGS, METHOD_SETTINGS, WATCHING_SETTINGS
from ccl.store import reference
from ccl.store.run import ACTIVE, Manifest, Run, runs_at
from ccl.training import devices


def folder() -> Path:
    path = home() / "runs"
    path.mkdir(parents=True, exist_ok=True)
    _settle_old_runs(path)
    return path


@cache
def _settle_old_runs(path: Path) -> None:
    """Runs of format 1 kept no reference for their Ω scores. Each gets the one that it was measured against."""
    for run in runs_at(path.glob("joint-*")):
        if run.manifest.format == 1:
            reference.settle(run)


def list_runs() -> list[Run]:
    """Every run in the store, newest first."""
    return runs_at(folder().iterdir())


def open_run(name: str, *, whole: bool = False) -> Run:
    """The run with this id or, unless `whole` is set, the only one whose id starts so."""
    if re.fullmatch(r"[\w-]{1,100}", name, re.ASCII):
        if (folder() / name).is_dir():
            return Run(folder() / name)
        matches = [] if whole else runs_at(folder().glob(f"{name}*"))
        if len(matches) > 1:
            raise UserError(f"{len(matches)} runs start with '{name}'. Give more of the id; `ccl runs` lists them.")
        if matches:
            return matches[0]
    raise UserError(f"There is no run '{name}'. `ccl runs` lists the runs.")


def find(config: RunConfig) -> Run | None:
    """The newest run with this configuration, data and method revision."""
    key = _identity(config)[1]
    alike = (run for run in runs_at(folder().glob(f"{_stem(config)}*")) if run.manifest.key == key)
    # A run of format 1 that dropped images took fewer steps, and is not the run that is asked for.
    return next((run for run in alike if run.manifest.format > 1 or run.manifest.task_ends == _task_ends(config)), None)


def find_or_create(config: RunConfig, again: bool = False) -> tuple[Run, bool]:
    """The run for `config`, and whether it is new. `again` passes over one that has ended."""
    devices.pick(config.device)
    stem = _stem(config)  # loads the dataset, which must not happen under the lock

    def reusable() -> Run | None:
        known = find(config)
        return known if known and (not again or known.status in ACTIVE) else None

    if known := reusable():
        return known, False
    manifest = _manifest(config)  # builds the networks, and so stays outside the lock too
    with FileLock(folder() / ".lock"):
        if known := reusable():
            return known, False
        names = itertools.chain([stem], (f"{stem}-{copy}" for copy in itertools.count(2)))
        path = next(folder() / name for name in names if not (folder() / name).exists())
        with tempfile.TemporaryDirectory(prefix=".", dir=folder()) as scratch:
            draft = Path(scratch) / "run"
            draft.mkdir()
            write_whole(draft / "run.json", manifest.model_dump_json(indent=1).encode())
            return Run(patiently(lambda: draft.rename(path))), True


def delete(run: Run) -> None:
    if run.status in ACTIVE:
        raise UserError(f"Run {run.id} is {run.status}. Stop it before deleting it.")
    remove_folder(run.path)


def _identity(config: RunConfig) -> tuple[str, str]:
    """The digests that a manifest holds as `protocol` and `key`."""
    values, fingerprint = config.essentials(), assembly.dataset_of(config).fingerprint
    fingerprint += config.transfer.weights.checksum() if config.transfer else ""
    aside = METHOD_SETTINGS | HARDWARE_SETTINGS | WATCHING_SETTINGS
    protocol = {name: value for name, value in values.items() if name not in aside}
    return _digest([protocol, fingerprint]), _digest(
        [values, fingerprint, METHODS.revision(method_named(config.method))]
    )


def _stem(config: RunConfig) -> str:
    protocol, key = _identity(config)
    dataset = re.sub(r"[^a-z0-9]+", "-", Path(config.dataset).stem.lower()).strip("-")[:24] or "data"
    return f"{config.method}-{dataset}-{protocol[:4]}{key[:6]}"


def _manifest(config: RunConfig) -> Manifest:
    dataset = assembly.dataset_of(config)
    scenario = assembly.scenario_of(config, dataset)
    method = assembly.method_of(config, scenario, torch.device("cpu"))
    protocol, key = _identity(config)
    return Manifest(
        created=datetime.now(UTC).isoformat(),
        config=config.model_dump(mode="json"),
        fingerprint=dataset.fingerprint,
        revision=METHODS.revision(type(method)),
        key=key,
        protocol=protocol,
        classes=list(dataset.classes),
        tasks=[list(task.classes) for task in scenario.tasks],
        task_names=[task.name for task in scenario.tasks],
        task_ends=_task_ends(config),
        networks=list(method.networks),
        predictor=method.predictor,
        stream_bytes=sum(method.setup.task_sizes) * scenario.train.images[0].nbytes,
        weights=config.transfer.weights.record() if config.transfer else None,
    )


def _task_ends(config: RunConfig) -> list[int | None]:
    scenario = assembly.scenario_of(config, assembly.dataset_of(config))
    stages = assembly.stages_of(config, scenario)
    ends = dict(zip((stage.task for stage in stages), itertools.accumulate(s.steps for s in stages), strict=True))
    return [ends.get(task) for task in range(len(scenario.tasks))]


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]

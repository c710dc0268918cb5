"""All of a run as one file, for another copy of CCL Lab or for keeping.

The file is a zip of one JSON document and, for each saved state, its tensors as safetensors. Importing unpickles
nothing, runs no plug-in that the file names, and writes no file under a name that it gives.
"""

import hashlib
import io
import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import torch
from filelock import FileLock
from pydantic import ValidationError
from safetensors.torch import load

from ccl import migration, store
from ccl.errors import UserError
from ccl.export import locations
from ccl.export.locations import Given, without_folders
from ccl.export.network import as_safetensors
from ccl.export.vetting import require, vet_events, vet_manifest, vet_state
from ccl.inspection import robustness
from ccl.methods import METHODS
from ccl.methods.fingerprint import Revision
from ccl.paths import drafting, patiently, write_whole
from ccl.store import checkpoints, damage
from ccl.store.restore import restore
from ccl.store.run import ACTIVE, DatasetPath, Reference, Run, RunStatus
from ccl.training.serialization import State
from ccl.vision.shape import filter_version

KIND, SUFFIX, DOCUMENT = "ccl-lab run", ".cclrun", "run.json"
MAX_STATE_BYTES, MAX_DOCUMENT_BYTES = 1_000_000_000, 50_000_000
MAX_GROWTH = 1_000_000_000  # bytes by which a file may grow when it is unpacked
# The store looks for a run to reuse, and for a JOINT run to measure against, by names that start with the method.
PREFIX = "imported-"


def export_run(run: Run) -> bytes:
    write_run(run, content := io.BytesIO())
    return content.getvalue()


def write_run(run: Run, file: BinaryIO) -> None:
    status, tasks = run.read_status(), range(len(run.manifest.tasks))
    if status.status in ACTIVE:
        raise UserError(f"Run {run.id} is {status.status}. Stop it, or wait for its end, before exporting it.")
    if fault := damage.survey(run).damage:
        raise UserError(f"{fault} `ccl resume {run.id}` repairs it.")
    if status.status == "finished" and not run.checkpoints.after(tasks[-1]).exists():
        raise UserError(f"Run {run.id} has lost its final weights. `ccl resume {run.id}` trains them again.")

    paths = {task: run.checkpoints.after(task) for task in tasks} | {None: run.checkpoints.running}
    states: list[dict[str, Any]] = []
    # Weights hardly shrink, so they are stored as they are. A run of any length then stays within MAX_GROWTH.
    with zipfile.ZipFile(file, "w") as archive:
        for task, path in paths.items():
            if path.exists():
                tensors: dict[str, torch.Tensor] = {}
                states.append({"after_task": task, "content": _packed(_shareable(checkpoints.load(path)), tensors)})
                content = _within(MAX_STATE_BYTES, as_safetensors(tensors), f"A state of run {run.id}")
                archive.writestr(_member(len(states) - 1), content)
        here = {key: getattr(run.config, key) for key in ("dataset", "labels")}
        about = locations.hidden(run.manifest.model_copy(update={"config": run.manifest.config | here}))
        document = {
            "kind": KIND,
            "version": migration.RUN_FORMAT,
            "manifest": about.model_dump(),
            "status": without_folders(status.model_dump()),
            "events": [_shareable_event(event) for event in run.events()],
            "reference": reference.model_dump() if (reference := run.reference) else None,
            "robustness": robustness.all_kept(run),
            "states": states,
        }
        content = _within(MAX_DOCUMENT_BYTES, json.dumps(document).encode(), f"The record of run {run.id}")
        archive.writestr(DOCUMENT, content, zipfile.ZIP_DEFLATED)


def is_run_file(path: Path) -> bool:
    with suppress(Exception), zipfile.ZipFile(path) as archive:  # foreign bytes can fail in any layer
        return bool(json.loads(_read(archive, DOCUMENT, MAX_DOCUMENT_BYTES))["kind"] == KIND)
    return False


def import_run(file: BinaryIO, given: Given = Given()) -> Run:  # noqa: B008 (it is immutable)
    """Add an exported run to the store, once."""
    size = file.seek(0, io.SEEK_END)
    with _refusing():
        archive = zipfile.ZipFile(file)
        if sum(member.file_size for member in archive.infolist()) > size + MAX_GROWTH:
            raise UserError(f"Unpacked, it grows by more than the limit of {MAX_GROWTH / 1e6:,.0f} MB.")
        stored = _read(archive, DOCUMENT, MAX_DOCUMENT_BYTES)
        document = json.loads(stored)
        require(document["kind"] == KIND, "it is of another kind")
        document = migration.run_file(document)
        about = vet_manifest(document["manifest"])
    about = locations.found(about, given)

    name = hashlib.sha256(stored + str(about.config.get("weights")).encode()).hexdigest()[:8]
    path = store.folder() / f"{PREFIX}{about.config['method']}-{name}"
    with drafting(path) as draft:
        draft.mkdir()
        write_whole(draft / "run.json", about.model_dump_json(indent=1).encode())
        _fill(run := Run(draft), archive, document, path.name)
        with FileLock(store.folder() / ".lock"):
            if not path.exists():
                return Run(patiently(lambda: draft.rename(path)))
    earlier, images = Run(path), DatasetPath(dataset=run.config.dataset, labels=run.config.labels)
    if given.dataset or locations.missing(earlier.config):
        earlier.set_dataset_path(images)
    return earlier


def _fill(run: Run, archive: zipfile.ZipFile, document: dict[str, Any], name: str) -> None:
    about = run.manifest
    with _refusing():
        status = RunStatus.model_validate(document["status"])
        require(status.status not in ACTIVE, "it was still training")
        events = vet_events(document["events"], about, status.status == "finished")
        reference = document["reference"] and Reference.model_validate(document["reference"])
        scores = [(int(images or 0) or None, result | {"run": name}) for images, result in document["robustness"]]
        tasks = [entry["after_task"] for entry in document["states"]]
        require(len(set(tasks)) == len(tasks), "it has a state twice")
        require(status.status != "finished" or len(about.tasks) - 1 in tasks, "its final weights are missing")
    write_whole(run.events_file, "".join(f"{json.dumps(event)}\n" for event in events).encode())
    # Saving the state after a task removes the running one, so that comes last.
    for place, task in sorted(enumerate(tasks), key=lambda entry: entry[1] is None):
        with _refusing():
            state = migration.state(_state(archive, document["states"][place], place))
            vet_state(state, task, about, run.history())
        _try_on(run, state)
        run.checkpoints.save(state | damage.signature(run), task)
    if reference:
        run.set_reference(reference)
    for images, result in scores:
        robustness.keep(run, images, result)
    accuracy = run.metrics["average_accuracy"] if status.status == "finished" else None
    run.write_status(status.model_copy(update={"average_accuracy": accuracy}))


def _state(archive: zipfile.ZipFile, entry: dict[str, Any], place: int) -> State:
    read = partial(_read, archive, limit=MAX_STATE_BYTES)
    if "content" in entry:
        return dict(_unpacked(entry["content"], load(read(_member(place)))))
    return migration.final_state(entry, read, load)


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"The file cannot be imported. {error}") from None
    except Exception as error:  # damaged bytes can fail in any layer
        cause = str(error) if type(error) is ValueError else "it cannot be read as one"
        if isinstance(error, ValidationError):
            cause = f"its {'.'.join(map(str, error.errors()[0]['loc']))[:80]} is malformed"
        raise UserError(f"This is not a whole CCL Lab run file: {cause}. Export the run again.") from error


def _try_on(run: Run, state: State) -> None:
    """The weights must fit the run's method, where that can be built."""
    config, about, kind = run.config, run.manifest, METHODS.get(run.config.method)
    # A pretrained backbone would load weights that the file names, and a plug-in may be missing or have changed.
    if config.pretrained or not kind or not METHODS.can_open(kind, about.revision):
        return
    if Revision.of(about.revision).shape_filter not in (0, filter_version(config.params.get("shape_filter"))):
        return
    if not about.data and locations.missing(config):
        return
    try:
        require(list(restore(run, state).networks) == run.manifest.networks, "its networks differ")
    except Exception as error:  # settings that no run could have fail in any layer
        raise UserError("The run's weights and tasks do not fit its settings in this version of CCL Lab.") from error


def _shareable(state: State) -> State:
    """An import makes the signature anew. A plug-in's attributes may hold paths."""
    state = {key: value for key, value in state.items() if key not in damage.SIGNATURE}
    if "objects" in state:
        state["objects"] = json.dumps(without_folders(json.loads(state["objects"])))
    return state


def _shareable_event(event: Mapping[str, Any]) -> Mapping[str, Any]:
    return without_folders(event) if "environment" in event else event


def _packed(value: Any, tensors: dict[str, torch.Tensor]) -> Any:
    """A state as JSON, with its tensors moved into `tensors`. Their order in memory decides how sums are rounded."""
    if isinstance(value, torch.Tensor):
        tensors[key := str(len(tensors))] = value
        return {"tensor": key, "strides": torch.empty_like(value, device="meta").stride()}
    if isinstance(value, dict):
        return {"dict": [[_packed(key, tensors), _packed(item, tensors)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        items = [_packed(item, tensors) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if not isinstance(value, bool | int | float | str | None):
        raise UserError(f"The method's state holds a {type(value).__name__}, which a run file cannot carry.")
    return value


def _unpacked(value: Any, tensors: dict[str, torch.Tensor]) -> Any:
    match value:
        case {"tensor": key, "strides": strides}:
            tensor = tensors.pop(key)
            reach = sum((size - 1) * stride for size, stride in zip(tensor.shape, strides, strict=True))
            require(not tensor.numel() or reach < tensor.numel(), "a tensor's layout is malformed")
            return torch.empty_strided(tensor.shape, strides, dtype=tensor.dtype).copy_(tensor)
        case {"dict": pairs}:
            return {_unpacked(key, tensors): _unpacked(item, tensors) for key, item in pairs}
        case {"tuple": items}:
            return tuple(_unpacked(item, tensors) for item in items)
        case list():
            return [_unpacked(item, tensors) for item in value]
    return value


def _member(place: int) -> str:
    return f"states/{place}.safetensors"


def _within(limit: int, content: bytes, what: str) -> bytes:
    if len(content) > limit:
        raise UserError(f"{what} takes {len(content) / 1e6:,.0f} MB; a run file holds {limit / 1e6:,.0f} at most.")
    return content


def _read(archive: zipfile.ZipFile, name: str, limit: int) -> bytes:
    """No more than the listing declares. Other kinds of packing cannot be held to that."""
    member = archive.getinfo(name)
    if member.file_size > limit:
        raise UserError(f"Its {name} unpacks to more than the limit of {limit / 1e6:,.0f} MB.")
    require(member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), "it is packed in an unknown way")
    with archive.open(member) as content:
        return content.read(member.file_size)

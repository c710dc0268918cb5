"""A finished run as one file, for another copy of CCL Lab.

The file is a zip of one JSON document and the final state as safetensors; version 1 has each tensor's plain bytes.
Importing unpickles nothing, runs no plug-in that the file names, and writes no file under a name that it gives.
"""

import hashlib
import io
import json
import shutil
import tempfile
import zipfile
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, BinaryIO

import torch
from filelock import FileLock
from pydantic import ValidationError
from safetensors.torch import load

from ccl import store
from ccl.data import catalog, uploads
from ccl.errors import UserError
from ccl.export.network import as_safetensors
from ccl.export.vetting import require, vet_events, vet_manifest
from ccl.methods import METHODS
from ccl.methods.setup import Clock
from ccl.paths import patiently
from ccl.settings.experiment import Experiment
from ccl.store import checkpoints
from ccl.store.manifest import Manifest
from ccl.store.restore import restore
from ccl.store.run import Reference, Run, RunStatus
from ccl.training.states import State

KIND, VERSION, SUFFIX = "ccl-lab run", 2, ".cclrun"
DOCUMENT, WEIGHTS = "run.json", "weights.safetensors"
MAX_BYTES, MAX_DOCUMENT_BYTES = 1_000_000_000, 50_000_000  # unpacked
# The store looks for a run to reuse, and for a JOINT run to measure against, by names that start with the method.
PREFIX = "imported-"
V1_DTYPES = {
    str(dtype): dtype
    for dtype in (torch.float32, torch.float64, torch.bfloat16, torch.int64, torch.int32, torch.uint8, torch.bool)
}


def export_run(run: Run) -> bytes:
    final = run.checkpoints.after(len(run.manifest.tasks) - 1)
    if run.status != "finished" or not final.exists():
        raise UserError(
            f"Run {run.id} has no final weights: it is {run.status}. Only a finished run can be exported; "
            f"`ccl resume {run.id}` trains it on."
        )
    state, reference = checkpoints.load(final), run.reference
    document = {
        "kind": KIND,
        "version": VERSION,
        "manifest": run.manifest.model_dump(),
        "events": run.events(),
        "reference": reference.model_dump() if reference else None,
        "counters": {name: value for name, value in state["method"].items() if not isinstance(value, torch.Tensor)},
        "objects": state.get("objects"),
        "loose": list(state.get("loose", ())),
    }
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(DOCUMENT, json.dumps(document))
        archive.writestr(WEIGHTS, as_safetensors(state["method"] | state.get("loose", {})))
        if (size := sum(member.file_size for member in archive.infolist())) > MAX_BYTES:
            raise UserError(
                f"Run {run.id} takes {size / 1e6:,.0f} MB; a run file holds {MAX_BYTES / 1e6:,.0f} at most."
            )
    return out.getvalue()


def is_run_file(path: Path) -> bool:
    with suppress(Exception), zipfile.ZipFile(path) as archive:  # foreign bytes can fail in any layer
        return bool(_document(archive))
    return False


def import_run(file: BinaryIO, dataset: str | None = None) -> Run:
    """Add an exported run to the store, once. `dataset` is where this machine has the run's own images."""
    draft = Path(tempfile.mkdtemp(prefix=".", dir=store.folder()))
    try:
        about = _restore(file, draft, dataset and catalog.canonical(dataset))
        digest = hashlib.sha256((draft / "run.json").read_bytes() + (draft / "events.jsonl").read_bytes())
        path = store.folder() / f"{PREFIX}{about.config['method']}-{digest.hexdigest()[:8]}"
        with FileLock(store.folder() / ".lock"):
            return Run(path if path.exists() else patiently(lambda: draft.rename(path)))
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _restore(file: BinaryIO, folder: Path, dataset: str | None) -> Manifest:
    try:
        with zipfile.ZipFile(file) as archive:
            document = _document(archive)
            about = vet_manifest(document["manifest"])
            history = vet_events(document["events"], about)
            state = _state(archive, document, about)
            reference = document.get("reference") and Reference.model_validate(document["reference"])
    except UserError as error:
        raise UserError(f"The file cannot be imported. {error}") from None
    except Exception as error:  # damaged bytes can fail in any layer
        cause = str(error) if type(error) is ValueError else "it cannot be read as one"
        if isinstance(error, ValidationError):
            cause = f"its {'.'.join(map(str, error.errors()[0]['loc']))[:80]} is malformed"
        raise UserError(f"This is not a whole CCL Lab run file: {cause}. Export the run again.") from error

    if dataset or about.config["dataset"] not in catalog.SOURCES:
        about.config["dataset"] = dataset or uploads.awaited(about.config["dataset"])
    (folder / "run.json").write_text(about.model_dump_json(indent=1), "utf-8")
    run, last = Run(folder), len(about.tasks) - 1
    run.events_file.write_text("".join(f"{json.dumps(event)}\n" for event in history), "utf-8")
    run.checkpoints.save(state, last)
    if reference:
        run.set_reference(reference)
    if dataset or (run.config.dataset in catalog.SOURCES and catalog.is_ready(run.config.dataset)):
        _try_on(run, state)
    run.write_status(RunStatus(status="finished", average_accuracy=run.metrics["average_accuracy"]))
    return about


def _document(archive: zipfile.ZipFile) -> dict[str, Any]:
    if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
        raise UserError(f"It unpacks to more than the limit of {MAX_BYTES / 1e6:,.0f} MB.")
    if archive.getinfo(DOCUMENT).file_size > MAX_DOCUMENT_BYTES:
        raise UserError(f"Its record unpacks to more than the limit of {MAX_DOCUMENT_BYTES / 1e6:,.0f} MB.")
    document = json.loads(_read(archive, DOCUMENT))
    require(document["kind"] == KIND, "it is of another kind")
    if document["version"] > VERSION:
        raise UserError("It was made by a newer CCL Lab. Upgrade to open it.")
    return document


def _read(archive: zipfile.ZipFile, name: str) -> bytes:
    """No more than the listing declares. Other kinds of packing cannot be held to that."""
    member = archive.getinfo(name)
    require(member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), "it is packed in an unknown way")
    with archive.open(member) as content:
        return content.read(member.file_size)


def _state(archive: zipfile.ZipFile, document: dict[str, Any], about: Manifest) -> State:
    counters = dict(document["counters"])
    if about.config["method"] in METHODS.built_in and not document.get("objects"):
        require(all(type(n) is int and 0 <= n < 2**63 for n in counters.values()), "a counter is malformed")
    tensors = _v1_tensors(archive, document) if document["version"] == 1 else load(_read(archive, WEIGHTS))
    state: State = {"clock": asdict(Clock(task=len(about.tasks) - 1, total_steps=about.steps))}
    if document.get("objects"):
        state |= {"objects": str(document["objects"]), "loose": {key: tensors.pop(key) for key in document["loose"]}}
    return state | {"method": counters | tensors}


def _v1_tensors(archive: zipfile.ZipFile, document: dict[str, Any]) -> dict[str, torch.Tensor]:
    weights = {}
    for place, (name, dtype, shape) in enumerate(document["tensors"]):
        raw = bytearray(_read(archive, f"tensors/{place}"))
        flat = torch.frombuffer(raw, dtype=V1_DTYPES[dtype]) if raw else torch.empty(0, dtype=V1_DTYPES[dtype])
        weights[str(name)] = flat.reshape(shape)
    return weights


def _try_on(run: Run, state: State) -> None:
    """Where the data is at hand, the run must be of that data and its weights must fit its method."""
    about, dataset = run.manifest, Experiment(run.config).dataset
    if dataset.fingerprint != about.fingerprint:
        raise UserError(f"The run was trained on other images than this machine's {catalog.title(run.config.dataset)}.")
    kind = METHODS.get(run.config.method)
    if not kind or (kind.name not in METHODS.built_in and METHODS.revision(kind) != about.revision):
        return
    if run.config.pretrained:  # trying it would load weights, from a path or a hub that the file names
        return
    try:
        scenario = Experiment(run.config, dataset).scenario
        method = restore(run, state, torch.device("cpu"))
        made = list(dataset.classes), [list(task.classes) for task in scenario.tasks], list(method.networks)
        require(made == (about.classes, about.tasks, about.networks), "its classes or networks differ")
    except Exception as error:  # settings that no run could have fail in any layer
        raise UserError("The run's weights and tasks do not fit its settings in this version of CCL Lab.") from error

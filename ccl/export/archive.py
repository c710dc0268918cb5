"""A finished run as one file, for another copy of CCL Lab.

The file is a zip of one JSON document and the final weights as plain bytes. Importing unpickles nothing, and writes
no file under a name that the zip gives.
"""

import hashlib
import io
import json
import shutil
import tempfile
import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Any, BinaryIO

import torch
from filelock import FileLock
from pydantic import ValidationError

from ccl import store
from ccl.data import catalog, uploads
from ccl.errors import UserError
from ccl.export.vetting import require, vet_events, vet_manifest
from ccl.methods.setup import Clock
from ccl.settings import assembly
from ccl.store import checkpoints, event_file
from ccl.store.run import FORMAT, Manifest, Run, Standing

KIND, VERSION, SUFFIX = "ccl-lab run", 1, ".cclrun"
DOCUMENT = "run.json"
MAX_BYTES, MAX_DOCUMENT_BYTES = 1_000_000_000, 50_000_000  # unpacked
# The store looks for a run to reuse, and for a JOINT run to measure against, by names that start with the method.
PREFIX = "imported-"
DTYPES = {
    str(dtype): dtype
    for dtype in (torch.float32, torch.float64, torch.bfloat16, torch.int64, torch.int32, torch.uint8, torch.bool)
}


def export_run(run: Run) -> bytes:
    final = run.checkpoints.after(len(run.manifest.tasks) - 1)
    if run.status != "finished" or not final.exists():
        raise UserError(f"Run {run.id} has no final weights: it is {run.status}. Only a finished run can be exported.")
    state = checkpoints.load(final)["method"]
    tensors = {name: value for name, value in state.items() if isinstance(value, torch.Tensor)}
    document = {
        "kind": KIND,
        "version": VERSION,
        "manifest": run.manifest.model_dump(),
        "events": list(event_file.read(run.events_file)),
        "counters": {name: value for name, value in state.items() if name not in tensors},
        "tensors": [[name, str(tensor.dtype), list(tensor.shape)] for name, tensor in tensors.items()],
    }
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(DOCUMENT, json.dumps(document))
        for place, tensor in enumerate(tensors.values()):
            archive.writestr(f"tensors/{place}", tensor.reshape(-1).view(torch.uint8).numpy().tobytes())
        if (size := sum(member.file_size for member in archive.infolist())) > MAX_BYTES:
            raise UserError(
                f"Run {run.id} takes {size / 1e6:,.0f} MB; a run file holds {MAX_BYTES / 1e6:,.0f} at most."
            )
    return out.getvalue()


def import_run(file: BinaryIO, dataset: str | None = None) -> Run:
    """Add an exported run to the store, once. `dataset` is where this machine has the run's own images."""
    draft = Path(tempfile.mkdtemp(prefix=".", dir=store.folder()))
    try:
        about = _restore(file, draft, dataset and catalog.canonical(dataset))
        digest = hashlib.sha256((draft / "run.json").read_bytes() + (draft / "events.jsonl").read_bytes())
        path = store.folder() / f"{PREFIX}{about.config['method']}-{digest.hexdigest()[:8]}"
        with FileLock(store.folder() / ".lock"):
            return Run(path if path.exists() else draft.rename(path))
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _restore(file: BinaryIO, folder: Path, dataset: str | None) -> Manifest:
    try:
        with zipfile.ZipFile(file) as archive:
            document = _document(archive)
            about = vet_manifest(document["manifest"])
            history = vet_events(document["events"], about)
            weights = _weights(archive, document)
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
    run.checkpoints.save({"method": weights, "clock": asdict(Clock(task=last, total_steps=about.steps))}, last)
    if dataset or (run.config.dataset in catalog.SOURCES and catalog.is_ready(run.config.dataset)):
        _try_on(run, weights)
    run.set_standing(Standing(status="finished", average_accuracy=run.metrics["average_accuracy"]))
    return about


def _document(archive: zipfile.ZipFile) -> dict[str, Any]:
    if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
        raise UserError(f"It unpacks to more than the limit of {MAX_BYTES / 1e6:,.0f} MB.")
    if archive.getinfo(DOCUMENT).file_size > MAX_DOCUMENT_BYTES:
        raise UserError(f"Its record unpacks to more than the limit of {MAX_DOCUMENT_BYTES / 1e6:,.0f} MB.")
    document = json.loads(_read(archive, DOCUMENT))
    require(document["kind"] == KIND, "it is of another kind")
    if document["version"] > VERSION or document["manifest"]["format"] > FORMAT:
        raise UserError("It was made by a newer CCL Lab. Upgrade to open it.")
    return document


def _read(archive: zipfile.ZipFile, name: str) -> bytes:
    """No more than the listing declares. Other kinds of packing cannot be held to that."""
    member = archive.getinfo(name)
    require(member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), "it is packed in an unknown way")
    with archive.open(member) as content:
        return content.read(member.file_size)


def _weights(archive: zipfile.ZipFile, document: dict[str, Any]) -> dict[str, Any]:
    weights = dict(document["counters"])
    require(all(type(count) is int and 0 <= count < 2**63 for count in weights.values()), "a counter is malformed")
    for place, (name, dtype, shape) in enumerate(document["tensors"]):
        raw = bytearray(_read(archive, f"tensors/{place}"))
        flat = torch.frombuffer(raw, dtype=DTYPES[dtype]) if raw else torch.empty(0, dtype=DTYPES[dtype])
        weights[str(name)] = flat.reshape(shape)
    return weights


def _try_on(run: Run, weights: dict[str, Any]) -> None:
    """Where the data is at hand, the run must be of that data and its weights must fit its method."""
    about, dataset = run.manifest, assembly.dataset_of(run.config)
    if dataset.fingerprint != about.fingerprint:
        raise UserError(f"The run was trained on other images than this machine's {catalog.title(run.config.dataset)}.")
    try:
        scenario = assembly.scenario_of(run.config, dataset)
        method = assembly.method_of(run.config, scenario, torch.device("cpu"))
        made = list(dataset.classes), [list(task.classes) for task in scenario.tasks], list(method.networks)
        require(made == (about.classes, about.tasks, about.networks), "its classes or networks differ")
        method.load_state_dict(weights)
    except Exception as error:  # settings that no run could have fail in any layer
        raise UserError("The run's weights and tasks do not fit its settings in this version of CCL Lab.") from error

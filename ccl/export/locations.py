"""Keeping this machine's paths out of a run file, and finding a run's images and weights again after an import.

A path never comes from the file. It is one that the user gives, or one that this machine has used for the same
content before.
"""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from ccl import store
from ccl.data import catalog, uploads
from ccl.errors import UserError
from ccl.networks.weights import RANDOM, Weights
from ccl.paths import expanded, home, write_whole
from ccl.settings.config import RunConfig
from ccl.store.continuation import experiment_for
from ccl.store.manifest import Manifest

FOLDERS = re.compile(r"""(?<![\w:/\\.~+])(?:[A-Za-z]:)?[/\\]+(?:[^/\\\n'"]+[/\\]+)+""")


class Given(NamedTuple):
    """Where the user says that the run's files are."""

    dataset: str | None = None
    labels: str | None = None
    weights: str | None = None


class Location(BaseModel):
    """locations/*.json: where an exported run's files were, so that it finds them even after it was deleted."""

    format: Literal[1] = 1
    fingerprint: str
    sha256: str | None
    dataset: str
    labels: str | None
    weights: str | None


def without_folders(value: Any) -> Any:
    """Any text in a JSON value, with each path of this machine cut down to its last part."""
    if isinstance(value, dict):
        return {key: without_folders(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(without_folders, value))
    return FOLDERS.sub(_unless_here, value) if isinstance(value, str) else value


def _unless_here(folders: re.Match[str]) -> str:
    """A name such as /m/01yrx only looks like a path."""
    path = Path(folders[0])
    with suppress(OSError):
        return "" if path.is_absolute() and Path(*path.parts[:2]).exists() else folders[0]
    return ""


def hidden(about: Manifest) -> Manifest:
    """The manifest with names in place of paths. The paths are noted here."""
    config, location = without_folders(about.config), _location(about)
    for key in ("labels", "weights"):
        if (path := about.config.get(key)) and Path(path).is_absolute():
            config[key] = Path(path).name
    if any(path and Path(path).is_absolute() for path in (location.dataset, location.labels, location.weights)):
        content = location.model_dump_json().encode()
        with suppress(OSError):  # a store that is read-only or full can still be exported from
            _folder().mkdir(exist_ok=True)
            write_whole(_folder() / f"{hashlib.sha256(content).hexdigest()[:16]}.json", content)
    return about.model_copy(update={"config": _awaiting(config), "ancestors": list(map(hidden, about.ancestors))})


def found(about: Manifest, given: Given) -> Manifest:
    """The manifest with this machine's paths, as far as it has the very same images and weights."""
    weights, lineage = _weights(about, given), list[Manifest]()
    for one in [*about.ancestors, about]:
        awaiting = one.model_copy(update={"config": _awaiting(one.config), "ancestors": list(lineage)})
        images = _images(awaiting, given if one is about else Given())
        lineage.append(one.model_copy(update={"config": awaiting.config | images | weights}))
    return lineage[-1].model_copy(update={"ancestors": lineage[:-1]})


def missing(config: RunConfig) -> list[str]:
    """The options that would tell an imported run of the files that it has not found."""
    upload = uploads.location(config.dataset)
    lacks_weights = config.weights not in (None, RANDOM) and not Path(config.weights or "").is_file()
    return ["--dataset PATH"] * bool(upload and not upload.exists()) + ["--weights FILE"] * lacks_weights


def _awaiting(config: dict[str, Any]) -> dict[str, Any]:
    """An upload's name holds its owner. That of a dataset which is not here becomes an upload's."""
    renamed = [] if config["dataset"] in catalog.SOURCES else ["dataset"]
    renamed += ["labels"] if uploads.location(config.get("labels") or "") else []
    return config | {key: uploads.awaited(config[key]) for key in renamed}


def _images(about: Manifest, given: Given) -> dict[str, str | None]:
    name, table = about.config["dataset"], about.config.get("labels")
    if name in catalog.SOURCES and not given.dataset:
        if catalog.is_ready(name) and not _fits(about, name, table):
            raise UserError(f"The run was trained on other images than this machine's {catalog.title(name)}.")
        return {}
    known = [(one.dataset, one.labels) for one in _known() if one.fingerprint == about.fingerprint]
    if given.dataset:
        dataset = catalog.canonical(given.dataset)
        tables = [catalog.canonical_labels(dataset, given.labels)] if given.labels else [table]
        if table and not given.labels:
            tables += [str(Path(dataset).with_name(Path(table).name)), *(labels for _, labels in known)]
        places = [(dataset, labels) for labels in tables]
    else:
        namesakes = (upload for upload in uploads.stored(uploads.LOCAL) if Path(upload).stem == Path(name).stem)
        places = [(name, table), *known, *((upload, table) for upload in namesakes)]
    for dataset, labels in dict.fromkeys(places):
        if _fits(about, dataset, labels):
            return {"dataset": dataset, "labels": labels}
    if given.dataset:
        remedy = f" If its table {Path(table).name} lies elsewhere, give --labels FILE." if table else ""
        raise UserError(f"The run was trained on other images or labels than those in {given.dataset}.{remedy}")
    return {}


def _fits(about: Manifest, dataset: str, labels: str | None) -> bool:
    config = RunConfig.stored(about.config | {"dataset": dataset, "labels": labels})
    with suppress(UserError, OSError):
        return experiment_for(about, config).fingerprint == about.fingerprint
    return False


def _weights(about: Manifest, given: Given) -> dict[str, str]:
    if not about.weights or about.config.get("weights") == RANDOM:
        return {}
    wanted, backbone = about.weights.get("sha256"), about.config["backbone"]
    if given.weights:
        path = str(expanded(given.weights).absolute())
        if Weights(backbone, path).checksum() != wanted:
            raise UserError(f"The run began with other weights than those in {given.weights}.")
        return {"weights": path}
    for one in _known() if about.config.get("weights") else ():
        with suppress(UserError, OSError):
            if one.weights and one.sha256 == wanted == Weights(backbone, one.weights).checksum():
                return {"weights": one.weights}
    return {}


def _known() -> Iterator[Location]:
    for run in store.list_runs():
        yield _location(run.manifest.model_copy(update={"config": run.config.model_dump()}))
        yield from map(_location, run.manifest.ancestors)
    for path in _folder().glob("*.json"):
        with suppress(OSError, ValueError):
            yield Location.model_validate(json.loads(path.read_bytes()))


def _location(about: Manifest) -> Location:
    paths: dict[str, Any] = {key: about.config.get(key) for key in ("dataset", "labels", "weights")}
    return Location(fingerprint=about.fingerprint, sha256=(about.weights or {}).get("sha256"), **paths)


def _folder() -> Path:
    return home() / "locations"

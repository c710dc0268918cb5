"""Finding a dataset by its name or its path."""

import os
import threading
from collections.abc import Callable, Hashable
from functools import partial
from pathlib import Path
from typing import TypeVar

from cachetools import LRUCache, cached

from ccl.data import bundled, own, public, uploads
from ccl.data.dataset import Dataset
from ccl.data.kept_reads import read_once
from ccl.data.own import GUESSED, Reading
from ccl.data.own.files import SUFFIXES
from ccl.data.own.limits import DEFAULT_LIMITS, VISITOR_UPLOAD_MB, ReadLimits
from ccl.data.scenario import Kind
from ccl.data.source import Source
from ccl.data.storage import OnDisk
from ccl.errors import UserError, unknown
from ccl.paths import expanded, home

SOURCES = {source.name: source for source in (*bundled.SOURCES, *public.SOURCES)}
CACHE_BYTES = 600_000_000
ON_DISK_BYTES = 50_000_000  # what a mapped array counts as, so that only a few files stay open

Loaded = TypeVar("Loaded", bound=Dataset | own.Import)


def _bytes(loaded: Dataset | own.Import) -> int:
    """At most the whole cache, so that the latest dataset always stays."""
    data = loaded.dataset if isinstance(loaded, own.Import) else loaded
    arrays = [split.images for split in (data.train, data.test, data.validation) if split]
    return min(sum(ON_DISK_BYTES if isinstance(images, OnDisk) else images.nbytes for images in arrays), CACHE_BYTES)


_loaded: LRUCache[Hashable, Dataset | own.Import] = LRUCache(CACHE_BYTES, _bytes)


@cached(_loaded, key=lambda key, load: key, condition=threading.Condition())
def _once(key: Hashable, load: Callable[[], Loaded]) -> Loaded:
    """Callers that want the same dataset wait for one load. Others do not wait."""
    return load()


def canonical(name: str) -> str:
    """A known name as it is, or an existing path made absolute."""
    if name in SOURCES:
        return name
    if upload := uploads.location(name):
        if not upload.exists():
            raise UserError(f"The dataset {upload.name} is not on this machine. Upload it on the Data page.")
        return name
    path = expanded(name)
    if name and path.exists():
        return str(_absolute(path))
    if path.name != name or path.suffix:
        raise UserError(f"There is no file or folder at '{name}'. Check the path.")
    raise UserError(f"{unknown('dataset', name, SOURCES)} Or give the path of a folder, an archive or an .npz.")


def _absolute(path: Path) -> Path:
    """Follows links, unless that loses the suffix: the Hugging Face cache links each name to a bare hash."""
    target, suffix = path.resolve(), path.suffix.lower()
    is_lost = suffix in (*SUFFIXES, *uploads.TABLE_SUFFIXES) and suffix != target.suffix.lower() and path.is_file()
    return path.parent.resolve() / path.name if is_lost else target


def canonical_labels(name: str, labels: str) -> str:
    """A label table's name: its path inside the dataset, an absolute path, or the name of an upload."""
    # Only uploads can be used on a hosted app, so for them this machine's files are not even looked at.
    if uploads.location(name) or uploads.location(labels):
        return labels
    root, path = Path(name), expanded(labels)
    if not path.is_absolute() and (root / path).is_file():
        return path.as_posix()
    if not path.is_file():
        return labels
    path = _absolute(path)
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else str(path)


def is_ready(name: str) -> bool:
    return name not in public.DOWNLOADS or public.DOWNLOADS[name].is_ready()


def title(name: str) -> str:
    return SOURCES[name].title if name in SOURCES else Path(name).name


def describe(name: str, reading: Reading = GUESSED) -> Source:
    if name in SOURCES:
        return SOURCES[name]
    found = imported(name, reading)
    data, description = found.dataset, f"Your own images: {found.sentence}"
    return Source(
        name, title(name), description, "", lambda: data, len(data.classes), len(data.domains), like=_like(data)
    )


def _like(data: Dataset) -> str | None:
    """The named dataset whose defaults suit these images better than those for photos do."""
    height, width, channels = data.train.images.shape[1:]
    if (height, width) == (28, 28):
        return "fashion-domains" if data.domains else "fashion" if channels == 1 else "fashion-colour"
    return "cifar100" if len(data.classes) >= 100 else None


def load(name: str, reading: Reading = GUESSED, tint_strength: float | None = None) -> Dataset:
    if name not in SOURCES:
        return imported(name, reading).dataset

    def read() -> Dataset:
        return SOURCES[name].load() if tint_strength is None else bundled.fashion_colour(tint_strength)

    return _once((name, tint_strength, home() if name in public.DOWNLOADS else None), read)


def location(name: str) -> Path:
    """Where the user's own dataset lies."""
    return uploads.location(canonical(name)) or Path(canonical(name))


def imported(name: str, reading: Reading = GUESSED, progress: Callable[[int, int], None] | None = None) -> own.Import:
    key = path, _, state = _key(name, reading)
    read = partial(own.read, path, reading, progress, _outside_table(name, reading.labels), _limits(name))
    return _once(key, read if uploads.location(name) else partial(read_once, (path, reading), state, read))


def _limits(name: str) -> ReadLimits:
    """A visitor's upload has the server's limits in every process that reads it, so all get the same images."""
    if uploads.owner(name) in (None, uploads.LOCAL):
        return DEFAULT_LIMITS
    return ReadLimits.for_uploads_of(int(float(os.environ.get("CCL_UPLOAD_MB") or VISITOR_UPLOAD_MB) * 2**20))


def is_read(name: str, reading: Reading) -> bool:
    """Whether `imported` would answer at once."""
    return _key(name, reading) in _loaded


def _key(name: str, reading: Reading) -> tuple[Path, Reading, Hashable]:
    path, table = location(name), _outside_table(name, reading.labels)
    return path, reading, (own.signature(path), table and own.signature(table))


def _outside_table(name: str, labels: str | None) -> Path | None:
    """The label table, unless it lies inside the dataset. An upload may only have another upload of its owner's."""
    if labels and (upload := uploads.location(labels)):
        if uploads.owner(name) not in (None, uploads.owner(labels)) or not upload.is_file():
            raise own.Unclear(f"The label table {upload.name} is not here. Upload it on the Data page.")
        return upload
    if labels and not uploads.location(name) and Path(labels).is_absolute() and Path(labels).is_file():
        return Path(labels)
    return None


def scenarios(source: Source) -> tuple[Kind, ...]:
    """The scenarios that a dataset can serve, its natural one first."""
    if source.shift:
        return ("domain",)
    general: tuple[Kind, ...] = ("gcil-uniform", "gcil-longtail", "blurry")
    if source.domains:
        return ("domain", "class", "task", *general)
    return ("class", "task", "domain", *general) if source.classes > 2 else ("class", "task", *general)


def max_tasks(source: Source, scenario: Kind) -> int:
    if source.shift or scenario.startswith("gcil"):
        return 50
    if scenario == "domain" and source.domains:
        return source.domains
    # With one class to a task, knowing the task would give the answer away.
    return source.classes if scenario in ("class", "blurry") else source.classes // 2

"""Finding a dataset by its name or its path."""

import threading
from collections.abc import Hashable
from functools import lru_cache
from pathlib import Path

from ccl.data import bundled, own, public
from ccl.data.dataset import Dataset
from ccl.data.scenario import Kind
from ccl.data.source import Source
from ccl.errors import UserError, unknown
from ccl.paths import home

SOURCES = {source.name: source for source in (*bundled.SOURCES, *public.SOURCES)}
KEPT_IN_MEMORY = 3
_loading = threading.RLock()  # runs that start together wait for one load, and do not each do it


def canonical(name: str) -> str:
    """A known name as it is, or an existing path made absolute."""
    if name in SOURCES:
        return name
    path = Path(name).expanduser()
    if name and path.exists():
        return str(path.resolve())
    if path.name != name or path.suffix:
        raise UserError(f"There is no file or folder at '{name}'. Check the path.")
    raise UserError(f"{unknown('dataset', name, SOURCES)} Or give the path of a folder, .zip or .npz.")


def is_ready(name: str) -> bool:
    return name not in public.DOWNLOADS or public.DOWNLOADS[name].is_ready()


def title(name: str) -> str:
    return SOURCES[name].title if name in SOURCES else Path(name).name


def describe(name: str, image_size: int | None = None) -> Source:
    if name in SOURCES:
        return SOURCES[name]
    dataset = imported(name, image_size).dataset
    return Source(
        name, title(name), "Your own images.", "", lambda: dataset, len(dataset.classes), len(dataset.domains)
    )


def load(name: str, image_size: int | None = None, tint_strength: float | None = None) -> Dataset:
    if name not in SOURCES:
        return imported(name, image_size).dataset
    with _loading:
        return _load_named(name, tint_strength, home())


def imported(path: str, image_size: int | None = None) -> own.Import:
    with _loading:
        return _import(path, image_size, own.signature(Path(canonical(path))))


@lru_cache(KEPT_IN_MEMORY)
def _load_named(name: str, tint_strength: float | None, store: Path) -> Dataset:
    return SOURCES[name].load() if tint_strength is None else bundled.fashion_colour(tint_strength)


@lru_cache(KEPT_IN_MEMORY)
def _import(path: str, image_size: int | None, signature: Hashable) -> own.Import:
    return own.read(Path(path), image_size)


def scenarios(source: Source) -> tuple[Kind, ...]:
    """The scenarios that a dataset can serve, its natural one first."""
    if source.shift:
        return ("domain",)
    general: tuple[Kind, ...] = ("gcil-uniform", "gcil-longtail")
    if source.domains:
        return ("domain", "class", "task", *general)
    return ("class", "task", "domain", *general) if source.classes > 2 else ("class", "task", *general)


def max_tasks(source: Source, scenario: Kind) -> int:
    if source.shift or scenario.startswith("gcil"):
        return 50
    if scenario == "domain" and source.domains:
        return source.domains
    # With one class to a task, knowing the task would give the answer away.
    return source.classes if scenario == "class" else source.classes // 2

"""Datasets that were uploaded through the app. Each has a name, `upload:…`, that gives no path away."""

import hashlib
import re
import shutil
from pathlib import Path, PureWindowsPath

from ccl.paths import atomic_write, home

NAME = re.compile(r"upload:(\w+-([0-9a-f]{12})/[^/\\.][^/\\]*)")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl")
LOCAL = "local"  # the owner of everything on a user's own machine


def _folder() -> Path:
    return home() / "uploads"


def location(name: str) -> Path | None:
    """Where an upload is kept. None if `name` is not the name of one."""
    match = NAME.fullmatch(name)
    return _folder() / match[1] if match else None


def owner(name: str) -> str | None:
    match = NAME.fullmatch(name)
    return match[1].partition("-")[0] if match else None


def is_table(name: str) -> bool:
    """A label table is stored like a dataset, but is none."""
    return name.lower().endswith(TABLE_SUFFIXES)


def stored(owner: str) -> list[str]:
    """Newest first."""
    paths = sorted(_folder().glob(f"{owner}-*/[!.]*"), key=lambda path: path.stat().st_mtime, reverse=True)
    return [f"upload:{path.parent.name}/{path.name}" for path in paths]


def folders(owner: str) -> list[Path]:
    """Each holds a file, and the values that were tuned on it."""
    return list(_folder().glob(f"{owner}-*"))


def keep(owner: str, file_name: str, content: bytes | memoryview) -> str:
    """Store a dataset or a label table. The same file always gets the same name, so its runs stay valid."""
    path = _folder() / f"{owner}-{hashlib.sha256(content).hexdigest()[:12]}" / _safe(file_name)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            file.write(content)
    return f"upload:{path.parent.name}/{path.name}"


def awaited(foreign_name: str) -> str:
    """The name here for another machine's dataset, whose path must not make this one read where it points.

    If it was an upload there, uploading the same file here supplies it.
    """
    match = NAME.fullmatch(foreign_name)
    return f"upload:{LOCAL}-{match[2] if match else '0' * 12}/{_safe(foreign_name)}"


def _safe(file_name: str) -> str:
    return re.sub(r'[<>:"|?*\x00-\x1f]', "_", PureWindowsPath(file_name).name)[-60:].lstrip(". ") or "upload"


def remove(name: str) -> None:
    if path := location(name):
        path.unlink(missing_ok=True)
        if not any(path.parent.glob("[!.]*")):
            shutil.rmtree(path.parent, ignore_errors=True)

"""Datasets that were uploaded through the app."""

import hashlib
import re
import shutil
from pathlib import Path, PureWindowsPath

from ccl.paths import atomic_write, home


def stored() -> list[Path]:
    """Newest first."""
    return sorted((home().resolve() / "uploads").glob("*/[!.]*"), key=lambda path: path.stat().st_mtime, reverse=True)


def keep(name: str, content: bytes | memoryview) -> Path:
    """Store a .zip or .npz. The same file always gets the same path, so its runs stay valid."""
    safe_name = re.sub(r'[<>:"|?*\x00-\x1f]', "_", PureWindowsPath(name).name)[-60:].lstrip(". ")
    path = home().resolve() / "uploads" / hashlib.sha256(content).hexdigest()[:12] / (safe_name or "upload")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            file.write(content)
    return path


def remove(path: Path) -> None:
    shutil.rmtree(path.parent)

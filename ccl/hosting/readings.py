"""The settings by which a user has corrected the reading of their images. Each dataset has a small file."""

import hashlib
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from ccl.errors import UserError
from ccl.paths import home, remove_folder, write_whole


class SavedReading(BaseModel):
    format: Literal[1] = 1
    dataset: str
    settings: dict[str, str]  # as they were typed


def load(owner: str, dataset: str) -> dict[str, str]:
    path = _file(owner, dataset)
    try:
        return SavedReading.model_validate_json(path.read_bytes()).settings
    except FileNotFoundError:
        return {}
    except ValidationError:
        raise UserError(f"The saved reading {path} is damaged or from a later version. Delete the file.") from None


def save(owner: str, dataset: str, settings: dict[str, str]) -> None:
    path = _file(owner, dataset)
    if settings:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, SavedReading(dataset=dataset, settings=settings).model_dump_json().encode())
    else:
        path.unlink(missing_ok=True)


def forget_all(owner: str) -> None:
    if (folder := home() / "readings" / owner).exists():
        remove_folder(folder)


def _file(owner: str, dataset: str) -> Path:
    return home() / "readings" / owner / f"{hashlib.sha256(ascii(dataset).encode()).hexdigest()[:16]}.json"

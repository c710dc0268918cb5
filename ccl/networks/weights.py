"""A pretrained backbone's first weights: from the hub, from the user's file, or drawn at random as a control."""

import hashlib
import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from ccl.errors import UserError
from ccl.networks import catalog

RANDOM = "random"
HUB_FILE = "model.safetensors"


@dataclass(frozen=True)
class Weights:
    backbone: str
    given: str | None = None  # a file's path or RANDOM, in place of the hub's

    @property
    def megabytes(self) -> float:
        return catalog.pretrained(self.backbone).parameters * 4 / 1e6

    def is_ready(self) -> bool:
        return self.given is not None or self._downloaded() is not None

    def file(self) -> Path | None:
        """None for random weights. This never reaches the network."""
        if self.given == RANDOM:
            return None
        if self.given is not None:
            if not Path(self.given).is_file():
                raise UserError(f"There is no file of weights at '{self.given}'. Check the path.")
            return Path(self.given)
        if path := self._downloaded():
            return path
        raise UserError(
            f"The weights of {self.backbone} are not on this machine. `ccl backbones fetch {self.backbone}` "
            f"downloads them (about {self.megabytes:,.0f} MB)."
        )

    def checksum(self) -> str:
        path = self.file()
        return RANDOM if path is None else _sha256(path, path.stat().st_mtime_ns, path.stat().st_size)

    def record(self) -> dict[str, str]:
        """What a run keeps, to say which weights it began with."""
        source = Path(self.given).name if self.given else self._repository()
        return {"model": catalog.pretrained(self.backbone).model, "source": source, "sha256": self.checksum()}

    def fetch(self, progress: Callable[[int, int], None] | None = None) -> None:
        """Download the hub's weights, unless they are here. Without `progress`, a bar goes to standard error."""
        if self.is_ready():
            return
        from huggingface_hub import hf_hub_download

        repository = self._repository()
        try:
            hf_hub_download(repository, HUB_FILE, tqdm_class=_reporting_to(progress) if progress else None)
        except Exception as error:  # the hub has several transports, whose errors share no base
            if progress:
                progress(0, 1)  # raises again if it was the user who stopped it
            raise UserError(
                f"The weights of {self.backbone} could not be downloaded ({type(error).__name__}). Check the "
                f"network and the free disk space, and try again. {self.instructions()}"
            ) from error

    def instructions(self) -> str:
        return (
            f"Without a network, get https://huggingface.co/{self._repository()}/resolve/main/{HUB_FILE} on "
            "another machine, and give its path as the setting 'weights': --set weights=FILE."
        )

    def _repository(self) -> str:
        if repository := catalog.pretrained(self.backbone).repository:
            return repository
        raise UserError(f"timm has no weights for {self.backbone} on the hub. Give your own: --set weights=FILE.")

    def _downloaded(self) -> Path | None:
        repository = self._repository()
        from huggingface_hub import try_to_load_from_cache

        found = try_to_load_from_cache(repository, HUB_FILE)
        return Path(found) if isinstance(found, str) else None


def read_state(file: Path) -> dict[str, Any]:
    """A state_dict, saved alone or inside a training checkpoint."""
    from timm.models import clean_state_dict, load_state_dict

    try:
        state: dict[str, Any] = load_state_dict(str(file), weights_only=True)
        # timm looks under `state_dict` and `model`, but not where PyTorch's tutorial puts it.
        return dict(clean_state_dict(state.get("model_state_dict", state)))
    except Exception as error:  # foreign bytes can fail in any layer
        raise UserError(f"{file.name} cannot be read as weights. Save a state_dict, best as .safetensors.") from error


@lru_cache(maxsize=16)
def _sha256(path: Path, modified: int, size: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _reporting_to(progress: Callable[[int, int], None]) -> Any:
    """The hub reports progress only to a kind of tqdm bar, and may keep two: bytes received, and bytes written."""
    from tqdm import tqdm

    bars: list[Any] = []

    class Silent(tqdm):  # type: ignore[misc]
        def __init__(self, total: int | None = None, initial: int = 0, **looks: Any) -> None:
            super().__init__(total=total, initial=initial, file=io.StringIO(), disable=False)
            bars.append(self)

        def update(self, n: int = 1) -> None:
            super().update(n)
            furthest = max(bar.n for bar in bars)
            size = bars[0].total or furthest  # the second bar's total is a guess that grows
            progress(min(furthest, size), size)

    return Silent

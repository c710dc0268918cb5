"""A run's saved states: one after each task, and the latest within a task.

PyTorch takes seconds to import, so only saving and loading do that.
"""

import io
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ccl import migration
from ccl.errors import Damaged
from ccl.paths import patiently, write_whole


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.running = folder / "checkpoint.pt"

    def after(self, task: int) -> Path:
        return self.folder / f"task-{task + 1:03}.pt"

    def newest_first(self) -> list[Path]:
        return [*self.folder.glob(self.running.name), *sorted(self.folder.glob("task-*.pt"), reverse=True)]

    def save(
        self,
        state: dict[str, Any],
        finished_task: int | None = None,
        check_disk: Callable[[Path, int], None] | None = None,
    ) -> None:
        import torch

        content = io.BytesIO()
        torch.save(state, content)  # given the file, torch would hide a full disk behind an error of its own
        if check_disk:
            check_disk(self.folder, content.tell())
        if finished_task is not None:
            write_whole(self.after(finished_task), content.getbuffer())
        # If another program will not let go of the running state, an older one stays. That only costs time.
        with suppress(PermissionError):
            if finished_task is None:
                write_whole(self.running, content.getbuffer())
            else:
                patiently(lambda: self.running.unlink(missing_ok=True))


def is_whole(path: Path) -> bool:
    return _checks_out(io.BytesIO(patiently(path.read_bytes)))


def load(path: Path) -> dict[str, Any]:
    import torch

    content = io.BytesIO(patiently(path.read_bytes))  # at once, since on Windows an open file holds up its writer
    with suppress(Exception):  # damaged bytes can fail in any layer
        if _checks_out(content):  # torch.load does not check the sums
            content.seek(0)
            return migration.state(torch.load(content, map_location="cpu", weights_only=True))
    run = path.parent.name
    raise Damaged(f"The saved state {path.name} of run {run} is damaged. `ccl resume {run}` repairs it.")


def _checks_out(content: io.BytesIO) -> bool:
    with suppress(Exception):
        return zipfile.ZipFile(content).testzip() is None
    return False

"""CCL Lab's engine. The names in `__all__` are its public API; everything else may change."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ccl.version import __version__

if TYPE_CHECKING:
    from ccl.errors import UserError
    from ccl.jobs.api import resume, train
    from ccl.settings.config import RunConfig
    from ccl.store import list_runs, open_run
    from ccl.store.run import Run
    from ccl.vision.shape import sobel

__all__ = ["Run", "RunConfig", "UserError", "__version__", "list_runs", "open_run", "resume", "sobel", "train"]

# Imported on first use, so that `ccl --help` does not wait for torch.
_MODULES = {
    "Run": "store.run",
    "RunConfig": "settings.config",
    "UserError": "errors",
    "list_runs": "store",
    "open_run": "store",
    "resume": "jobs.api",
    "sobel": "vision.shape",
    "train": "jobs.api",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'ccl' has no attribute '{name}'")
    return getattr(import_module(f"ccl.{_MODULES[name]}"), name)

"""CCL Lab's engine. The names in `__all__` are its public API; everything else may change."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ccl.version import __version__

if TYPE_CHECKING:
    from ccl.api import learn, resume, train
    from ccl.data.in_memory import dataset
    from ccl.errors import UserError
    from ccl.methods.base import Learner, Method, ReplayLearner
    from ccl.methods.params import Params, ReplayParams, param, weight
    from ccl.methods.parts.batch import Batch
    from ccl.methods.plugins import register, shape_filter
    from ccl.methods.setup import Phase
    from ccl.settings.config import RunConfig
    from ccl.store import list_runs, open_run
    from ccl.store.run import Run
    from ccl.vision.shape import sobel

__all__ = [
    "Batch",
    "Learner",
    "Method",
    "Params",
    "Phase",
    "ReplayLearner",
    "ReplayParams",
    "Run",
    "RunConfig",
    "UserError",
    "__version__",
    "dataset",
    "learn",
    "list_runs",
    "open_run",
    "param",
    "register",
    "resume",
    "shape_filter",
    "sobel",
    "train",
    "weight",
]

# Imported on first use, so that `ccl --help` does not wait for torch.
_MODULES = {
    "api": ("learn", "resume", "train"),
    "data.in_memory": ("dataset",),
    "errors": ("UserError",),
    "methods.base": ("Learner", "Method", "ReplayLearner"),
    "methods.params": ("Params", "ReplayParams", "param", "weight"),
    "methods.parts.batch": ("Batch",),
    "methods.plugins": ("register", "shape_filter"),
    "methods.setup": ("Phase",),
    "settings.config": ("RunConfig",),
    "store": ("list_runs", "open_run"),
    "store.run": ("Run",),
    "vision.shape": ("sobel",),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"ccl.{module}"), name)
    raise AttributeError(f"module 'ccl' has no attribute '{name}'")

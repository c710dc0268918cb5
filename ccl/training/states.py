"""All that a method has learned, as tensors and plain values."""

from collections import OrderedDict
from dataclasses import asdict
from typing import Any

from ccl.methods import METHODS
from ccl.methods.base import Method
from ccl.training import objects

State = dict[str, Any]


def of(method: Method) -> State:
    """A built-in method keeps all in its `state_dict`. A user's method need not, so its attributes are added."""
    state: State = {"method": method.state_dict(), "clock": asdict(method.clock)}
    if not METHODS.is_built_in(type(method)):
        state["objects"], state["loose"] = objects.describe(method)
        return state
    for key in _not_begun(method):
        del state["method"][key]
    return state


def put(state: State, method: Method) -> None:
    """Bring a freshly built method to the state."""
    if "objects" in state:
        objects.rebuild(method, state["objects"], state["method"] | state["loose"])
    vars(method.clock).update(state["clock"])
    loaded = OrderedDict(_not_begun(method) | state["method"])
    # Without the layers' versions, a batch norm takes the state for an old one and adds num_batches_tracked to it.
    vars(loaded).update(vars(method.state_dict()))
    method.load_state_dict(loaded)


def _not_begun(method: Method) -> dict[str, Any]:
    waiting = set(method.not_begun())
    parts = [(name, part) for name, part in method.named_modules() if part in waiting]
    return {key: value for name, part in parts for key, value in part.state_dict(prefix=f"{name}.").items()}

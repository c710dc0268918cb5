"""All that a method has learned, as tensors and plain values."""

from dataclasses import asdict
from typing import Any

from ccl.methods.base import Method
from ccl.training import objects

State = dict[str, Any]


def of(method: Method) -> State:
    state: State = {"method": method.state_dict(), "clock": asdict(method.clock)}
    if not method.capturable:  # it has not promised that its `state_dict` is all, nor that its shapes stay
        state["objects"], state["loose"] = objects.describe(method)
    return state


def put(state: State, method: Method) -> None:
    """Bring a freshly built method to the state."""
    if "objects" in state and not method.capturable:
        objects.rebuild(method, state["objects"], state["method"] | state["loose"])
    method.load_state_dict(state["method"])
    vars(method.clock).update(state["clock"])

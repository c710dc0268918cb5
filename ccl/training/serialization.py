"""All that a method has learned, as tensors and plain values.

A user's method is plain PyTorch, whose networks, optimisers and attributes may be replaced as it trains.
Its objects are described in JSON, with their tensors beside that, so nothing is pickled. Loading imports nothing
and runs no constructor. It fills the objects of a freshly built method, and makes those that are missing from
classes that the method's own code can see.

Functions cannot be saved, nor what a class lists in `unsaved`. These are taken from the fresh method, and so
are a pretrained backbone's frozen weights.
"""

import json
import random
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ccl.errors import UserError
from ccl.methods import METHODS
from ccl.methods.base import Method
from ccl.methods.parts.batch import Batch, Examples
from ccl.networks.network import KeepsWeights

State = dict[str, Any]

SEQUENCES: dict[str, Any] = {kind.__name__: kind for kind in (list, tuple, set, deque, torch.Size)}
MAPPINGS: dict[str, Any] = {kind.__name__: kind for kind in (dict, OrderedDict, Counter, defaultdict)}
FACTORIES: dict[str, Any] = {kind.__name__: kind for kind in (dict, list, set, int, float)}
HOOKS = {name for name in vars(nn.Module()) if "hook" in name}
KEPT = {"kind": "kept"}
ABSENT = object()


def state_of(method: Method) -> State:
    """A built-in method keeps all in its `state_dict`. A user's method need not, so its attributes are added."""
    state: State = {"method": method.state_dict(), "clock": asdict(method.clock)}
    if not METHODS.is_built_in(type(method)):
        writer = _Encoder(method)
        return state | {"objects": json.dumps(writer.write(method)), "loose": writer.loose}
    for key in _not_begun(method):
        del state["method"][key]
    return state


def load_state(method: Method, state: State) -> None:
    """Bring a freshly built method to the state."""
    if "objects" in state:
        _Decoder(method, state["method"] | state["loose"]).read(json.loads(state["objects"]), method)
    vars(method.clock).update(state["clock"])
    loaded = OrderedDict(_not_begun(method) | state["method"])
    # Without the layers' versions, a batch norm takes the state for an old one and adds num_batches_tracked to it.
    vars(loaded).update(vars(method.state_dict()))
    method.load_state_dict(loaded)


def _not_begun(method: Method) -> dict[str, Any]:
    waiting = set(method.not_begun())
    parts = [(name, part) for name, part in method.named_modules() if part in waiting]
    return {key: value for name, part in parts for key, value in part.state_dict(prefix=f"{name}.").items()}


def _name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def _classes(method: Method) -> dict[str, type]:
    """PyTorch's layers and optimisers, those that the method has or imports, and its author's own classes."""
    own = {kind.__module__ for kind in type(method).__mro__ if issubclass(kind, Method)} & sys.modules.keys()
    scopes = [nn, torch.optim, torch.optim.lr_scheduler, *(sys.modules[name] for name in own)]
    visible = [value for scope in scopes for value in list(vars(scope).values()) if isinstance(value, type)]
    stateful = (nn.Module, torch.optim.Optimizer, torch.optim.lr_scheduler.LRScheduler)
    chosen = [kind for kind in visible if issubclass(kind, stateful) or kind.__module__ == type(method).__module__]
    return {_name(kind): kind for kind in (*chosen, *map(type, method.modules()), Batch, Examples)}


def _unsaved(owner: object) -> set[str]:
    return {*HOOKS, *getattr(type(owner), "unsaved", ())}


def _frozen(method: Method) -> list[tuple[str, Tensor]]:
    """The tensors of pretrained backbones that never change. Every copy of a backbone has them under one name."""
    bodies = [module for module in method.modules() if isinstance(module, KeepsWeights)]
    learned = {id(tensor) for body in bodies for tensor in body.state_dict(keep_vars=True).values()}
    return [(name, tensor) for body in bodies for name, tensor in body.named_buffers() if id(tensor) not in learned]


class _Encoder:
    def __init__(self, method: Method) -> None:
        self.device, self.classes = method.setup.device, _classes(method)
        self.keys = {id(tensor): key for key, tensor in method.state_dict(keep_vars=True).items()}
        self.frozen = {id(tensor): name for name, tensor in _frozen(method)}
        self.loose: dict[str, Tensor] = {}
        self.seen: dict[int, tuple[int, object]] = {}  # holds each object, so that its id is not used again

    def write(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if id(value) in self.seen:
            return {"kind": "same", "as": self.seen[id(value)][0]}
        number = len(self.seen)
        self.seen[id(value)] = number, value
        if (described := self.content(value)) is KEPT:
            del self.seen[id(value)]
            return KEPT
        return {"number": number, **described}

    def content(self, value: Any) -> dict[str, Any]:
        kind = type(value)
        if id(value) in self.frozen:
            return {"kind": "frozen", "name": self.frozen[id(value)]}
        if isinstance(value, Tensor):
            return {
                "kind": "parameter" if isinstance(value, nn.Parameter) else "tensor",
                "key": self.keys.get(id(value)) or self.keep(value),
                "learns": value.is_leaf and value.requires_grad,
                "grad": self.write(value.grad) if value.is_leaf else None,
                "on_host": value.device.type != self.device.type,
            }
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
            return {"kind": "array", "key": self.keep(torch.tensor(value.copy())), "scalar": kind is not np.ndarray}
        if kind in SEQUENCES.values():
            items = [self.write(item) for item in value]
            return {"kind": kind.__name__, "items": items, "limit": getattr(value, "maxlen", None)}
        if kind in MAPPINGS.values():
            pairs = [[self.write(key), self.write(item)] for key, item in value.items()]
            factory = getattr(getattr(value, "default_factory", None), "__name__", None)
            return {"kind": kind.__name__, "items": pairs, "factory": factory}
        if kind is torch.Generator:
            return {"kind": "torch generator", "key": self.keep(value.get_state()), "device": str(value.device)}
        if kind is np.random.Generator:
            return {"kind": "numpy generator", "state": self.write(value.bit_generator.state)}
        if kind is np.random.RandomState:
            return {"kind": "numpy state", "state": self.write(value.get_state())}
        if kind is random.Random:
            return {"kind": "python generator", "state": self.write(value.getstate())}
        if _name(kind) in self.classes and hasattr(value, "__dict__") and not isinstance(value, type):
            unsaved = _unsaved(value)
            items = [[k, KEPT if k in unsaved else self.write(v)] for k, v in vars(value).items() if k not in HOOKS]
            return {"kind": "object", "class": _name(kind), "items": items}
        return KEPT

    def keep(self, tensor: Tensor) -> str:
        key = f"#{len(self.loose)}"
        self.loose[key] = tensor.detach()
        return key


class _Decoder:
    def __init__(self, method: Method, tensors: dict[str, Any]) -> None:
        self.device, self.classes, self.tensors = method.setup.device, _classes(method), tensors
        self.models = {type(module): dict(vars(module)) for module in method.modules()}
        self.frozen = dict(_frozen(method))
        self.made: dict[int, Any] = {}
        self.filled: set[int] = set()

    def read(self, saved: Any, fresh: Any) -> Any:
        """The value that `saved` describes. Where it can be, that is `fresh` itself, which others may refer to."""
        if not isinstance(saved, dict):
            return saved
        if saved["kind"] == "kept":
            return fresh
        if saved["kind"] == "same":
            return self.made[saved["as"]]
        return self.note(saved, self.make(saved, ABSENT if id(fresh) in self.filled else fresh))

    def note(self, saved: dict[str, Any], value: Any) -> Any:
        self.made[saved["number"]] = value
        self.filled.add(id(value))
        return value

    def make(self, saved: dict[str, Any], fresh: Any) -> Any:
        match kind := saved["kind"]:
            case "parameter" | "tensor":
                return self.tensor(saved, fresh)
            case "frozen":
                return fresh if isinstance(fresh, Tensor) else self.frozen[saved["name"]].clone()
            case "array":
                array = self.tensors[saved["key"]].numpy().copy()
                return array[()] if saved["scalar"] else array
            case "torch generator":
                return torch.Generator(saved["device"]).set_state(self.tensors[saved["key"]])
            case "numpy generator":
                rng = fresh if isinstance(fresh, np.random.Generator) else np.random.default_rng()
                rng.bit_generator.state = self.read(saved["state"], ABSENT)
                return rng
            case "numpy state":
                (legacy := np.random.RandomState()).set_state(self.read(saved["state"], ABSENT))
                return legacy
            case "python generator":
                (generator := random.Random()).setstate(self.read(saved["state"], ABSENT))
                return generator
            case "object":
                return self.instance(saved, fresh)
        if kind in SEQUENCES:
            before = dict(enumerate(fresh)) if type(fresh) is SEQUENCES[kind] else {}
            items = [item for _, item in self.entries(enumerate(saved["items"]), before, f"a {kind}")]
            return deque(items, saved["limit"]) if kind == "deque" else SEQUENCES[kind](items)
        before = fresh if type(fresh) is MAPPINGS[kind] else {}
        pairs = dict(self.entries(saved["items"], before, "a dict"))
        if kind == "defaultdict":
            return defaultdict(getattr(fresh, "default_factory", FACTORIES.get(saved["factory"])), pairs)
        return MAPPINGS[kind](pairs)

    def entries(self, pairs: Iterable[Any], before: dict[Any, Any], owner: str) -> list[tuple[Any, Any]]:
        entries = []
        for saved_key, saved in pairs:
            key = self.read(saved_key, ABSENT)
            entries.append((key, self.read(saved, before.get(key, ABSENT))))
            if entries[-1][1] is ABSENT:
                raise UserError(
                    f"The method keeps something under {key!r} in {owner} that cannot be saved, such as a function. "
                    "Make it in __init__, or keep tensors, numbers, modules and containers of those."
                )
        return entries

    def tensor(self, saved: dict[str, Any], fresh: Any) -> Tensor:
        data = self.tensors[saved["key"]].to("cpu" if saved["on_host"] else self.device, copy=True)
        kind = nn.Parameter if saved["kind"] == "parameter" else Tensor
        if type(fresh) is kind and (fresh.shape, fresh.dtype) == (data.shape, data.dtype) and fresh.is_contiguous():
            data = fresh.detach().copy_(data)  # its views stay views of it
        if type(fresh) is not kind or not fresh.is_leaf or fresh.device != data.device:
            fresh = nn.Parameter(data, requires_grad=False) if kind is nn.Parameter else data
        fresh.requires_grad_(False).data = data
        fresh.requires_grad_(saved["learns"]).grad = self.read(saved["grad"], ABSENT)
        return fresh

    def instance(self, saved: dict[str, Any], fresh: Any) -> object:
        if saved["class"] not in self.classes:
            raise UserError(f"The method holds a {saved['class']}. Import that class by name in the method's file.")
        kind = self.classes[saved["class"]]
        if type(fresh) is not kind:
            fresh = object.__new__(kind)
            if isinstance(fresh, nn.Module):
                nn.Module.__init__(fresh)
        self.note(saved, fresh)  # what it holds may refer back to it
        attributes = vars(fresh)
        kept = {name for name, value in saved["items"] if value == KEPT}
        # A new object gets its functions from one of the same class, or from the class itself.
        before = {name: value for name, value in self.models.get(kind, {}).items() if name in kept} | attributes
        items = [item for item in saved["items"] if item[0] in before or item[0] not in kept & set(dir(kind))]
        restored = dict(self.entries(items, before, kind.__name__))
        for name in attributes.keys() - restored.keys() - _unsaved(fresh):
            del attributes[name]
        attributes.update(restored)
        return fresh

"""How much a method keeps, found by looking through all its attributes, and the globals that it fills."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL.Image import Image
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _NormBase

from ccl.methods.base import Method
from ccl.methods.fingerprint import changed_variables
from ccl.methods.parts.batch import Batch, Examples, LazyExamples
from ccl.methods.parts.buffers import Buffer
from ccl.methods.parts.optimisers import Optimizer, trainable
from ccl.networks.network import KeepsWeights

Array = Tensor | NDArray[Any]

SEQUENCES = (list, tuple, set, frozenset, deque, np.ndarray)
MODEL = _NormBase | KeepsWeights | Optimizer | torch.optim.Optimizer | torch.optim.lr_scheduler.LRScheduler


def memory_bytes(method: Method) -> int:
    """All that it holds: weights, optimiser, buffer and the rest."""
    return sum(array.nbytes for array in _Inventory(method, data_only=False))


def stored_bytes(method: Method) -> int:
    """What it keeps of the data. Networks, optimisers and other values for each weight are the model, not data."""
    return sum(array.nbytes for array in _Inventory(method, data_only=True))


def stored_images(method: Method) -> int:
    """Every array that has the size of some whole images is taken to hold them."""
    one, sizes = math.prod(method.setup.input_shape), (math.prod(a.shape) for a in _Inventory(method, data_only=True))
    return sum(size // one for size in sizes if size % one == 0)


class _Inventory:
    def __init__(self, method: Method, data_only: bool) -> None:
        self.method, self.data_only = method, data_only
        given = (method, method.params, method.setup, method.clock, method.dice)
        self.seen: dict[int, object] = {id(part): part for part in given}
        networks = [network for network in method.children() if trainable(network)]
        weights = [list(each) for n in networks for each in (n.parameters(), trainable(n), n.state_dict().values())]
        self.weight_shapes = [_shapes(each) for each in weights if len(each) > 1]
        self.weight_counts = {(sum(map(math.prod, shapes)),) for shapes in self.weight_shapes}

    def __iter__(self) -> Iterator[Array]:
        kinds = type(self.method).__mro__
        shared = [value for kind in kinds for name, value in vars(kind).items() if name != "__annotations__"]
        for attribute in (*self.attributes(self.method), *(v for v in shared if isinstance(v, list | dict | deque))):
            yield from self.arrays(attribute, least_numbers=math.prod(self.method.setup.input_shape))
        if not type(self.method).__module__.startswith("ccl.methods."):
            # A global outlives the run, so a log of losses in it would grow with every run.
            yield from (array for array in self.arrays(changed_variables(type(self.method)), math.inf) if array.ndim)

    def arrays(self, holder: Any, least_numbers: float) -> Iterator[Array]:
        """Plain numbers count from `least_numbers` on: fewer are settings and counters."""
        numbers, waiting = 0, [holder]
        while waiting:
            if isinstance(value := waiting.pop(), int | float | np.number):
                numbers += 1
            elif id(value) not in self.seen and not (self.data_only and self.is_model(value)):
                self.seen[id(value)] = value  # held, so that its id is not used again
                if isinstance(value, Tensor) and value.layout != torch.strided:
                    sparse = value.to_sparse_coo().coalesce()
                    yield from (sparse.indices(), sparse.values())
                elif isinstance(value, Tensor | np.ndarray) and value.dtype != object:
                    yield value
                else:
                    waiting += self.contents(value)
        if numbers >= least_numbers:
            yield _blank(numbers, np.float64)

    def is_model(self, value: Any) -> bool:
        if isinstance(value, Tensor) and tuple(value.shape) in self.weight_counts:
            return True
        if isinstance(value, nn.Parameter):  # images may be learned, or kept as parameters
            return sorted(value.shape[-3:]) != sorted(self.method.setup.input_shape)
        if isinstance(value, list | tuple | dict):
            return _shapes(value.values() if isinstance(value, dict) else value) in self.weight_shapes
        return isinstance(value, MODEL)

    def contents(self, value: Any) -> Iterable[Any]:
        if isinstance(value, LazyExamples):
            row = self.contents(value[:1]) if self.data_only else ()
            return [_blank(len(value) * column.nbytes, np.uint8) for column in row if column is not None]
        if self.data_only and isinstance(value, Buffer | Batch):
            return [value.contents if isinstance(value, Buffer) else value.examples]
        if self.data_only and isinstance(value, Examples):  # shape views can be recomputed, and thumbnails are for show
            return value.images if value.features is None else value.features, value.shape_features, value.logits
        if isinstance(value, bytes | bytearray | Image):
            return [np.asarray(value if isinstance(value, Image) else memoryview(value))]
        if isinstance(value, Mapping):
            return [*value.keys(), *value.values()]
        return list(value) if isinstance(value, SEQUENCES) else self.attributes(value)

    def attributes(self, owner: Any) -> list[Any]:
        if isinstance(owner, type | type(math)):
            return []
        kinds, found = type(owner).__mro__, dict(getattr(owner, "__dict__", {}))
        for name in (name for kind in kinds for name in vars(kind).get("__slots__", ())):
            with suppress(AttributeError):
                found[name] = getattr(owner, name)
        for group in ("_parameters", "_buffers", "_modules") if isinstance(owner, nn.Module) else ():
            found |= found.pop(group)
        declared = {name for kind in kinds if self.data_only for name in vars(kind).get("not_data", ())}
        is_layer = isinstance(owner, nn.Module) and owner is not self.method  # its numbers are its sizes
        kept = [value for name, value in found.items() if name not in declared]
        return [value for value in kept if not (is_layer and _is_size(value))]


def _is_size(value: Any) -> bool:
    return all(isinstance(item, int | float) for item in (value if isinstance(value, tuple) else [value]))


def _shapes(values: Iterable[Any]) -> list[tuple[int, ...]]:
    return [tuple(value.shape) if isinstance(value, Tensor | np.ndarray) else () for value in values]


def _blank(size: int, dtype: type) -> NDArray[Any]:
    """Stands for so many values, and takes no memory."""
    return np.broadcast_to(np.zeros((), dtype), size)

"""A classifier as a chain of stages, and how it gets its first weights."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from ccl.networks import taps

AnyModule = TypeVar("AnyModule", bound=nn.Module)


@dataclass(frozen=True)
class Architecture:
    """Stages end before their ReLU, so that a method can add to a stage's output or gate it."""

    stages: tuple[Callable[[], nn.Module], ...]
    widths: tuple[int, ...]  # channels or units after each stage
    pool: Callable[[Tensor], Tensor]
    features: int
    convolutional: bool = True
    rectified: bool = True  # whether a ReLU follows each stage
    entry: Callable[[Tensor], Tensor] = lambda inputs: inputs  # what comes before the stages and never learns


class KeepsWeights(nn.Module):
    """A module that brings its own first weights."""


class Network(nn.Module):
    def __init__(self, architecture: Architecture, outputs: int, bf16: bool = False) -> None:
        super().__init__()
        self.stages = nn.ModuleList(make() for make in architecture.stages)
        self.head = nn.Linear(architecture.features, outputs)
        self.entry, self.pool = architecture.entry, architecture.pool
        self.rectified, self.bf16 = architecture.rectified, bf16

    def precision(self, inputs: Tensor) -> AbstractContextManager[object]:
        return torch.autocast(inputs.device.type, torch.bfloat16, cache_enabled=False) if self.bf16 else nullcontext()

    def features(self, inputs: Tensor, gates: Sequence[Tensor] = ()) -> Tensor:
        """`gates`, if given, multiply each stage's units or channels."""
        with self.precision(inputs):
            inputs = self.entry(inputs)
            for depth, stage in enumerate(self.stages):
                inputs = stage(inputs)
                if self.rectified:
                    inputs = taps.note(f"stage {depth + 1}", inputs.relu_())
                if gates:
                    inputs = (inputs.movedim(1, -1) * gates[depth]).movedim(-1, 1)
        return taps.note(taps.FEATURES, self.pool(inputs).float())

    def forward(self, inputs: Tensor) -> Tensor:
        return self.head(self.features(inputs))


def initialised(make: Callable[[], AnyModule], rng: np.random.Generator, device: torch.device) -> AnyModule:
    """Build a module with PyTorch's default weight distribution, drawn from `rng` alone."""
    module = make()
    kept = {layer for part in module.modules() if isinstance(part, KeepsWeights) for layer in part.modules()}
    for layer in module.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear) and layer not in kept:
            bound = layer.weight[0].numel() ** -0.5
            for tensor in layer.parameters():
                tensor.data = torch.from_numpy(rng.uniform(-bound, bound, tensor.shape).astype(np.float32))
    return module.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

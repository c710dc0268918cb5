"""The quadratic penalty that the weight regularisers share."""

import torch
from torch import Tensor, nn

from ccl.mechanisms import Importance
from ccl.methods.params import Params
from ccl.methods.parts import reports
from ccl.methods.parts.optimisers import flat, trainable


class Anchor(nn.Module):
    """strength · Σ importance · (θ − position)².

    Plain SGD overshoots the anchor once 2 · lr · strength · importance exceeds 1, and soon diverges. Each
    weight's pull is therefore capped where a single step takes it all the way back. Adam scales its own steps,
    and needs no cap.
    """

    position: Tensor
    importance: Tensor

    def __init__(self, network: nn.Module, strength: float, params: Params) -> None:
        super().__init__()
        self.strength, self.cap = strength, 1 / (2 * params.lr) if params.optimiser == "sgd" else None
        self.register_buffer("position", flat(trainable(network)).detach())
        self.register_buffer("importance", torch.zeros_like(self.position))

    def forward(self, network: nn.Module) -> Tensor:
        stiffness = (self.strength * self.importance).clamp_(0, self.cap)
        return (stiffness * (flat(trainable(network)) - self.position).square()).sum()

    def report(self, network: nn.Module) -> Importance | None:
        moves = flat(trainable(network)) - self.position
        return reports.importance(self.importance, moves) if self.importance.any() else None

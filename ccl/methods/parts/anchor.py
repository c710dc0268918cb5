"""The quadratic penalty that the weight regularisers share."""

import torch
from torch import Tensor, nn

from ccl.methods.parts.optimisers import flat, learning


class Anchor(nn.Module):
    """strength · Σ importance · (θ − position)².

    Plain SGD overshoots the anchor once 2 · lr · strength · importance exceeds 1, and soon diverges. Each
    weight's pull is therefore capped where a single step takes it all the way back.
    """

    position: Tensor
    importance: Tensor

    def __init__(self, network: nn.Module, strength: float, lr: float) -> None:
        super().__init__()
        self.strength, self.cap = strength, 1 / (2 * lr)
        self.register_buffer("position", flat(learning(network)).detach())
        self.register_buffer("importance", torch.zeros_like(self.position))

    def forward(self, network: nn.Module) -> Tensor:
        stiffness = (self.strength * self.importance).clamp_(0, self.cap)
        return (stiffness * (flat(learning(network)) - self.position).square()).sum()

"""Optimisers whose state lies in the method's `state_dict`, and whose step can be captured."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn


def flat(tensors: Iterable[Tensor]) -> Tensor:
    return torch.cat([tensor.reshape(-1) for tensor in tensors])


class Descent(nn.Module):
    """Stochastic gradient descent, with one fused update for all weights."""

    def __init__(self, weights: Iterable[Tensor], lr: float, momentum: float = 0, weight_decay: float = 0) -> None:
        super().__init__()
        self.weights = list(weights)
        self.lr, self.momentum, self.weight_decay = lr, momentum, weight_decay
        for index, weight in enumerate(self.weights if momentum else ()):
            self.register_buffer(f"velocity{index}", torch.zeros_like(weight))

    def gradients(self, loss: Tensor) -> Sequence[Tensor]:
        return torch.autograd.grad(loss, self.weights)

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor], scale: Tensor | None = None) -> None:
        """Move against `gradients`; `scale` multiplies the learning rate."""
        update = list(gradients)
        if self.weight_decay:
            update = list(torch._foreach_add(update, self.weights, alpha=self.weight_decay))
        if self.momentum:
            velocities = list(self.buffers())
            torch._foreach_mul_(velocities, self.momentum)
            torch._foreach_add_(velocities, update)
            update = velocities
        if scale is not None:
            update = list(torch._foreach_mul(update, scale))
        torch._foreach_add_(self.weights, update, alpha=-self.lr)

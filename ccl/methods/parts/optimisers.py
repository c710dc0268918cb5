"""Optimisers whose state lies in the method's `state_dict`, and whose step can be captured."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

ADAM_CONSTANTS: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "weight_decay": 0.0,
    "amsgrad": False,
    "maximize": False,
}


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


class Adam(nn.Module):
    """Adam with its usual constants, for any one network at a time that is shaped like `template`."""

    steps: Tensor
    moments: Tensor

    def __init__(self, template: nn.Module, lr: float) -> None:
        super().__init__()
        weights = flat(template.parameters()).detach()
        self.lr, self.sizes = lr, [weight.numel() for weight in template.parameters()]
        self.register_buffer("steps", weights.new_zeros(()))
        self.register_buffer("moments", weights.new_zeros(2, len(weights)))

    def minimise(self, loss: Tensor, network: nn.Module) -> None:
        """Take one step, in a single kernel."""
        gradients = [slope.flatten() for slope in torch.autograd.grad(loss, list(network.parameters()))]
        weights = [weight.detach().view(-1) for weight in network.parameters()]
        means, squares = (moment.split(self.sizes) for moment in self.moments)
        steps = [self.steps.add_(1)] * len(weights)
        torch._fused_adam_(weights, gradients, means, squares, [], steps, lr=self.lr, **ADAM_CONSTANTS)

    def reset(self) -> None:
        self.steps.zero_()
        self.moments.zero_()

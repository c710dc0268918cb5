"""Gradient descent whose state lies in the method's `state_dict`, and whose step can be captured."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from ccl.methods.params import Rule

ADAM_BETAS, ADAM_EPSILON = (0.9, 0.999), 1e-8


def flat(tensors: Iterable[Tensor]) -> Tensor:
    return torch.cat([tensor.reshape(-1) for tensor in tensors])


def unflat(vector: Tensor, like: Sequence[Tensor]) -> list[Tensor]:
    """Undoes `flat`. The parts are views of the vector."""
    parts = vector.split([tensor.numel() for tensor in like])
    return [part.view(tensor.shape) for part, tensor in zip(parts, like, strict=True)]


def trainable(network: nn.Module) -> list[Tensor]:
    """The weights that are not frozen."""
    return [weight for weight in network.parameters() if weight.requires_grad]


class Optimizer(nn.Module):
    """SGD, Adam or AdamW as `torch.optim` has them, for those of `weights` that are not frozen.

    `share` multiplies the learning rate. It is a tensor, so that a schedule can change it under a captured step.
    """

    steps: Tensor
    moments: Tensor

    def __init__(
        self,
        weights: Iterable[Tensor],
        lr: float,
        momentum: float = 0,
        weight_decay: float = 0,
        rule: Rule = "sgd",
        share: Tensor | None = None,
    ) -> None:
        super().__init__()
        self.weights = [weight for weight in weights if weight.requires_grad]
        self.lr, self.momentum, self.weight_decay, self.rule, self.share = lr, momentum, weight_decay, rule, share
        if rule == "sgd":
            for index, weight in enumerate(self.weights if momentum else ()):
                self.register_buffer(f"velocity{index}", torch.zeros_like(weight))
        elif self.weights:
            self.register_buffer("steps", self.weights[0].new_zeros(()))
            self.register_buffer("moments", self.weights[0].new_zeros(2, sum(map(torch.numel, self.weights))))

    def gradients(self, loss: Tensor, retain_graph: bool = False) -> Sequence[Tensor]:
        """One for each weight: zero where the loss does not reach it, or where it has since been frozen."""
        learning = [weight for weight in self.weights if weight.requires_grad]
        found = iter(torch.autograd.grad(loss, learning, retain_graph=retain_graph, allow_unused=True))
        each = ((next(found) if weight.requires_grad else None, weight) for weight in self.weights)
        return [torch.zeros_like(weight) if gradient is None else gradient for gradient, weight in each]

    def minimise(self, loss: Tensor) -> None:
        self.step(self.gradients(loss))

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor] | None = None, scale: Tensor | None = None) -> Sequence[Tensor]:
        """Move against `gradients`, or against what `backward` left. The weights move by −lr times the result."""
        if gradients is None:
            gradients = [torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in self.weights]
        update = list(gradients)
        if self.weight_decay and self.rule != "adamw":
            update = list(torch._foreach_add(update, self.weights, alpha=self.weight_decay))
        if self.rule != "sgd":
            update = self._adapt(update)
        elif self.momentum:
            velocities = list(self.buffers())
            torch._foreach_mul_(velocities, self.momentum)
            torch._foreach_add_(velocities, update)
            update = velocities
        if self.weight_decay and self.rule == "adamw":
            torch._foreach_add_(update, self.weights, alpha=self.weight_decay)
        for factor in (scale, self.share):
            if factor is not None:
                update = list(torch._foreach_mul(update, factor))
        rows = [row for row, weight in enumerate(self.weights) if weight.requires_grad]
        torch._foreach_add_([self.weights[row] for row in rows], [update[row] for row in rows], alpha=-self.lr)
        return update

    def _adapt(self, gradients: Sequence[Tensor]) -> list[Tensor]:
        """Adam's direction, worked out for all weights as one vector."""
        (first, second), (mean, square), gradient = ADAM_BETAS, self.moments, flat(gradients)
        self.steps += 1
        mean.lerp_(gradient, 1 - first)
        square.lerp_(gradient.square_(), 1 - second)
        unbiasing = (1 - second**self.steps).sqrt()
        spread = torch.sqrt(square, out=gradient).add_(ADAM_EPSILON * unbiasing)
        direction = torch.div(mean, spread, out=gradient).mul_(unbiasing / (1 - first**self.steps))
        parts = direction.split([weight.numel() for weight in self.weights])
        return [part.view(weight.shape) for part, weight in zip(parts, self.weights, strict=True)]

    def zero_grad(self, set_to_none: bool = True) -> None:
        for weight in self.weights:
            weight.grad = None

    def reset(self) -> None:
        """Forget the momentum."""
        for buffer in self.buffers():
            buffer.zero_()

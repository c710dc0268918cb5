"""Slow copies of a network that follow its weights."""

import numpy as np
import torch
from torch import nn

from ccl.methods.parts.rng import Rng
from ccl.methods.setup import Clock


def rate_and_decay(horizon: float | None, rate: float, decay: float | None, task_steps: float) -> tuple[float, float]:
    """The r and d of an average whose time constant, 1 / (r (1 − d)) steps, is `horizon` tasks."""
    if horizon is None:
        assert decay is not None
        return rate, decay
    steps = max(horizon * task_steps, 1)
    rate = max(rate, 1 / steps)  # a short horizon needs frequent updates
    return rate, 1 - 1 / (rate * steps)


@torch.no_grad()
def update_average(average: nn.Module, leader: nn.Module, rate: float, decay: float, clock: Clock, dice: Rng) -> None:
    """With probability `rate`, move the average's weights towards the leader's.

    Batch-norm statistics are not copied: the average gathers its own.
    """

    def draw_share(rng: np.random.Generator) -> np.typing.NDArray[np.float32]:
        warmed_up_decay = min(1 - 1 / (clock.total_steps + 2), decay)
        return np.array((rng.random() < rate) * (1 - warmed_up_decay), np.float32)

    weights: list[torch.Tensor] = list(average.parameters())
    moves = torch._foreach_sub(list(leader.parameters()), weights)
    torch._foreach_mul_(moves, dice.roll(draw_share))
    torch._foreach_add_(weights, moves)

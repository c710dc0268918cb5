"""How a step gets random numbers, and any other value from the host. A method has one `Rng`, as `self.dice`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Sampler = Callable[[np.random.Generator], NDArray[Any]]


class Rng:
    """Runs a draw on the host and hands the result over on the device.

    Everything that differs between two steps of a task, apart from the batch, must come from a draw: random
    numbers, buffer slots, schedules. A captured step can then be replayed by running its draws again.
    """

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.rng = np.random.default_rng(0)  # the loop sets a new one for every step

    def roll(self, draw: Sampler) -> Tensor:
        drawn, kind = torch.from_numpy(draw(self.rng)), self.device.type
        return drawn if kind == "cpu" else drawn.to(self.device, non_blocking=kind == "cuda")

"""What a method is told about its run."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

from ccl.data.scenario import Kind
from ccl.networks.backbones import BACKBONES, Backbone, ImageShape
from ccl.networks.network import AnyModule, Architecture, Network, initialised
from ccl.randomness import stream
from ccl.vision.augment import Augmentation


@dataclass(frozen=True)
class Setup:
    scenario: Kind
    image_shape: ImageShape
    outputs: int
    task_outputs: tuple[tuple[int, ...], ...]
    task_sizes: tuple[int, ...]
    backbone: Backbone
    epochs: int
    batch_size: int
    buffer_size: int
    augmentation: Augmentation
    seed: int
    device: torch.device
    bf16: bool = False

    @property
    def architecture(self) -> Architecture:
        return BACKBONES[self.backbone](self.image_shape)

    @property
    def steps_per_task(self) -> float:
        return self.epochs * sum(max(size // self.batch_size, 1) for size in self.task_sizes) / len(self.task_sizes)

    def build(self, make: Callable[[], AnyModule], purpose: str = "weights", index: int = 0) -> AnyModule:
        return initialised(make, stream(self.seed, purpose, index), self.device)

    def network(self, index: int = 0) -> Network:
        """A fresh backbone. With one seed, every method starts from the same weights."""
        return self.build(lambda: Network(self.architecture, self.outputs, self.bf16), index=index)


@dataclass
class Clock:
    """Where the run stands. The loop keeps it; a step reads the counts only inside a draw."""

    task: int = 0
    task_steps: int = 0  # taken in this task
    task_length: int = 1
    total_steps: int = 0  # taken in the whole run

"""What a method is told about its run."""

from collections.abc import Callable
from dataclasses import astuple, dataclass

import torch

from ccl.data.scenario import Kind
from ccl.methods import global_generators
from ccl.networks.backbones import BACKBONES, ImageShape
from ccl.networks.network import AnyModule, Architecture, Network, initialised
from ccl.networks.transfer import Transfer
from ccl.randomness import stream
from ccl.vision.augment import Augmentation

THUMBNAIL_SIDE = 32


@dataclass(frozen=True)
class Setup:
    scenario: Kind
    image_shape: ImageShape
    outputs: int
    task_outputs: tuple[tuple[int, ...], ...]
    task_sizes: tuple[int, ...]
    backbone: str
    epochs: int
    batch_size: int
    buffer_size: int
    augmentation: Augmentation
    seed: int
    device: torch.device
    bf16: bool = False
    int8: bool = False  # for a frozen backbone's kept features alone
    transfer: Transfer | None = None  # if the backbone is pretrained
    budget: tuple[int, ...] = ()  # the steps of each task, where they are given in place of the epochs

    @property
    def reads_features(self) -> bool:
        """Whether a batch holds a frozen backbone's features, in place of images."""
        return self.transfer is not None and self.transfer.gives_features

    @property
    def precision(self) -> str:
        """That of the backbone."""
        return "int8" if self.int8 else "bf16" if self.bf16 else "fp32"

    @property
    def input_shape(self) -> tuple[int, ...]:
        return (self.transfer.about.features,) if self.transfer and self.reads_features else self.image_shape

    @property
    def stored_shape(self) -> ImageShape:
        """Beside features, an image is kept only to be shown."""
        *sides, channels = self.image_shape
        share = min(THUMBNAIL_SIDE / max(sides), 1) if self.reads_features else 1
        return (*(max(round(share * side), 1) for side in sides), channels)

    @property
    def architecture(self) -> Architecture:
        return self.transfer.architecture() if self.transfer else BACKBONES[self.backbone](self.image_shape)

    def architecture_at(self, width: int) -> Architecture:
        return self.transfer.architecture(width) if self.transfer else BACKBONES[self.backbone](self.image_shape, width)

    @property
    def steps_per_task(self) -> float:
        if self.budget:
            return sum(self.budget) / len(self.task_sizes)
        return self.epochs * sum(len(self.batch_sizes(size)) for size in self.task_sizes) / len(self.task_sizes)

    def batch_sizes(self, images: int) -> tuple[int, ...]:
        """An epoch's batches. The last two share what is left over, since a step on very few images is noisy."""
        full, rest = divmod(images, self.batch_size)
        if not full:
            return (images,)
        if not rest:
            return (self.batch_size,) * full
        tail = self.batch_size + rest
        last = (tail - tail // 2, tail // 2) if tail > 3 else (tail,)  # batch norm needs two images
        return (self.batch_size,) * (full - 1) + last

    def build(self, make: Callable[[], AnyModule], purpose: str = "weights", index: int = 0) -> AnyModule:
        with global_generators.LOCK:
            return initialised(make, stream(self.seed, purpose, index), self.device)

    def network(self, index: int = 0) -> Network:
        """A fresh backbone. With one seed, every method starts from the same weights."""
        return self.build(lambda: Network(self.architecture, self.outputs, self.bf16), index=index)


@dataclass(frozen=True)
class Phase:
    """A named stretch of a task. One of no epochs, such as pruning, is only its call of `begin_phase`."""

    name: str
    epochs: int


@dataclass
class Clock:
    """Where the run stands. The loop keeps it; a step reads the counts only inside a draw."""

    task: int = 0
    task_steps: int = 0  # taken in this task
    task_length: int = 1
    total_steps: int = 0  # taken in the whole run
    epoch_length: int = 1
    phase: str = "train"

    @property
    def task_is_over(self) -> bool:
        return self.task_steps == self.task_length


@dataclass(frozen=True)
class ExtraWork:
    """What a method does besides its steps, in units whose time can be judged before it runs."""

    images: float = 0  # passed through the network in batches, without gradients
    gradients: float = 0  # of the whole network, each for a single image
    updates: float = 0  # small steps, such as those of a linear head
    flops: float = 0  # of other arithmetic

    def __add__(self, other: "ExtraWork") -> "ExtraWork":
        return ExtraWork(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))

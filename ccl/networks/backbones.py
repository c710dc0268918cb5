"""The backbones that start from scratch: an MLP, a small CNN and a wide one, the paper's ResNet-18 and a narrow one."""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise

from torch import Tensor, nn

from ccl.networks.network import Architecture

ImageShape = tuple[int, ...]  # height, width, channels


def _flatten(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1).flatten(1)  # free in channels-last memory


def _convolution(inputs: int, outputs: int, stride: int = 1, size: int = 3) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs))


def _dense(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Flatten(), nn.Linear(inputs, outputs))


def mlp(shape: ImageShape, width: int = 100) -> Architecture:
    """Here and below, `width` is that of the first stage."""
    widths = (width, width)
    stages = tuple(partial(_dense, *sizes) for sizes in pairwise((math.prod(shape), *widths)))
    return Architecture(stages, widths, lambda units: units, widths[-1], convolutional=False)


def cnn(shape: ImageShape, width: int = 16) -> Architecture:
    """Strided convolutions: pooling would take twice the time."""
    widths = (width, 2 * width, 4 * width)
    stages = tuple(partial(_convolution, *sizes, stride=2) for sizes in pairwise((shape[2], *widths)))
    positions = math.ceil(shape[0] / 8) * math.ceil(shape[1] / 8)
    return Architecture(stages, widths, _flatten, widths[-1] * positions)


def cnn_wide(shape: ImageShape, width: int = 32) -> Architecture:
    return cnn(shape, width)


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.first, self.second = _convolution(inputs, outputs, stride), _convolution(outputs, outputs)
        same_shape = stride == 1 and inputs == outputs
        self.shortcut = nn.Identity() if same_shape else _convolution(inputs, outputs, stride, size=1)

    def forward(self, maps: Tensor) -> Tensor:
        return self.second(self.first(maps).relu_()).add_(self.shortcut(maps))


def _residual_stage(inputs: int, outputs: int) -> nn.Module:
    first = ResidualBlock(inputs, outputs, stride=outputs // inputs)
    return nn.Sequential(first, nn.ReLU(inplace=True), ResidualBlock(outputs, outputs, stride=1))


def resnet18(shape: ImageShape, width: int = 64, stem_stride: int = 1) -> Architecture:
    """The variant for small images: a 3×3 stem and no max-pool."""
    widths = (width, width, 2 * width, 4 * width, 8 * width)
    stages: list[Callable[[], nn.Module]] = [partial(_convolution, shape[2], widths[0], stem_stride)]
    stages += [partial(_residual_stage, *sizes) for sizes in pairwise(widths)]
    return Architecture(tuple(stages), widths, lambda maps: maps.mean((2, 3)), widths[-1])


def resnet18_narrow(shape: ImageShape, width: int = 16) -> Architecture:
    """A quarter of the channels, on half the side: a sixtieth of the arithmetic."""
    return resnet18(shape, width, stem_stride=2)


BACKBONES: dict[str, Callable[..., Architecture]] = {
    "mlp": mlp,
    "cnn": cnn,
    "cnn-wide": cnn_wide,
    "resnet18": resnet18,
    "resnet18-narrow": resnet18_narrow,
}

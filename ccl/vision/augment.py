"""Random crops, flips and colours, a batch at a time."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from ccl.randomness import stream
from ccl.vision.contrastive import distort, draw_colours, draw_crops

STRONG_CHOICES = 4096  # boxes, and as many colourings: 17 million variants
STRONG_MIN_AREA = 0.2


def as_inputs(images: Tensor) -> Tensor:
    """uint8 (N, H, W, C) images as a network takes them: (N, C, H, W) in [0, 1], channels-last."""
    return (images * (1 / 255)).permute(0, 3, 1, 2)


@dataclass(frozen=True)
class Augmentation:
    """Zero-pad by `crop`, cut back at a random offset, and mirror half of the images if `flip`.

    There are few such variants, so each is tabulated once and a batch needs a single gather.
    `strong` takes a resized crop in place of the shift, and jitters the colours. Its variants are tabulated too,
    so that one whole number for each image is all that a captured step is handed.
    """

    crop: int
    flip: bool
    strong: bool = False

    def draw(self, rng: np.random.Generator, count: int) -> NDArray[np.int64]:
        if self.strong:
            return rng.integers(STRONG_CHOICES**2, size=count)
        return rng.integers((2 * self.crop + 1) ** 2 * (1 + self.flip), size=count)

    def apply(self, images: Tensor, variants: Tensor) -> Tensor:
        """Network inputs from uint8 (N, H, W, C) images, each in the variant drawn for it."""
        if self.strong:
            boxes, colours = _strong_choices(self.flip, images.shape[3], images.device)
            return distort(as_inputs(images), boxes[variants // STRONG_CHOICES], colours[variants % STRONG_CHOICES])
        if not (self.crop or self.flip):
            return as_inputs(images)
        return as_inputs((self.cut_rows if images.is_cpu else self.cut_pixels)(images, variants))

    def cut_pixels(self, images: Tensor, variants: Tensor) -> Tensor:
        count, height, width, channels = images.shape
        sources = _source_pixels(self, height, width, images.device).index_select(0, variants)
        pixels = F.pad(images.view(count, -1, channels), (0, 0, 0, 1))  # one black pixel for the border
        return pixels.gather(1, sources.expand(-1, -1, channels)).view_as(images)

    def cut_rows(self, images: Tensor, variants: Tensor) -> Tensor:
        """The same result. A processor copies whole rows in half the time or less."""
        count, height, width, channels = images.shape
        canvas = F.pad(images, (0, 0, *[self.crop] * 4))
        if self.flip:
            canvas = torch.cat([canvas, canvas.flip(2)], 1)
        within, canvases = _row_starts(self, count, height, width)
        starts = within.index_select(0, variants).add_(canvases)
        row_from_each_pixel = canvas.reshape(-1).unfold(0, width * channels, channels)
        return row_from_each_pixel.index_select(0, starts.view(-1)).view(images.shape)


@lru_cache(maxsize=64)
def _row_starts(augmentation: Augmentation, count: int, height: int, width: int) -> tuple[Tensor, Tensor]:
    """Where each variant's rows begin on a canvas of the padded image above its mirror, and where each canvas does."""
    margin = 2 * augmentation.crop
    mirrored, top, left = np.indices((1 + augmentation.flip, margin + 1, margin + 1)).reshape(3, -1, 1)
    rows = mirrored * (height + margin) + top + np.arange(height)
    within = rows * (width + margin) + np.where(mirrored, margin - left, left)
    area = (1 + augmentation.flip) * (height + margin) * (width + margin)
    return torch.tensor(within), torch.arange(count)[:, None] * area


@lru_cache(maxsize=16)
def _source_pixels(augmentation: Augmentation, height: int, width: int, device: torch.device) -> Tensor:
    """For every variant and output pixel, the input pixel that it shows."""
    pixels = np.arange(height * width).reshape(height, width)
    padded = np.pad(pixels, augmentation.crop, constant_values=pixels.size)
    crops = np.lib.stride_tricks.sliding_window_view(padded, pixels.shape).reshape(-1, height, width)
    variants = np.concatenate([crops, crops[:, :, ::-1]] if augmentation.flip else [crops])
    return torch.tensor(variants.reshape(len(variants), -1, 1), device=device)


@lru_cache(maxsize=16)
def _strong_choices(flip: bool, channels: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """The boxes do not depend on the channels, so an image and its shape view share theirs."""
    boxes = draw_crops(stream(0, "strong boxes"), STRONG_CHOICES, STRONG_MIN_AREA, flip)
    colours = draw_colours(stream(0, "strong colours"), STRONG_CHOICES, channels)
    return torch.tensor(boxes, device=device), torch.tensor(colours, device=device)

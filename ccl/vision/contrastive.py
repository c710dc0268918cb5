"""The strong augmentation of contrastive learning: resized crop, flip, colour jitter and greyscale."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from ccl.vision.shape import LUMA

JITTER, HUE_JITTER, JITTER_CHANCE, GREY_CHANCE = 0.4, 0.1, 0.8, 0.2
TO_YIQ = np.array([LUMA, [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]])


def draw_crops(rng: np.random.Generator, count: int, min_area: float, flip: bool) -> NDArray[np.float32]:
    """(count, 2, 3) affine maps, each onto a random box inside the image."""
    area = rng.uniform(min_area, 1, (count, 1))
    aspect = np.exp(rng.uniform(np.log(3 / 4), np.log(4 / 3), (count, 1)))
    sides = np.minimum(np.sqrt(area * np.hstack([aspect, 1 / aspect])), 1)
    maps = np.zeros((count, 2, 3), np.float32)
    maps[:, 0, 0] = sides[:, 0] * (rng.choice([-1, 1], count) if flip else 1)
    maps[:, 1, 1] = sides[:, 1]
    maps[:, :, 2] = rng.uniform(-1, 1, (count, 2)) * (1 - sides)
    return maps


def draw_colours(rng: np.random.Generator, count: int, channels: int) -> NDArray[np.float32]:
    """(count, C, 2C) linear maps from a pixel and its image's mean colour to the jittered pixel."""
    jittered = rng.random(count) < JITTER_CHANCE
    brightness, contrast, saturation = 1 + jittered * rng.uniform(-JITTER, JITTER, (3, count))
    mixing, luma = np.ones((count, 1, 1)), np.ones(1)
    if channels == 3:
        # Hue and saturation are the angle and the length of the chroma plane.
        angle = 2 * np.pi * jittered * rng.uniform(-HUE_JITTER, HUE_JITTER, count)
        length = saturation * (rng.random(count) >= GREY_CHANCE)
        turn = np.tile(np.eye(3), (count, 1, 1))
        turn[:, 1, 1] = turn[:, 2, 2] = length * np.cos(angle)
        turn[:, 2, 1] = length * np.sin(angle)
        turn[:, 1, 2] = -turn[:, 2, 1]
        mixing, luma = np.linalg.inv(TO_YIQ) @ turn @ TO_YIQ, LUMA
    own = (brightness * contrast)[:, None, None] * mixing
    mean = (brightness * (1 - contrast))[:, None, None] * np.tile(luma, (channels, 1))
    return np.concatenate([own, mean], axis=2).astype(np.float32)


def distort(inputs: Tensor, crops: Tensor, colours: Tensor) -> Tensor:
    grid = F.affine_grid(crops, list(inputs.shape), align_corners=False)
    cropped = F.grid_sample(inputs, grid, padding_mode="border", align_corners=False)
    pixels = cropped.flatten(2).mT
    own, mean = colours.mT.chunk(2, dim=1)
    # For one channel the two are equal, but on CUDA that matrix product would need a C compiler, for Triton.
    times = torch.mul if inputs.shape[1] == 1 else torch.matmul
    jittered = (times(pixels, own) + times(pixels.mean(1, keepdim=True), mean)).clamp_(0, 1)
    return jittered.unflatten(1, inputs.shape[2:]).permute(0, 3, 1, 2)

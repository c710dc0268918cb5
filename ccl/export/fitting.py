"""Fitting pictures of any size to a network, in PyTorch alone, for an exported one, which has no Pillow to call."""

import torch
from torch import Tensor

from ccl.data.dataset import Recipe
from ccl.vision.shape import LUMA


def fitted(images: Tensor, recipe: Recipe) -> Tensor:
    """What `to_input` makes of each of uint8 (N, H, W, C) images. It differs only where a rounding is close.

    Resizing, cropping and padding are one matrix for each axis, so that no shape depends on the pictures' size.
    """
    rows, columns = (torch.arange(side, dtype=torch.float64) for side in images.shape[1:3])
    (width, height), own_width, own_height = recipe.size, columns[-1] + 1, rows[-1] + 1
    across, down = width / own_width, height / own_height
    if recipe.fit != "stretch":
        across = down = torch.minimum(across, down) if recipe.fit == "pad" else torch.maximum(across, down)
    planes = images.permute(0, 3, 1, 2).float()
    planes = _rounded(_weights(rows, height, down) @ _rounded(planes @ _weights(columns, width, across).T))
    if recipe.channels < images.shape[3]:
        planes = _rounded((planes * planes.new_tensor(LUMA.tolist())[:, None, None]).sum(1, keepdim=True))
    return planes.permute(0, 2, 3, 1).to(torch.uint8).contiguous()


def _weights(pixels: Tensor, size: int, scale: Tensor) -> Tensor:
    """(size, len(pixels)): Pillow's bilinear filter, which widens as it shrinks. The padding's rows are zero."""
    own = pixels[-1] + 1
    filled, used = (own * scale).round().clamp(1, size), torch.minimum(own, size / scale)
    step, places = used / filled, torch.arange(size, dtype=torch.float64)[:, None] - ((size - filled) / 2).floor()
    centres = (own - used) / 2 + (places + 0.5) * step
    weights = (1 - (pixels + 0.5 - centres).abs() / step.clamp(min=1)).float().relu()
    return weights / weights.sum(1, keepdim=True).clamp(min=1e-6) * ((places >= 0) & (places < filled))


def _rounded(planes: Tensor) -> Tensor:
    return (planes + 0.5).floor()

"""The shape view in PyTorch alone, for an exported network, which has no OpenCV to call."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ccl.errors import UserError
from ccl.vision.shape import LUMA

SMOOTHING = {"sobel": (1.0, 2.0, 1.0), "prewitt": (1.0, 1.0, 1.0)}
BLUR, SLOPE = (0.25, 0.5, 0.25), (-1.0, 0.0, 1.0)


def traceable_shape_view(images: Tensor, edges: str) -> Tensor:
    """`shape_view` of uint8 (N, H, W, C) images, as (N, H, W, 1). It differs only where a rounding is close."""
    if edges not in SMOOTHING:
        raise UserError(f"The {edges} filter cannot be exported with the network. Export its weights instead.")
    _, height, width, channels = images.shape
    grey = _resized(images.permute(0, 3, 1, 2).float(), 2 * height, 2 * width)
    if channels == 3:
        grey = (grey * grey.new_tensor(LUMA.tolist())[:, None, None]).sum(1, keepdim=True).add(0.5).floor()
    blurred = _filtered(grey, BLUR, BLUR).add(0.5).floor()
    across, down = _filtered(blurred, SMOOTHING[edges], SLOPE), _filtered(blurred, SLOPE, SMOOTHING[edges])
    outlined = (across.square() + down.square()).sqrt().round().clamp(0, 255)
    return _resized(outlined, height, width).to(torch.uint8).permute(0, 2, 3, 1)


def _resized(planes: Tensor, height: int, width: int) -> Tensor:
    return F.interpolate(planes, (height, width), mode="bicubic").round().clamp(0, 255)


def _filtered(plane: Tensor, down: tuple[float, ...], across: tuple[float, ...]) -> Tensor:
    kernel = torch.outer(plane.new_tensor(down), plane.new_tensor(across))
    return F.conv2d(F.pad(plane, (1, 1, 1, 1), mode="reflect"), kernel[None, None])

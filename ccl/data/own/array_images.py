"""Works out the axes and the value range of an array of images."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ccl.data.dataset import Images
from ccl.data.own import limits, pictures
from ccl.data.own.pool import Progress
from ccl.data.own.report import Notes
from ccl.errors import UserError

CHANNELS = (1, 3, 4)
OVERSHOOT = 0.01  # of white; resampling leaves floats a little outside their range
DIMMEST_WHITE = 8  # floats that end above 1 and below this were scaled in some other way
VALUES_AT_A_TIME = 1_000_000


def as_pictures(key: str, array: NDArray[Any], notes: Notes) -> NDArray[Any]:
    """A view of `array` as (N, H, W, C)."""
    if array.dtype.kind not in "buif":
        raise UserError(f"{key} holds {array.dtype} values. Save the pixels as numbers, best as uint8.")
    view = _channels_last(array)
    if view is None or not view.size:
        raise UserError(
            f"{key} has shape {array.shape}, which does not tell rows, columns and channels apart. "
            "Reshape it to (images, height, width) or (images, height, width, 3)."
        )
    _, height, width, _ = view.shape
    limits.require_within(height * width, limits.MAX_PICTURE_PIXELS, "pixels in an image", "Shrink them.")
    if array.ndim == 2:
        notes.warn(f"Rows of {height * width} values are read as grey images of {width}×{height}.")
    return view


def _channels_last(array: NDArray[Any]) -> NDArray[Any] | None:
    match array.shape:
        case (count, values) if math.isqrt(values) ** 2 == values:
            return array.reshape(count, math.isqrt(values), math.isqrt(values), 1)
        case (_, height, width) if height not in (1, 3) and width not in (1, 3):
            return array[..., None]
        case (_, first, _, last) if last in CHANNELS and first not in (1, 3):
            return array
        case (_, first, _, last) if first in CHANNELS and last not in CHANNELS:
            return array.transpose(0, 2, 3, 1)
    return None


def fill(images: Images, stacks: dict[str, NDArray[Any]], progress: Progress, notes: Notes) -> None:
    """Convert the stacks into `images`, a few at a time, so that no second float copy is made."""
    whites = {key: _white(key, stack) for key, stack in stacks.items()}
    if len(set(whites.values())) > 1 or 65535 in whites.values():
        ranges = ", ".join(f"{key} as 0 to {white}" for key, white in whites.items())
        notes.warn(f"Pixel values are read in these ranges: {ranges}.")
    height, width = images.shape[1:3]
    done = 0
    for key, stack in stacks.items():
        step = max(1, VALUES_AT_A_TIME // stack[0].size)
        for start in range(0, len(stack), step):
            chunk = _eight_bit(stack[start : start + step], whites[key])
            if chunk.shape[1:] not in ((height, width, 1), (height, width, 3)):
                planes = chunk[..., 0] if chunk.shape[3] == 1 else chunk
                chunk = np.stack([pictures.render(Image.fromarray(one), (width, height)) for one in planes])
            images[done : done + len(chunk)] = chunk
            done += len(chunk)
            progress(done, len(images))


def _white(key: str, stack: NDArray[Any]) -> int:
    """The value that stands for full brightness."""
    low, high = float(stack.min()), float(stack.max())
    if not math.isfinite(low + high):
        raise UserError(f"{key} holds NaN or infinite values. Replace them, or leave those images out.")
    if stack.dtype.kind == "f":
        for white in (1, 255) if high >= DIMMEST_WHITE else (1,):
            if low >= -OVERSHOOT * white and high <= (1 + OVERSHOOT) * white:
                return white
    elif low >= 0 and high <= 255:
        return 1 if high == 1 else 255
    elif stack.dtype.kind == "u" and stack.dtype.itemsize == 2:
        return 65535
    raise UserError(
        f"{key} has values from {low:g} to {high:g}, so black and white are unknown. "
        "Save the images before any normalisation, from 0 to 255 or from 0 to 1."
    )


def _eight_bit(chunk: NDArray[Any], white: int) -> Images:
    if chunk.dtype == np.uint8 and white == 255:
        return chunk
    return (chunk.astype(np.float32) * (255 / white)).round().clip(0, 255).astype(np.uint8)

"""Works out the axes and the value range of an array of images."""

import math
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ccl.data.dataset import Images, Recipe, Span
from ccl.data.own import depth, limits, pictures
from ccl.data.own.names import some
from ccl.data.own.reading import Notes, Progress
from ccl.errors import UserError

CHANNELS = (1, 3, 4)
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
    limits.require_within(height * width, notes.limits.pixels_at_once, "pixels in an image", "Shrink them.")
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


def spans_of(
    stacks: dict[str, NDArray[Any]], is_training: NDArray[np.bool_], asked: str | None, notes: Notes
) -> dict[str, Span]:
    """Black and white in each stack. `is_training` has an entry for every image of all stacks."""
    spans: dict[str, Span] = {}
    extremes: dict[str, list[depth.Extremes]] = {}
    training: list[depth.Extremes] = []
    starts = np.cumsum([len(stack) for stack in stacks.values()])
    for (key, stack), trained in zip(stacks.items(), np.split(is_training, starts), strict=False):
        if not math.isfinite(float(stack.min()) + float(stack.max())):
            raise UserError(f"{key} holds NaN or infinite values. Replace them, or leave those images out.")
        if stack.dtype in (np.uint8, np.bool_) and not asked:
            spans[key] = 0, 1 if stack[..., :3].max() == 1 else 255
        else:
            extremes[key] = [depth.extremes(image) for image in stack]
            training += compress(extremes[key], trained)
    # Dividing only one of the splits by 255 is a common slip.
    own = {key: depth.find_span(found) for key, found in extremes.items()} | spans
    if not asked and set(own.values()) == {(0, 1), (0, 255)}:
        ranges = ", ".join(f"{key} as {depth.show(own[key])}" for key in stacks)
        notes.warn(f"Pixel values are read in these ranges: {ranges}.")
        return own
    if extremes:
        everything = [each for found in extremes.values() for each in found]
        shared = depth.choose_span(asked, training, everything, notes)
        if set(spans.values()) - {shared}:
            notes.warn(f"{some(list(spans))} has 8 bits, and is not scaled like {some(list(extremes))}.")
        spans |= dict.fromkeys(extremes, shared)
    return spans


def fill(
    images: Images, stacks: dict[str, NDArray[Any]], spans: dict[str, Span], recipe: Recipe, progress: Progress
) -> None:
    """Convert the stacks into `images`, a few at a time, so that no second float copy is made."""
    height, width = images.shape[1:3]
    done = 0
    for key, stack in stacks.items():
        step = max(1, VALUES_AT_A_TIME // stack[0].size)
        for start in range(0, len(stack), step):
            chunk = depth.eight_bit(stack[start : start + step], spans[key])
            if chunk.shape[1:] not in ((height, width, 1), (height, width, 3)):
                fitted = (pictures.fitted(pictures.as_image(one), recipe) for one in chunk)
                chunk = np.stack([pictures.padded(pixels, recipe) for pixels in fitted])
            images[done : done + len(chunk)] = chunk
            done += len(chunk)
            progress(done, len(images))

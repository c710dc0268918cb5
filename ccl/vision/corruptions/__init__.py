"""The 19 common corruptions of Hendrycks and Dietterich (2019), at five severities."""

import numpy as np
from numpy.typing import NDArray

from ccl.errors import UserError, unknown
from ccl.randomness import stream
from ccl.vision.corruptions.catalogue import CORRUPTIONS, Corruption
from ccl.vision.corruptions.pixels import to_bytes, to_grey, to_unit

__all__ = ["CORRUPTIONS", "SEVERITIES", "Corruption", "corrupt"]

SEVERITIES = range(1, 6)
CHUNK_PIXELS = 2**16  # bounds memory, and keeps the intermediate arrays in cache
CHUNK_IMAGES = 256  # tiny images cost more in padding than in pixels
LONGEST_SIDE = 32_766  # OpenCV's warps address pixels with 16 bits


def corrupt(images: NDArray[np.uint8], name: str, severity: int, seed: int = 0) -> NDArray[np.uint8]:
    """A corrupted copy of uint8 (N, H, W, C) images, grey or RGB. Severity 0 is a clean copy."""
    _check(images, name, severity, seed)
    if severity == 0 or images.size == 0:
        return images.copy()

    count, height, width, channels = images.shape
    corruption = CORRUPTIONS[name]
    constants = corruption.constants(severity, height, width)
    chunk_size = min(max(1, CHUNK_PIXELS // (height * width)), CHUNK_IMAGES)
    corrupted = np.empty(images.shape, np.uint8)
    for start in range(0, count, chunk_size):
        chunk = slice(start, start + chunk_size)
        rgb = to_unit(images[chunk] if channels == 3 else images[chunk].repeat(3, axis=-1))
        # The stream ignores severity, so a slider strengthens one pattern instead of drawing another.
        result = corruption.operation(rgb, stream(seed, name, start), *constants)
        corrupted[chunk] = to_bytes(result if channels == 3 else to_grey(result.clip(0, 1)))
    return corrupted


def _check(images: NDArray[np.uint8], name: str, severity: int, seed: int) -> None:
    if name not in CORRUPTIONS:
        raise unknown("corruption", name, CORRUPTIONS)
    if not isinstance(severity, int | np.integer) or severity not in (0, *SEVERITIES):
        raise UserError(f"Severity must be a whole number from 0 (clean) to 5, not {severity!r}.")
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise UserError(f"The seed must be a whole number, 0 or more, not {seed!r}.")
    if images.dtype != np.uint8 or images.ndim != 4 or images.shape[-1] not in (1, 3):
        raise UserError(
            f"Images must be uint8 of shape (N, H, W, 1) or (N, H, W, 3), not {images.dtype} {images.shape}."
        )
    if max(images.shape[1:3]) > LONGEST_SIDE:
        raise UserError(f"Images can be at most {LONGEST_SIDE:,} pixels on a side. Scale them down first.")

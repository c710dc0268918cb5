"""Whatever comes between the scene and the lens: fog, frost, snow, water and mud."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ccl.vision.corruptions.pixels import Floats, mean_zoom, smooth, streak, to_bytes, to_grey, to_unit
from ccl.vision.corruptions.textures import PANE_SIDE, frosted_pane, plasma

WATER_COLOUR = np.array([175, 238, 238], np.float32) / 255
MUD_COLOUR = np.array([63, 42, 20], np.float32) / 255
EMBOSS = np.array([[-2, -1, 0], [-1, 1, 1], [0, 1, 2]], np.float32)


def fog(images: Floats, rng: Generator, density: float, decay: float) -> Floats:
    count, height, width, _ = images.shape
    peak = images.max(axis=(1, 2, 3), keepdims=True)
    return (images + density * plasma(rng, count, height, width, decay)) * peak / (peak + density)


def frost(images: Floats, rng: Generator, image_weight: float, frost_weight: float) -> Floats:
    count, height, width, _ = images.shape
    top, left = rng.integers(PANE_SIDE, size=(2, count, 1, 1))
    rows, columns = np.ogrid[:height, :width]
    crops = frosted_pane()[(top + rows) % PANE_SIDE, (left + columns) % PANE_SIDE]
    return image_weight * images + frost_weight * crops


def snow(
    images: Floats,
    rng: Generator,
    mean: float,
    spread: float,
    zoom: float,
    threshold: float,
    radius: int,
    sigma: float,
    image_weight: float,
) -> Floats:
    field = mean_zoom(_normal_field(images, rng, mean, spread), [zoom])
    flakes = np.where(field < threshold, 0, field).clip(0, 1)
    falling = streak(flakes, rng.uniform(-135, -45, len(images)), radius, sigma)
    glare = np.maximum(images, 1.5 * to_grey(images) + 0.5)
    return image_weight * images + (1 - image_weight) * glare + (falling + falling[:, ::-1, ::-1])


def spatter(
    images: Floats,
    rng: Generator,
    mean: float,
    spread: float,
    sigma: float,
    threshold: float,
    strength: float,
    liquid: str,
) -> Floats:
    field = smooth(_normal_field(images, rng, mean, spread), sigma)
    drops = np.where(field < threshold, 0, field)
    if liquid == "mud":
        cover = smooth((drops > 0).astype(np.float32), strength)
        return np.where(cover < 0.8, images, images + cover * (MUD_COLOUR - images))
    depth = to_bytes(drops)
    sheen = to_unit(depth) * np.array([_relief(layer) for layer in depth])[..., None]
    peak = sheen.max(axis=(1, 2, 3), keepdims=True)
    return images + strength * sheen / np.where(peak > 0, peak, 1) * WATER_COLOUR  # some stay dry


def _normal_field(images: Floats, rng: Generator, mean: float, spread: float) -> Floats:
    return mean + spread * rng.standard_normal((*images.shape[:3], 1), np.float32)


def _relief(drops: NDArray[np.uint8]) -> cv2.typing.MatLike:
    """Shading that makes flat drops look raised."""
    off_edges = cv2.bitwise_not(cv2.Canny(drops, 50, 150))
    distance = np.minimum(cv2.distanceTransform(off_edges, cv2.DIST_L2, 5), 20)
    height = cv2.equalizeHist(cv2.blur(distance, (3, 3)).astype(np.uint8))
    return cv2.blur(cv2.filter2D(height, cv2.CV_8U, EMBOSS), (3, 3))

"""The shape view: an image reduced to its edges."""

from collections.abc import Callable
from typing import Literal

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import NDArray

from ccl.errors import UserError

Images = NDArray[np.uint8]
EdgeFilter = Literal["sobel", "prewitt", "canny"]

LUMA = np.array([0.299, 0.587, 0.114])
CANNY_THRESHOLDS = (50, 150)


def _gradient(smoothing: list[int]) -> Callable[[MatLike], MatLike]:
    smooth, differentiate = np.array(smoothing, np.float32), np.array([-1, 0, 1], np.float32)

    def magnitude(grey: MatLike) -> MatLike:
        across = cv2.sepFilter2D(grey, cv2.CV_32F, differentiate, smooth)
        down = cv2.sepFilter2D(grey, cv2.CV_32F, smooth, differentiate)
        return cv2.convertScaleAbs(cv2.magnitude(across, down))  # rounds, and saturates at 255

    return magnitude


EDGE_FILTERS: dict[EdgeFilter, Callable[[MatLike], MatLike]] = {
    "sobel": _gradient([1, 2, 1]),
    "prewitt": _gradient([1, 1, 1]),
    "canny": lambda grey: cv2.Canny(grey, *CANNY_THRESHOLDS),
}


def stages(image: Images, edges: EdgeFilter = "sobel", scale: int = 2, blur: int = 3) -> dict[str, MatLike]:
    """Every step from one (H, W, C) image to its shape view. The defaults are the paper's."""
    height, width, channels = image.shape
    enlarged = cv2.resize(image, (width * scale, height * scale), interpolation=cv2.INTER_CUBIC)
    grey = cv2.cvtColor(enlarged, cv2.COLOR_RGB2GRAY) if channels == 3 else enlarged
    blurred = cv2.GaussianBlur(grey, (blur, blur), 0)
    outlined = EDGE_FILTERS[edges](blurred)
    shrunk = cv2.resize(outlined, (width, height), interpolation=cv2.INTER_CUBIC)
    return {"enlarged": enlarged, "grey": grey, "blurred": blurred, "edges": outlined, "shrunk": shrunk}


def shape_view(images: Images, edges: EdgeFilter) -> Images:
    views = np.empty(images.shape[:3], np.uint8)
    for row, image in enumerate(images):
        views[row] = stages(image, edges)["shrunk"]
    return views


def sobel(images: Images) -> Images:
    """The paper's shape view of uint8 (N, H, W, C) images, grey or RGB, as uint8 (N, H, W)."""
    images = np.asarray(images)
    if images.dtype != np.uint8 or images.ndim != 4 or images.shape[3] not in (1, 3) or 0 in images.shape[1:]:
        raise UserError(
            f"Expected uint8 images of shape (N, H, W, 1 or 3), but got {images.dtype} of shape {images.shape}."
        )
    return shape_view(images, "sobel")

"""The shape view: an image reduced to its edges."""

import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import NDArray

from ccl.errors import UserError, unknown

Images = NDArray[np.uint8]

LUMA = np.array([0.299, 0.587, 0.114])
CANNY_THRESHOLDS = (50, 150)


def _gradient(smoothing: list[int]) -> Callable[[MatLike], MatLike]:
    smooth, differentiate = np.array(smoothing, np.float32), np.array([-1, 0, 1], np.float32)

    def magnitude(grey: MatLike) -> MatLike:
        across = cv2.sepFilter2D(grey, cv2.CV_32F, differentiate, smooth)
        down = cv2.sepFilter2D(grey, cv2.CV_32F, smooth, differentiate)
        return cv2.convertScaleAbs(cv2.magnitude(across, down))  # rounds, and saturates at 255

    return magnitude


EDGE_FILTERS: dict[str, Callable[[MatLike], MatLike]] = {
    "sobel": _gradient([1, 2, 1]),
    "prewitt": _gradient([1, 1, 1]),
    "canny": lambda grey: cv2.Canny(grey, *CANNY_THRESHOLDS),
}


class OwnFilter(NamedTuple):
    apply: Callable[[Images], Images]
    version: int  # a digest of its code and of all that the code reads
    file: str | None = None  # its plug-in. In a notebook it has none


OWN_FILTERS: dict[str, OwnFilter] = {}


def filter_names() -> list[str]:
    return [*EDGE_FILTERS, *OWN_FILTERS]


def filter_version(name: object) -> int:
    """0 unless it is a user's own."""
    return OWN_FILTERS[str(name)].version if name in OWN_FILTERS else 0


def require_filter(name: object) -> None:
    """Of a run's `shape_filter`, which may also be the control's, or None."""
    if name not in (None, "rgb", *filter_names()):
        raise UserError(
            f"{unknown('shape filter', str(name), [*filter_names(), 'rgb'])} For one of your own, give --plugin FILE."
        )


def stages(image: Images, edges: str = "sobel", scale: int = 2, blur: int = 3) -> dict[str, MatLike]:
    """Every step from one (H, W, C) image to its shape view. The defaults are the paper's."""
    height, width, channels = image.shape
    enlarged = cv2.resize(image, (width * scale, height * scale), interpolation=cv2.INTER_CUBIC)
    grey = cv2.cvtColor(enlarged, cv2.COLOR_RGB2GRAY) if channels == 3 else enlarged
    blurred = cv2.GaussianBlur(grey, (blur, blur), 0)
    outlined = EDGE_FILTERS[edges](blurred)
    # Beyond 2×, cubic samples would step over thin lines.
    shrunk = cv2.resize(outlined, (width, height), interpolation=cv2.INTER_CUBIC if scale <= 2 else cv2.INTER_AREA)
    return {"enlarged": enlarged, "grey": grey, "blurred": blurred, "edges": outlined, "shrunk": shrunk}


def shape_view(images: Images, edges: str) -> Images:
    require_filter(edges)
    views = np.empty(images.shape[:3], np.uint8)
    for row, image in enumerate(images):
        views[row] = _own_view(image, edges) if edges in OWN_FILTERS else stages(image, edges)["shrunk"]
    return views


def _own_view(image: Images, name: str) -> Images:
    """The filter gets a copy of one image, so it can neither change it nor make its view depend on its batch."""
    try:
        view = np.asarray(OWN_FILTERS[name].apply(np.array(image[None])))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        place = frames[min(1, len(frames) - 1)]
        raise UserError(
            f"The shape filter '{name}' failed in {Path(place.filename).name}, line {place.lineno}: "
            f"{type(error).__name__}: {error}"
        ) from error
    wanted = (1, *image.shape[:2])
    if view.dtype != np.uint8 or view.shape not in (wanted, (*wanted, 1)):
        raise UserError(
            f"The shape filter '{name}' must turn uint8 (N, H, W, C) into uint8 (N, H, W). "
            f"Of {(1, *image.shape)} it made {view.dtype} {view.shape}."
        )
    return view.reshape(wanted[1:])


def sobel(images: Images) -> Images:
    """The paper's shape view of uint8 (N, H, W, C) images, grey or RGB, as uint8 (N, H, W)."""
    images = np.asarray(images)
    if images.dtype != np.uint8 or images.ndim != 4 or images.shape[3] not in (1, 3) or 0 in images.shape[1:]:
        raise UserError(
            f"Expected uint8 images of shape (N, H, W, 1 or 3), but got {images.dtype} of shape {images.shape}."
        )
    return shape_view(images, "sobel")

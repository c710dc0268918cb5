"""Picture files with more than 8 bits a value. Pillow keeps those of one band only; OpenCV reads the others."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, TiffImagePlugin, UnidentifiedImageError

from ccl.data.own import pictures
from ccl.data.own.depth import Values
from ccl.data.own.pictures import Header, Unreadable

TIFF_STARTS = (b"II*\0", b"MM\0*")


def inspect(file: BinaryIO) -> Header:
    try:
        image = pictures.read_header(file)
    except UnidentifiedImageError:
        file.seek(0)
        if (start := file.read(8))[:4] not in TIFF_STARTS:
            raise
        tags = TiffImagePlugin.ImageFileDirectory_v2(start)  # Pillow has no mode for float colours or doubles
        file.seek(tags.next)
        tags.load(file)
        size = tags[TiffImagePlugin.IMAGEWIDTH], tags[TiffImagePlugin.IMAGELENGTH]
        pictures.require_moderate(size)
        if tags[TiffImagePlugin.BITSPERSAMPLE][0] <= 8:
            raise
        _require_readable(tags)
        return Header(size, True, bool(tags.next))
    if is_deep := _is_deep(image):
        _require_readable(getattr(image, "tag_v2", {}))
    return Header(image.size, is_deep, isinstance(image, TiffImagePlugin.TiffImageFile) and image.is_animated)


def values(file: BinaryIO) -> tuple[Values, bytes | None]:
    """The picture as (H, W, C), and its colour profile."""
    import cv2

    profile = None
    with suppress(UnidentifiedImageError):
        image = pictures.read_header(file)
        if image.mode.startswith(("I", "F")):
            return np.asarray(pictures.upright(image))[..., None], None
        profile = image.info.get("icc_profile")
    file.seek(0)
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # or each unknown tag of each TIFF gets a line
    decoded = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if decoded is None:
        raise Unreadable("damaged, or in a form that cannot be read")
    return decoded[..., None] if decoded.ndim == 2 else decoded[..., [2, 1, 0, 3][: decoded.shape[2]]], profile


def _is_deep(image: Image.Image) -> bool:
    if image.mode.startswith(("I", "F")):
        return True
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        return image.mode.startswith("RGB") and image.tag_v2[TiffImagePlugin.BITSPERSAMPLE][0] > 8
    tiles = getattr(image, "tile", None)
    stored = tiles[0].args if tiles else ""
    return (image.format == "PNG" and ";16" in stored) or (image.format == "PPM" and stored[1:2] == (65535,))


def _require_readable(tags: Mapping[int, Any]) -> None:
    bands = tags.get(TiffImagePlugin.SAMPLESPERPIXEL, 1)
    if bands not in (1, 3, 4) or (bands > 1 and tags.get(TiffImagePlugin.PLANAR_CONFIGURATION) == 2):
        raise Unreadable(f"a TIFF with {bands} separate bands; save the bands that you need in an .npz")

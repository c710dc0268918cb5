"""Turns one picture into 8-bit RGB that looks as it does in an image viewer."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from ccl.data.dataset import Images
from ccl.data.own import limits
from ccl.errors import UserError

Size = tuple[int, int]  # width, height

# Pillow knows more formats, but some of them start outside programs.
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF", "PPM", "JPEG2000", "HEIF")
LIGHT_OBJECT = 200  # mean brightness from which an object would vanish on white


class Header(NamedTuple):
    size: Size
    is_deep: bool = False  # whether a value has more than 8 bits
    has_pages: bool = False


class Unreadable(Exception):
    """Why a file gives no picture."""


def decode_picture(file: BinaryIO, longest_side: int) -> Images:
    """One photo as (H, W, 3), shrunk if need be to `longest_side`, in its own proportions."""
    try:
        with explained():
            image = decode(file, longest_side)
            scale = min(1.0, longest_side / max(image.size))
            return render(image, (max(1, round(image.width * scale)), max(1, round(image.height * scale))))
    except Unreadable as error:
        raise UserError(f"This file cannot be used ({error}). Choose another JPEG or PNG picture.") from error


@contextmanager
def explained() -> Iterator[None]:
    """Report whatever goes wrong with one file as `Unreadable`."""
    try:
        yield
    except Unreadable:
        raise
    except UnidentifiedImageError as error:
        raise Unreadable("not a picture in a supported format") from error
    except Image.DecompressionBombError as error:
        raise Unreadable(f"over the limit of {limits.MAX_PICTURE_PIXELS:,} pixels") from error
    except PermissionError as error:
        raise Unreadable(f"cannot be opened: {error.strerror}") from error
    except Exception as error:  # decoders raise a dozen unrelated types on damaged input
        raise Unreadable(f"damaged: {error}") from error


def read_header(file: BinaryIO, formats: tuple[str, ...] = FORMATS) -> Image.Image:
    image = Image.open(file, formats=_installed(formats))
    require_moderate(image.size)
    return image


@cache
def _installed(formats: tuple[str, ...]) -> list[str]:
    from pillow_heif import register_heif_opener

    Image.init()
    register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
    return [name for name in formats if name in Image.OPEN]


def require_moderate(size: Size) -> None:
    width, height = size
    if width * height > limits.MAX_PICTURE_PIXELS:
        raise Unreadable(f"{width}×{height} is over the limit of {limits.MAX_PICTURE_PIXELS:,} pixels")


def decode(file: BinaryIO, needed_side: int) -> Image.Image:
    """The picture, upright. A large JPEG is decoded at a fraction of its size, which is much faster."""
    image = read_header(file)
    image.draft(None, (2 * needed_side, 2 * needed_side))
    return upright(image)


def upright(image: Image.Image) -> Image.Image:
    image.load()
    with suppress(Exception):  # viewers show a picture whose metadata is damaged
        ImageOps.exif_transpose(image, in_place=True)
    return image


def render(image: Image.Image, size: Size) -> Images:
    """The picture stretched to `size`, as opaque sRGB."""
    profile = image.info.get("icc_profile")
    image = _eight_bit(image)
    if image.has_transparency_data:
        mode = "RGBA"
    elif image.mode in ("L", "RGB", "CMYK"):
        mode = image.mode
    else:
        mode = "RGB"
    image = (image if image.mode == mode else image.convert(mode)).resize(size, Image.Resampling.BILINEAR)
    if mode != "RGBA":
        return np.asarray(_srgb(image, profile))
    colours, opacity = _srgb(image.convert("RGB"), profile), image.getchannel("A")
    return np.asarray(Image.composite(colours, _backdrop(colours, opacity), opacity))


def _eight_bit(image: Image.Image) -> Image.Image:
    """For a picture that stands alone. Pillow's own conversion would clip deep greys at 255, to white."""
    if not image.mode.startswith(("I", "F")):
        return image
    values = np.nan_to_num(np.array(image, dtype=np.float32), copy=False, posinf=0, neginf=0)
    low, high = min(0.0, float(values.min())), float(values.max())
    usual_whites = (1, 255) if image.mode == "F" else (65535,) if image.mode != "I" else (255, 65535)
    white = next((white for white in usual_whites if low == 0 and high <= white), high)
    values -= low
    values *= 255 / ((white - low) or 1)
    return Image.fromarray(values.round().astype(np.uint8))


def _srgb(image: Image.Image, profile: object) -> Image.Image:
    if isinstance(profile, bytes) and (transform := _transform(profile, image.mode)):
        converted = transform.apply(image)
        image = converted.convert("L") if image.mode == "L" else converted
    return image.convert("RGB")


@lru_cache(maxsize=8)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        return ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None  # viewers, too, ignore a profile that is damaged or made for another mode


def _backdrop(colours: Image.Image, opacity: Image.Image) -> Image.Image:
    weights = np.asarray(opacity, dtype=np.float64)
    is_light = (np.asarray(colours.convert("L")) * weights).sum() > LIGHT_OBJECT * weights.sum()
    return Image.new("RGB", colours.size, "black" if is_light else "white")

"""Turns one picture into an input: 8-bit RGB that looks as it does in an image viewer, at training size."""

import io
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from PIL import Image, ImageCms, ImageOps, JpegImagePlugin, TiffImagePlugin, UnidentifiedImageError

from ccl.data.dataset import Fit, Images, Recipe
from ccl.data.own import depth
from ccl.data.own.limits import IMAGE_SIZES, MAX_PICTURE_PIXELS
from ccl.errors import UserError

Size = tuple[int, int]  # width, height

# Pillow knows more formats, but some of them start outside programs.
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF", "PPM", "JPEG2000", "HEIF")
LIGHT_OBJECT = 200  # mean brightness from which an object would vanish on white
TIFF_STARTS = (b"II*\0", b"MM\0*")
DEEP_WEIGHT = 4  # a deep picture is worked on as floats, which take this many times the memory
HUGE_PIXELS, SHRUNK_PIXELS = 60_000_000, 4_000_000
TOO_LARGE = f"over the limit of {MAX_PICTURE_PIXELS:,} pixels"


class Header(NamedTuple):
    size: Size
    weight: int  # the memory that decoding takes, counted in 8-bit pixels
    is_deep: bool  # whether a value has more than 8 bits
    has_pages: bool


class Unreadable(Exception):
    """Why a file gives no picture."""


def to_input(image: Image.Image, recipe: Recipe) -> Images:
    """A picture as (H, W, C), like the images of the dataset that has this recipe. `image` is left as it is."""
    image = _upright(image.copy())
    if recipe.pixel_range and image.mode.startswith(("I", "F")):
        image = from_values(np.asarray(image)[..., None], recipe)
    return padded(fitted(image, recipe), recipe)


def read_input(file: BinaryIO, recipe: Recipe) -> Images:
    """The same for a picture's file, which gives the very pixels that training would get from it."""
    with _refusing():
        if inspect(file).is_deep:
            values, profile = deep_values(file)
            span = recipe.pixel_range or depth.find_span([depth.extremes(values)])
            return to_input(from_values(values, replace(recipe, pixel_range=span), profile), recipe)
        return padded(fitted(decode(file, max(recipe.size)), recipe), recipe)


def decode_picture(file: BinaryIO, longest_side: int, pixels_at_once: int = MAX_PICTURE_PIXELS) -> Images:
    """One photo as (H, W, 3), shrunk if need be to `longest_side`, in its own proportions."""
    with _refusing():
        inspect(file, pixels_at_once)
        image = decode(file, longest_side)
        side = min(longest_side, max(image.size))
        return fitted(image, Recipe((side, side)))


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        with explained():
            yield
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
        raise Unreadable(TOO_LARGE) from error
    except PermissionError as error:
        raise Unreadable(f"cannot be opened: {error.strerror}") from error
    except Exception as error:  # decoders raise a dozen unrelated types on damaged input
        raise Unreadable(f"damaged: {error}") from error


def inspect(file: BinaryIO, pixels_at_once: int = MAX_PICTURE_PIXELS) -> Header:
    """What a file's header tells, if the picture is within the limits."""
    try:
        image = _open(file)
        size, is_deep, tags = image.size, _is_deep(image), getattr(image, "tag_v2", {})
        has_pages = isinstance(image, TiffImagePlugin.TiffImageFile) and image.is_animated
        if not image.info.get("progressive"):  # such a JPEG is held whole, however small it is decoded
            image.draft(None, (2 * IMAGE_SIZES[-1],) * 2)
        decoded = image.size
    except UnidentifiedImageError:
        file.seek(0)
        if (start := file.read(8))[:4] not in TIFF_STARTS:
            raise
        tags = TiffImagePlugin.ImageFileDirectory_v2(start)  # Pillow has no mode for float colours or doubles
        file.seek(tags.next)
        tags.load(file)
        if tags[TiffImagePlugin.BITSPERSAMPLE][0] <= 8:
            raise
        size = decoded = tags[TiffImagePlugin.IMAGEWIDTH], tags[TiffImagePlugin.IMAGELENGTH]
        is_deep, has_pages = True, bool(tags.next)
    if math.prod(size) > MAX_PICTURE_PIXELS:
        raise Unreadable(f"{size[0]}×{size[1]} is {TOO_LARGE}")
    if is_deep:
        _require_readable(tags)
    if math.prod(decoded) > (most := min(pixels_at_once, MAX_PICTURE_PIXELS // (DEEP_WEIGHT if is_deep else 1))):
        raise Unreadable(f"{size[0]}×{size[1]} is over the limit of {most:,} pixels for a picture of this kind")
    return Header(size, math.prod(decoded) * (DEEP_WEIGHT if is_deep else 1), is_deep, has_pages)


def decode(file: BinaryIO, needed_side: int) -> Image.Image:
    """The picture, upright. A large JPEG is decoded at a fraction of its size, which is much faster."""
    image = _open(file)
    if isinstance(image, JpegImagePlugin.JpegImageFile) and _is_unfinished(file):
        raise Unreadable("damaged: it ends in zeros, like an unfinished download")
    image.draft(None, (2 * needed_side, 2 * needed_side))
    if math.prod(image.size) > HUGE_PIXELS:  # each later step would make a copy
        factor = math.sqrt(math.prod(image.size) / SHRUNK_PIXELS)
        size = math.ceil(image.width / factor), math.ceil(image.height / factor)
        image.load()
        image = image.resize(size, Image.Resampling.NEAREST if "A" in image.mode else Image.Resampling.BOX)
    return _upright(image)


def deep_values(file: BinaryIO) -> tuple[depth.PixelValues, bytes | None]:
    """A deep picture as (H, W, C), and its colour profile. Pillow keeps one band's bits; OpenCV reads the others."""
    import cv2

    profile = None
    with suppress(UnidentifiedImageError):
        image = _open(file)
        if image.mode.startswith(("I", "F")):
            return np.asarray(_upright(image))[..., None], None
        profile = image.info.get("icc_profile")
    file.seek(0)
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # or each unknown tag of each TIFF gets a line
    decoded = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if decoded is None:
        raise Unreadable("damaged, or in a form that cannot be read")
    return decoded[..., None] if decoded.ndim == 2 else decoded[..., [2, 1, 0, 3][: decoded.shape[2]]], profile


def from_values(values: depth.PixelValues, recipe: Recipe, profile: bytes | None = None) -> Image.Image:
    kept = depth.eight_bit(
        values if recipe.fourth_band == "opacity" else values[..., :3], recipe.pixel_range or (0, 255)
    )
    image = as_image(kept)
    image.info["icc_profile"] = profile
    return image


def as_image(pixels: Images) -> Image.Image:
    return Image.fromarray(np.asarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels))


def fitted(image: Image.Image, recipe: Recipe) -> Images:
    """The picture as opaque sRGB, resized to fill the recipe's size or, if it is to be padded, to fit into it."""
    profile = image.info.get("icc_profile")
    image = _eight_bit(image.convert("RGB") if recipe.fourth_band == "ignore" and image.mode == "RGBA" else image)
    if image.has_transparency_data:
        mode = "RGBA"
    elif image.mode in ("L", "RGB", "CMYK"):
        mode = image.mode
    else:
        mode = "RGB"
    image = image if image.mode == mode else image.convert(mode)
    if recipe.fit == "crop":
        image = ImageOps.fit(image, recipe.size, Image.Resampling.BILINEAR)
    else:
        image = image.resize(unpadded_size(image.size, recipe.size, recipe.fit), Image.Resampling.BILINEAR)
    if mode != "RGBA":
        return np.asarray(_srgb(image, profile))
    colours, opacity = _srgb(image.convert("RGB"), profile), image.getchannel("A")
    return np.asarray(Image.composite(colours, _backdrop(colours, opacity), opacity))


def unpadded_size(own: Size, size: Size, fit: Fit) -> Size:
    scale = min(size[0] / own[0], size[1] / own[1])
    return (max(1, round(own[0] * scale)), max(1, round(own[1] * scale))) if fit == "pad" else size


def padded(pixels: Images, recipe: Recipe) -> Images:
    """In the middle of a black ground of the recipe's size, with the recipe's channels."""
    if recipe.channels == 1:
        pixels = np.asarray(as_image(pixels).convert("L"))[..., None]
    (width, height), (h, w, channels) = recipe.size, pixels.shape
    top, left = (height - h) // 2, (width - w) // 2
    ground = np.zeros((height, width, channels), np.uint8)
    ground[top : top + h, left : left + w] = pixels
    return ground


def _open(file: BinaryIO) -> Image.Image:
    return Image.open(file, formats=_formats())


@cache
def _formats() -> list[str]:
    from pillow_heif import register_heif_opener

    Image.init()
    register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
    # Pillow's own limit lies below a phone's largest photos, and can only be set for the whole process.
    Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MAX_PICTURE_PIXELS)
    return [name for name in FORMATS if name in Image.OPEN]


def _is_unfinished(jpeg: BinaryIO) -> bool:
    """Zeros are valid JPEG data, so the decoder does not notice that the last scan never ends."""
    jpeg.seek(max(jpeg.seek(0, io.SEEK_END) - 512, 0))
    if any(jpeg.read()):
        return False
    jpeg.seek(0)
    content = jpeg.read()
    return content.rfind(b"\xff\xda") > content.rfind(b"\xff\xd9")


def _upright(image: Image.Image) -> Image.Image:
    image.load()
    with suppress(Exception):  # viewers show a picture whose metadata is damaged
        ImageOps.exif_transpose(image, in_place=True)
    return image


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

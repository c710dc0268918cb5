"""Decodes many pictures into one array."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np
from PIL import Image

from ccl.data.dataset import Images
from ccl.data.own import cores, deep_pictures, depth, limits, pictures
from ccl.data.own.containers.files import File
from ccl.data.own.cores import Picture
from ccl.data.own.pictures import Header, Size, Unreadable
from ccl.data.own.pool import Progress
from ccl.data.own.reading import FourthBand, Reading
from ccl.data.own.report import Notes, Span
from ccl.data.storage import allocate
from ccl.errors import UserError


@dataclass
class Decoded:
    images: Images  # a deep picture's place is empty until `scale` has filled it
    pictures: list[Picture] = field(default_factory=list)
    extremes: dict[int, depth.Extremes] = field(default_factory=dict)  # of the deep ones, by row
    broken: dict[str, str] = field(default_factory=dict)
    veiled: bool = False  # whether a picture has an opacity that may rather be a measurement


class _SizesDiffer(Exception):
    """The pictures cannot keep their own size."""


def with_headers(files: Sequence[File], inspect: Callable[[BinaryIO], Header]) -> tuple[list[Picture], dict[File, str]]:
    """The pictures, and the other files with the reason why each is none."""
    found, others, pixels = [], {}, 0
    for file in files:
        try:
            with pictures.explained(), file.open() as stream:
                (width, height), is_deep, has_pages = inspect(stream)
        except Unreadable as error:
            others[file] = str(error)
            continue
        found.append(Picture(file, width * height, is_deep, has_pages))
        pixels += width * height
        limits.require_within(pixels, limits.MAX_TOTAL_PIXELS, "or more pixels")
    return found, others


def decode(found: list[Picture], reading: Reading, progress: Progress) -> Decoded:
    """Unless a size is asked for, small pictures that share one keep it."""
    try:
        return _decode(found, reading.size, reading, progress)
    except _SizesDiffer:
        return _decode(found, reading.common_size, reading, progress)


def scale(decoded: Decoded, span: Span, fourth_band: FourthBand | None, progress: Progress, notes: Notes) -> None:
    """Read the deep pictures again, now that their range is known. Keeping them would take too much memory."""
    height, width = decoded.images.shape[1:3]

    def render(stream: BinaryIO, is_deep: bool) -> tuple[Images, int, bool]:
        values, profile = deep_pictures.values(stream)
        kept = depth.eight_bit(values if fourth_band == "opacity" else values[..., :3], span)
        image = Image.fromarray(kept[..., 0] if kept.shape[2] == 1 else kept)
        image.info["icc_profile"] = profile
        return pictures.render(image, (width, height)), values.shape[2], bool(np.isnan(values).any())

    rows = list(decoded.extremes)
    results = cores.each(render, [decoded.pictures[row] for row in rows])
    for done, (row, result) in enumerate(zip(rows, results, strict=True), 1):
        if isinstance(result, Unreadable):
            raise UserError(f"{decoded.pictures[row].file.path} changed while it was read. Try again.")
        decoded.images[row], bands, has_gaps = result
        if bands == 4:
            depth.mention_fourth_band(fourth_band, notes)
        if has_gaps:
            notes.warn("Some pixels are NaN, and are read as black.")
        progress(done, len(rows))


def _decode(found: list[Picture], size: Size | None, reading: Reading, progress: Progress) -> Decoded:
    def render(stream: BinaryIO, is_deep: bool) -> tuple[Size, Images | depth.Extremes | None, bool]:
        if is_deep:
            values, _ = deep_pictures.values(stream)
            return size or (values.shape[1], values.shape[0]), depth.extremes(values), False
        image = pictures.decode(stream, max(size or (reading.kept_side,)))
        veiled = image.mode == "RGBA" and (image.format == "TIFF" or np.max(image.getchannel("A").getextrema()) < 255)
        if reading.fourth_band == "ignore" and image.mode == "RGBA":
            image = image.convert("RGB")
        can_stay = size or max(image.size) <= reading.kept_side
        return size or image.size, pictures.render(image, size or image.size) if can_stay else None, veiled

    decoded = Decoded(_allocate(len(found) if size else 0, size or (1, 1)))
    for done, (picture, result) in enumerate(zip(found, cores.each(render, found), strict=True), 1):
        if isinstance(result, Unreadable):
            decoded.broken[picture.file.path] = str(result)
        else:
            (width, height), content, veiled = result
            if content is None or (not size and max(width, height) > reading.kept_side):
                raise _SizesDiffer
            if not len(decoded.images):
                decoded.images = _allocate(len(found), (width, height))
            if decoded.images.shape[1:3] != (height, width):
                raise _SizesDiffer
            if isinstance(content, tuple):
                decoded.extremes[len(decoded.pictures)] = content
            else:
                decoded.images[len(decoded.pictures)] = content
            decoded.pictures.append(picture)
            decoded.veiled |= veiled
        progress(done, len(found))
    decoded.images = decoded.images[: len(decoded.pictures)]
    return decoded


def _allocate(count: int, size: Size) -> Images:
    width, height = size
    limits.require_room(count, height, width)
    return allocate((count, height, width, 3))

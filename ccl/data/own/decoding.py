"""Decodes many picture files into one array, on all cores."""

import io
import signal
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import BinaryIO, TypeVar

import numpy as np

from ccl.data.dataset import Images, Indices, Recipe
from ccl.data.own import depth, limits, pictures, splitting
from ccl.data.own.files import File
from ccl.data.own.names import PICTURE_SUFFIX, natural, some
from ccl.data.own.pictures import Header, Size, Unreadable
from ccl.data.own.reading import Notes, Place, Pool, Reading, ReadProgress, Role, unclear
from ccl.data.storage import allocate
from ccl.errors import UserError

Result = TypeVar("Result")
Decoder = Callable[[BinaryIO, Header], Result]

# Pillow lets other threads run while it decodes. But a small picture's time goes to Python, which only processes share.
SMALL_PIXELS, SMALL_BYTES = 100 * 100, 100_000
PICTURES_PER_PROCESS = 2000  # fewer do not repay its start
BATCH, SMALL_BATCH = 16, 1024  # pictures for each core at a time, so that memory stays bounded and a stop is quick


@dataclass(frozen=True, slots=True)
class PictureFile:
    file: File
    header: Header


@dataclass
class _Decoded:
    images: Images  # a deep picture's place is empty until its range is known
    files: list[PictureFile] = field(default_factory=list)
    sizes: list[Size] = field(default_factory=list)  # without padding
    extremes: dict[int, depth.Extremes] = field(default_factory=dict)  # of the deep ones, by row
    broken: dict[str, str] = field(default_factory=dict)
    has_opacity: bool = False  # that may rather be a measurement


def with_headers(files: Sequence[File], notes: Notes) -> tuple[list[PictureFile], dict[File, str]]:
    """The pictures, and the other files with the reason why each is none."""
    found, others, pixels = [], {}, 0
    for file in files:
        header = _attempt(pictures.inspect, file.open, notes.limits.pixels_at_once)
        if isinstance(header, Unreadable):
            others[file] = str(header)
            continue
        found.append(PictureFile(file, header))
        pixels += header.size[0] * header.size[1]
        limits.require_within(pixels, notes.limits.total_pixels, "or more pixels")
    _warn_of_unreadable([file.path for file in others if PICTURE_SUFFIX.search(file.path)], notes)
    return found, others


def _warn_of_unreadable(paths: list[str], notes: Notes) -> None:
    if paths:
        notes.warn(f"Pictures that cannot be read are left out ({len(paths):,}): {some(paths, 3)}.")


def pool_of(
    found: list[PictureFile],
    places: Mapping[str, Place],
    reading: Reading,
    progress: ReadProgress,
    notes: Notes,
    class_order: Sequence[str] = (),
) -> Pool:
    found = [picture for picture in found if picture.file.path in places]
    classes = _ordered((places[picture.file.path].label for picture in found), class_order)
    domains = _ordered(places[picture.file.path].domain for picture in found)
    with unclear(notes):
        limits.require_within(len(classes), limits.MAX_CLASSES, "classes", "Check where the classes are taken from.")
    decoded = _decode(found, reading, not (reading.image_size or reading.like), progress, notes)
    for path, reason in decoded.broken.items():
        notes.skip(path, reason)
    _warn_of_unreadable(list(decoded.broken), notes)
    origins = [picture.file.path for picture in decoded.files]
    pool = Pool(
        decoded.images,
        origins,
        np.array([places[path].role for path in origins], dtype=np.int64),
        _positions([places[path].label for path in origins], classes),
        classes,
        _positions([places[path].domain for path in origins], domains),
        domains,
        np.array(decoded.sizes, dtype=np.int64),
    )
    if decoded.extremes:
        _fill_deep(decoded, splitting.complete_roles(pool, Notes()), reading, progress, notes)
    if stacks := [picture.file.path for picture in decoded.files if picture.header.has_pages]:
        notes.warn(f"Only the first page is read of TIFF files that have several: {some(stacks, 3)}.")
    notes.choices.has_fourth_band |= decoded.has_opacity
    if decoded.has_opacity and not reading.fourth_band:
        notes.warn("The pictures' fourth band is read as opacity. Set fourth_band=ignore if it is a measurement.")
    return pool


def _decode(
    found: list[PictureFile], reading: Reading, may_keep: bool, progress: ReadProgress, notes: Notes
) -> _Decoded:
    """Small pictures that share one size may keep it. That is tried first, since only decoding shows a turned one."""

    def recipe_for(own: Size) -> Recipe:
        return Recipe(reading.size_for(own if may_keep else None), 3, reading.fit, None, reading.fourth_band)

    def render(stream: BinaryIO, header: Header) -> tuple[Size, Images | depth.Extremes, bool]:
        if header.is_deep:
            values, _ = pictures.deep_values(stream)
            return (values.shape[1], values.shape[0]), depth.extremes(values), False
        image = pictures.decode(stream, reading.kept_side if may_keep else max(reading.size_for(None)))
        opacity = image.mode == "RGBA" and (image.format == "TIFF" or np.max(image.getchannel("A").getextrema()) < 255)
        recipe = recipe_for(image.size)
        return image.size, pictures.padded(pictures.fitted(image, recipe), recipe), bool(opacity)

    if not may_keep:
        notes.limits.require_room(len(found), *reading.size_for(None))
    decoded, first = _Decoded(allocate((0, 1, 1, 3))), None
    for done, (picture, result) in enumerate(zip(found, _each(render, found, notes), strict=True), 1):
        if isinstance(result, Unreadable):
            decoded.broken[picture.file.path] = str(result)
        else:
            own, content, has_opacity = result
            if may_keep and (max(own) > reading.kept_side or own != (first or own)):
                return _decode(found, reading, False, progress, notes)
            width, height = size = recipe_for(own).size
            if first is None:
                notes.limits.require_room(len(found), height, width)
                decoded.images, first = allocate((len(found), height, width, 3)), own
            if isinstance(content, depth.Extremes):
                decoded.extremes[len(decoded.files)] = content
            else:
                decoded.images[len(decoded.files)] = content
            decoded.files.append(picture)
            decoded.sizes.append(pictures.unpadded_size(own, size, reading.fit))
            decoded.has_opacity |= has_opacity
        progress(done, len(found))
    decoded.images = decoded.images[: len(decoded.files)]
    return decoded


def _fill_deep(decoded: _Decoded, roles: Indices, reading: Reading, progress: ReadProgress, notes: Notes) -> None:
    """Read the deep pictures again, now that their range can be known. Keeping them would take too much memory."""
    training = [each for row, each in decoded.extremes.items() if roles[row] == Role.TRAIN]
    span = depth.choose_span(reading.deep_range, training, list(decoded.extremes.values()), notes)
    height, width = decoded.images.shape[1:3]
    recipe = Recipe((width, height), 3, reading.fit, span, reading.fourth_band)

    def render(stream: BinaryIO, header: Header) -> tuple[Images, int, bool]:
        values, profile = pictures.deep_values(stream)
        pixels = pictures.fitted(pictures.from_values(values, recipe, profile), recipe)
        return pictures.padded(pixels, recipe), values.shape[2], bool(np.isnan(values).any())

    rows = list(decoded.extremes)
    results = _each(render, [decoded.files[row] for row in rows], notes)
    for done, (row, result) in enumerate(zip(rows, results, strict=True), 1):
        if isinstance(result, Unreadable):
            raise UserError(f"{decoded.files[row].file.path} changed while it was read. Try again.")
        decoded.images[row], bands, has_gaps = result
        if bands == 4:
            depth.mention_fourth_band(reading.fourth_band, notes)
        if has_gaps:
            notes.warn("Some pixels are NaN, and are read as black.")
        progress(done, len(rows))
    if plain := [picture.file.path for picture in decoded.files if not picture.header.is_deep]:
        notes.warn(f"Some pictures have 8 bits and are not scaled like the others: {some(plain, 3)}.")


def _each(work: Decoder[Result], found: Sequence[PictureFile], notes: Notes) -> Iterator[Result | Unreadable]:
    """The results, in the order of the pictures."""
    import joblib

    heaviest = max([1, *(picture.header.weight for picture in found)])
    cores = min(joblib.cpu_count(), notes.limits.pixels_at_once // heaviest)
    are_small = heaviest < SMALL_PIXELS and all(picture.file.size < SMALL_BYTES for picture in found)
    cores = max(min(cores, len(found) // PICTURES_PER_PROCESS) if are_small else cores, 1)

    def job(picture: PictureFile) -> object:
        if not are_small or cores == 1:
            return joblib.delayed(_attempt)(work, picture.file.open, picture.header)
        content = _attempt(lambda stream, _: stream.read(), picture.file.open, None)  # an archive cannot be sent
        if isinstance(content, Unreadable):
            return joblib.delayed(Unreadable)(str(content))
        return joblib.delayed(_attempt)(work, partial(io.BytesIO, content), picture.header)

    step = cores * (SMALL_BATCH if are_small else BATCH)
    deaf = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}  # Ctrl-C is for this process
    with joblib.Parallel(cores, prefer="processes" if are_small else "threads", **deaf) as parallel:
        for start in range(0, len(found), step):
            yield from parallel(map(job, found[start : start + step]))


def _attempt(work: Callable[..., Result], opener: Callable[[], BinaryIO], argument: object) -> Result | Unreadable:
    try:
        with pictures.explained(), opener() as stream:
            return work(stream, argument)
    except Unreadable as error:
        return Unreadable(str(error))  # without the traceback, which holds the picture


def _ordered(names: Iterable[str], first: Sequence[str] = ()) -> list[str]:
    return list(dict.fromkeys([*first, *sorted(set(names), key=natural)]))


def _positions(names: list[str], order: list[str]) -> Indices:
    position = {name: i for i, name in enumerate(order)}
    return np.array([position[name] for name in names], dtype=np.int64)

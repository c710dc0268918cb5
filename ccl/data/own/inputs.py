"""New pictures for a trained network: files, folders, archives, Pillow images and arrays, one at a time."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from ccl.data.dataset import Images, Recipe, Span
from ccl.data.own import depth, files, pictures
from ccl.data.own.reading import Notes
from ccl.errors import UserError
from ccl.paths import expanded

Picture = Image.Image | ArrayLike
Source = str | os.PathLike[str] | Picture

ARCHIVES = (".zip", *files.TAR_SUFFIXES)
PLAIN_SPANS = ((0, 1), (0, 255))


class Input(NamedTuple):
    path: str | None  # None for a picture that was given in memory
    pixels: Images | None
    problem: str = ""  # why there are no pixels


def read_inputs(sources: Source | Iterable[Source], recipe: Recipe) -> Iterator[Input]:
    """One for each source, in their order. A folder or an archive gives one for each of its files."""
    for source in _several(sources):
        path = os.fspath(source) if isinstance(source, str | os.PathLike) else None
        try:
            yield from [Input(None, as_input(source, recipe))] if path is None else _at(path, recipe)
        except UserError as error:
            yield Input(path, None, str(error))
        except OSError as error:
            yield Input(path, None, f"It cannot be opened: {error.strerror}.")


def as_input(picture: Picture, recipe: Recipe) -> Images:
    """A Pillow image, an array or a tensor, as the uint8 (H, W, C) that training would have made of it."""
    try:
        with pictures.explained():
            if isinstance(picture, Image.Image):
                return pictures.to_input(picture, recipe)
    except pictures.Unreadable as error:
        raise UserError(f"It cannot be used ({error}).") from error
    values = _channels_last(_array(picture))
    scale = replace(recipe, pixel_range=_span(values, recipe), fourth_band=recipe.fourth_band or "opacity")
    return pictures.to_input(pictures.from_values(values, scale), recipe)


def _several(sources: Any) -> Iterable[Any]:
    if isinstance(sources, str | os.PathLike | Image.Image) or not isinstance(sources, Iterable):
        return [sources]
    match tuple(getattr(sources, "shape", ())):
        case (_, _) | (_, _, 1 | 3 | 4):
            return [sources]
        case (3, _, _) as shape:
            raise UserError(
                f"An array of shape {shape} may be one colour picture or three grey ones. "
                "Give [array] for one, or list(array) for three."
            )
    return sources


def _at(given: str, recipe: Recipe) -> Iterator[Input]:
    path = expanded(Path(given))
    if not (given and path.exists()):
        raise UserError("There is no such file or folder.")
    if not (path.is_dir() or path.is_file()):
        raise UserError("It is not a regular file.")
    if path.is_file() and not path.name.lower().endswith(ARCHIVES):
        yield _read(given, files.on_disk(path), recipe)
        return
    notes = Notes()
    with files.listing(path, None, notes) as listed:
        for file in listed.files:
            yield _read(str(Path(given, file.path)), file, recipe)
    lost = [skipped for skipped in notes.skipped if skipped.reason != files.HIDDEN]
    yield from (Input(str(Path(given, one.path)), None, f"It is left out ({one.reason}).") for one in lost)
    if not (listed.files or lost):
        raise UserError("It holds no files.")


def _read(path: str, file: files.File, recipe: Recipe) -> Input:
    try:
        with pictures.explained(), file.open() as stream:
            try:
                return Input(path, pictures.read_input(stream, recipe))
            except UserError as error:
                return Input(path, None, f"It cannot be used ({error.__cause__}).")
    except pictures.Unreadable as error:
        return Input(path, None, f"It cannot be used ({error}).")


def _array(picture: Any) -> NDArray[Any]:
    try:
        values = np.asarray(picture.numpy(force=True) if hasattr(picture, "detach") else picture)
    except (ValueError, TypeError):
        values = np.array(None)
    if values.dtype.kind not in "buif":
        raise UserError(f"It is a {type(picture).__name__}, not a path, a Pillow image or an array of numbers.")
    return values


def _channels_last(values: NDArray[Any]) -> NDArray[Any]:
    match values.shape:
        case (_, _) if values.size:
            return values[..., None]
        case (_, _, 1 | 3 | 4) if values.size:
            return values
        case (1 | 3 | 4, _, _) if values.size:
            return values.transpose(1, 2, 0)
    raise UserError(f"Its shape {values.shape} is not that of a picture: (H, W), (H, W, C) or (C, H, W).")


def _span(values: NDArray[Any], recipe: Recipe) -> Span:
    """Black and white: those of the training images or, if they were plain, what the values' type suggests."""
    trained, colours = recipe.pixel_range, values[..., :3]
    if trained and trained not in PLAIN_SPANS and (values.dtype != np.uint8 or 0 <= trained[0] < trained[1] <= 255):
        return trained
    if not np.isfinite(colours).all():
        raise UserError("It holds NaN or infinite values.")
    low, high = float(colours.min()), float(colours.max())
    for white in depth.USUAL_WHITES:
        if low >= -depth.OVERSHOOT * max(high, 1) and high <= (1 + depth.OVERSHOOT) * white:
            return depth.find_span([depth.extremes(values)]) if white > 255 else (0, white)
    raise UserError(
        f"Its values run from {depth.show((low, high))}. Give them from 0 to 1 or 0 to 255, without Normalize."
    )

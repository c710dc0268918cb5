"""Reads an .npz file: which arrays it holds, what their axes and values mean, and what their labels are called."""

import math
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import compress
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ccl.data.dataset import Images, Indices, Recipe, Span
from ccl.data.own import depth, limits, pictures, splitting
from ccl.data.own.files import open_zip
from ccl.data.own.names import composed, natural, some
from ccl.data.own.pictures import unpadded_size
from ccl.data.own.reading import Notes, Pool, Reading, ReadProgress, Role
from ccl.data.storage import allocate
from ccl.errors import UserError

CONTENTS = {"x": ("x", "images", "data"), "y": ("y", "labels", "targets")}
SPLITS = {
    Role.TRAIN: ("train", ""),
    Role.VALIDATION: ("val", "valid", "validation"),
    Role.TEST: ("test",),
}
CLASS_NAMES = ("classes", "classnames", "labelnames", "targetnames")
EXPECTED = "Save it with numpy.savez(file, x_train=…, y_train=…, x_test=…, y_test=…); classes=… is optional."
CHANNELS = (1, 3, 4)
VALUES_AT_A_TIME = 1_000_000


def is_npz(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() == ".npz"


def read_npz(path: Path, reading: Reading, progress: ReadProgress, notes: Notes) -> Pool:
    with open_zip(path) as archive:
        keys = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
        pairs = _pairs(keys, path)
        names_key = _find(keys, CLASS_NAMES)
        used = [key for pair in pairs.values() for key in pair] + ([names_key] if names_key else [])
        _require_loadable(archive, used, [x for x, _ in pairs.values()], notes)
        arrays = {key: _load(archive, key) for key in used}
    for key in set(keys) - set(used):
        notes.skip(key, "not one of the arrays that are read")

    pairs = {role: (x, y) for role, (x, y) in pairs.items() if arrays[x].size or arrays[y].size}
    if not pairs:
        raise UserError(f"The arrays in '{path.name}' are empty. {EXPECTED}")
    stacks = {x: _as_pictures(x, arrays[x], notes) for x, _ in pairs.values()}
    for x, y in pairs.values():
        if arrays[y].shape[:1] != stacks[x].shape[:1]:
            raise UserError(
                f"{x} has shape {arrays[x].shape} and {y} has shape {arrays[y].shape}. "
                "The first axis of both must count the images."
            )
    labels, classes = _number_labels(
        {y: arrays[y] for _, y in pairs.values()}, arrays[names_key] if names_key else None, notes
    )
    shapes = [(stack.shape[2], stack.shape[1]) for stack in stacks.values()]
    width, height = size = reading.size_for(shapes[0] if len(set(shapes)) == 1 else None)
    notes.limits.require_room(len(labels), height, width)
    origins = [f"{key}[{i}]" for key, stack in stacks.items() for i in range(len(stack))]
    counts = [len(stack) for stack in stacks.values()]
    roles = np.repeat(np.array(list(pairs), dtype=np.int64), counts)
    sizes = np.repeat([unpadded_size(shape, size, reading.fit) for shape in shapes], counts, axis=0)
    images = allocate((len(labels), height, width, 3))
    pool = Pool(images, origins, roles, labels, classes, np.zeros_like(labels), sizes=sizes)
    notes.classes_from = f"the array {next(iter(pairs.values()))[1]}"

    if any(stack.shape[3] == 4 for stack in stacks.values()):
        depth.mention_fourth_band(reading.fourth_band, notes)
    if reading.fourth_band != "opacity":
        stacks = {key: stack[..., :3] for key, stack in stacks.items()}
    is_training = splitting.complete_roles(pool, Notes()) == Role.TRAIN
    is_deep = all(stack.dtype.itemsize > 1 for stack in stacks.values())
    spans = _spans_of(stacks, is_training, reading.deep_range if is_deep else reading.pixel_range, notes)
    _fill(pool.images, stacks, spans, Recipe(size, fit=reading.fit), progress)
    return pool


def _find(keys: list[str], spellings: tuple[str, ...]) -> str | None:
    found = [key for key in keys if re.sub(r"[ _-]", "", key.casefold()) in spellings]
    if len(found) > 1:
        raise UserError(f"The arrays {some(found)} seem to mean the same. Keep one of them.")
    return found[0] if found else None


def _pairs(keys: list[str], path: Path) -> dict[Role, tuple[str, str]]:
    """The keys of the images and the labels of each split."""
    pairs = {}
    for role, splits in SPLITS.items():
        x, y = (
            _find(keys, tuple(name for a in words for b in splits for name in (a + b, b + a)))
            for words in CONTENTS.values()
        )
        if x and y:
            pairs[role] = (x, y)
        elif x or y or role is Role.TRAIN:
            missing = f"{'y' if x else 'x'}_{splits[0]}"
            raise UserError(f"'{path.name}' has no {missing}; it holds {some(keys, 8) or 'no array'}. {EXPECTED}")
    return pairs


@contextmanager
def _reading(key: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, EOFError, TokenError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f"The array {key} is damaged ({error}). Save the file again.") from error


def _require_loadable(archive: zipfile.ZipFile, keys: list[str], image_keys: list[str], notes: Notes) -> None:
    """NumPy allocates whatever a header declares, so the headers are judged first."""
    total = images = 0
    for key in keys:
        with _reading(key), archive.open(f"{key}.npy") as file:
            is_short = np.lib.format.read_magic(file) == (1, 0)
            read = np.lib.format.read_array_header_1_0 if is_short else np.lib.format.read_array_header_2_0
            shape, _, dtype = read(file)
        if dtype.hasobject:
            raise UserError(
                f"{key} holds pickled Python objects, which could run code and are not loaded. "
                "Save names with .astype(str), and images as one array of numbers or as files in folders."
            )
        if not shape:
            raise UserError(f"{key} is a single value, not an array. {EXPECTED}")
        total += abs(math.prod(shape)) * max(1, dtype.itemsize)
        limits.require_within(shape[0], limits.MAX_FILES, f"rows in {key}")
        images += shape[0] if key in image_keys else 0
    limits.require_within(images, limits.MAX_FILES, "images")
    limits.require_within(total, notes.limits.array_bytes, "bytes of arrays", "Save fewer images, or as uint8.")


def _load(archive: zipfile.ZipFile, key: str) -> NDArray[Any]:
    with _reading(key), archive.open(f"{key}.npy") as file:
        return np.lib.format.read_array(file, allow_pickle=False)


# Images


def _as_pictures(key: str, array: NDArray[Any], notes: Notes) -> NDArray[Any]:
    """A view of `array` as (N, H, W, C)."""
    if array.dtype.kind not in "buif":
        raise UserError(f"{key} holds {array.dtype} values. Save the pixels as numbers, best as uint8.")
    view = _channels_last(array)
    if view is None or not view.size:
        raise UserError(
            f"{key} has shape {array.shape}, which does not tell rows, columns and channels apart. "
            "Reshape it to (images, height, width) or (images, height, width, 3)."
        )
    _, height, width, _ = view.shape
    limits.require_within(height * width, notes.limits.pixels_at_once, "pixels in an image", "Shrink them.")
    if array.ndim == 2:
        notes.warn(f"Rows of {height * width} values are read as grey images of {width}×{height}.")
    return view


def _channels_last(array: NDArray[Any]) -> NDArray[Any] | None:
    match array.shape:
        case (count, values) if math.isqrt(values) ** 2 == values:
            return array.reshape(count, math.isqrt(values), math.isqrt(values), 1)
        case (_, height, width) if height not in (1, 3) and width not in (1, 3):
            return array[..., None]
        case (_, first, _, last) if last in CHANNELS and first not in (1, 3):
            return array
        case (_, first, _, last) if first in CHANNELS and last not in CHANNELS:
            return array.transpose(0, 2, 3, 1)
    return None


def _spans_of(
    stacks: dict[str, NDArray[Any]], is_training: NDArray[np.bool_], asked: str | None, notes: Notes
) -> dict[str, Span]:
    """Black and white in each stack. `is_training` has an entry for every image of all stacks."""
    spans: dict[str, Span] = {}
    extremes: dict[str, list[depth.Extremes]] = {}
    training: list[depth.Extremes] = []
    starts = np.cumsum([len(stack) for stack in stacks.values()])
    for (key, stack), trained in zip(stacks.items(), np.split(is_training, starts), strict=False):
        if not math.isfinite(float(stack.min()) + float(stack.max())):
            raise UserError(f"{key} holds NaN or infinite values. Replace them, or leave those images out.")
        if stack.dtype in (np.uint8, np.bool_) and not asked:
            spans[key] = 0, 1 if stack[..., :3].max() == 1 else 255
        else:
            extremes[key] = [depth.extremes(image) for image in stack]
            training += compress(extremes[key], trained)
    # Dividing only one of the splits by 255 is a common slip.
    own = {key: depth.find_span(found) for key, found in extremes.items()} | spans
    if not asked and set(own.values()) == {(0, 1), (0, 255)}:
        ranges = ", ".join(f"{key} as {depth.show(own[key])}" for key in stacks)
        notes.warn(f"Pixel values are read in these ranges: {ranges}.")
        return own
    if extremes:
        everything = [each for found in extremes.values() for each in found]
        shared = depth.choose_span(asked, training, everything, notes)
        if set(spans.values()) - {shared}:
            notes.warn(f"{some(list(spans))} has 8 bits, and is not scaled like {some(list(extremes))}.")
        spans |= dict.fromkeys(extremes, shared)
    return spans


def _fill(
    images: Images, stacks: dict[str, NDArray[Any]], spans: dict[str, Span], recipe: Recipe, progress: ReadProgress
) -> None:
    """Convert the stacks into `images`, a few at a time, so that no second float copy is made."""
    height, width = images.shape[1:3]
    done = 0
    for key, stack in stacks.items():
        step = max(1, VALUES_AT_A_TIME // stack[0].size)
        for start in range(0, len(stack), step):
            chunk = depth.eight_bit(stack[start : start + step], spans[key])
            if chunk.shape[1:] not in ((height, width, 1), (height, width, 3)):
                fitted = (pictures.fitted(pictures.as_image(one), recipe) for one in chunk)
                chunk = np.stack([pictures.padded(pixels, recipe) for pixels in fitted])
            images[done : done + len(chunk)] = chunk
            done += len(chunk)
            progress(done, len(images))


# Labels


def _number_labels(
    arrays: dict[str, NDArray[Any]], class_names: NDArray[Any] | None, notes: Notes
) -> tuple[Indices, list[str]]:
    """The labels of all `arrays`, one after another, and the classes that they point to."""
    labels = [label for key, array in arrays.items() for label in _plain(key, array)]
    found = set(labels)
    limits.require_within(len(found), limits.MAX_CLASSES, "different labels", "Labels must be classes.")
    one_hot_widths = {array.shape[1] for array in arrays.values() if array.size > len(array)}
    if len({type(label) for label in found}) > 1 or len(one_hot_widths) > 1:
        raise UserError(f"{some(list(arrays))} write their labels in different ways. Use one way for all.")
    names = None if class_names is None else _distinct(_texts("classes", class_names))
    if isinstance(labels[0], str):
        meaning: dict[Any, str] = {name: name for name in _order_of_texts(found, names)}
    else:
        meaning = _names_of_numbers(sorted(found), names, notes)
    position = {label: i for i, label in enumerate(meaning)}
    return np.array([position[label] for label in labels], dtype=np.int64), list(meaning.values())


def _plain(key: str, array: NDArray[Any]) -> list[Any]:
    """One int or one str for each image."""
    is_numeric = array.dtype.kind in "buif"
    if array.size == len(array) and array.dtype.kind in "US":
        return _texts(key, array)
    if array.size == len(array) and is_numeric:
        if array.dtype.kind == "f" and not (np.isfinite(array) & (array == array.round())).all():
            raise UserError(f"{key} holds fractions or NaN. Give each image one whole number or one name.")
        return [int(label) for label in array.ravel().tolist()]
    if array.ndim == 2 and is_numeric and ((array == 1).sum(1) == 1).all() and ((array != 0).sum(1) == 1).all():
        return array.argmax(axis=1).tolist()
    raise UserError(
        f"{key} ({array.dtype}, shape {array.shape}) is neither one label for each image nor one-hot. "
        "Give each image one whole number or one name."
    )


def _texts(key: str, array: NDArray[Any]) -> list[str]:
    values = array.ravel().tolist()
    try:
        texts = [composed(v.decode() if isinstance(v, bytes) else str(v)).strip() for v in values]
    except UnicodeDecodeError as error:
        raise UserError(f"{key} holds bytes that are not UTF-8. Save the names as str.") from error
    if "" in texts:
        raise UserError(f"{key}[{texts.index('')}] is an empty name. Name it, or leave it out.")
    return texts


def _distinct(names: list[str]) -> list[str]:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise UserError(f"classes repeats {some(repeated)}. List each class once, in the order of the labels.")
    return names


def _order_of_texts(found: set[str], names: list[str] | None) -> list[str]:
    if names is None:
        return sorted(found, key=natural)
    if unknown := sorted(found - set(names)):
        raise UserError(f"The labels {some(unknown)} are not in classes. Add them, or leave classes out.")
    return names


def _names_of_numbers(found: list[int], names: list[str] | None, notes: Notes) -> dict[int, str]:
    low, high = found[0], found[-1]
    if low < 0 and found != [-1, 1]:
        raise UserError(f"The label {low} is negative, which often means unlabelled. Leave those images out.")
    if names is None:
        return {label: str(label) for label in found}
    if len(names) == len(found):
        if found != list(range(len(found))) and names != list(map(str, found)):
            notes.warn(
                f"The labels run from {low} to {high}, and get the {len(names)} names in order: label {low} is named "
                f"'{names[0]}', and label {high} is named '{names[-1]}'. If that is wrong, reorder classes."
            )
        return dict(zip(found, names, strict=True))
    if low == 0 and high < len(names):
        return dict(enumerate(names))
    if low > 0 and high <= len(names):
        first = int(high == len(names))
        notes.warn(
            f"Some classes have no label, so check the names: labels are taken to count from {first}, "
            f"which makes {low} '{names[low - first]}'."
        )
        return dict(enumerate(names, first))
    raise UserError(
        f"classes has {len(names)} names, but there are {len(found)} different labels, from {low} to {high}. "
        "Give one name for each label, in the order of the labels."
    )

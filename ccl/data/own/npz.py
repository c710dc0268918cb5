"""Reads an .npz file of image and label arrays."""

import math
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ccl.data.dataset import Recipe
from ccl.data.own import depth, limits, splitting
from ccl.data.own.array_images import as_pictures, fill, spans_of
from ccl.data.own.array_labels import number_labels
from ccl.data.own.containers.zips import open_zip
from ccl.data.own.names import some
from ccl.data.own.pictures import unpadded_size
from ccl.data.own.reading import Notes, Pool, Progress, Reading, Role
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


def is_npz(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() == ".npz"


def read_npz(path: Path, reading: Reading, progress: Progress, notes: Notes) -> Pool:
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
    stacks = {x: as_pictures(x, arrays[x], notes) for x, _ in pairs.values()}
    for x, y in pairs.values():
        if arrays[y].shape[:1] != stacks[x].shape[:1]:
            raise UserError(
                f"{x} has shape {arrays[x].shape} and {y} has shape {arrays[y].shape}. "
                "The first axis of both must count the images."
            )
    labels, classes = number_labels(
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
    spans = spans_of(stacks, is_training, reading.pixel_range, notes)
    fill(pool.images, stacks, spans, Recipe(size, fit=reading.fit), progress)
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

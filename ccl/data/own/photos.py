"""Reads a folder or zip of picture files, one picture at a time."""

from collections import Counter
from pathlib import Path

import numpy as np

from ccl.data.dataset import Images, Indices
from ccl.data.own import layout, limits, pictures
from ccl.data.own.files import File, listing
from ccl.data.own.names import natural
from ccl.data.own.pictures import Size, Unreadable
from ccl.data.own.pool import Pool, Progress
from ccl.data.own.report import Notes, Skipped, some
from ccl.errors import UserError

EXPECTED = "Put each class in a folder of its own, such as cats/1.jpg and dogs/1.jpg."


class _SizesDiffer(Exception):
    """The pictures cannot keep their own size."""


def read_photos(path: Path, size: Size | None, progress: Progress, notes: Notes) -> Pool:
    with listing(path, notes) as listed:
        found = _with_picture_headers(listed, notes)
        places = layout.place(Counter(map(_folder, found)), notes)
        files = _placed(found, places, notes)
        if not files:
            raise UserError(f"'{path.name}' has no pictures in class folders. {EXPECTED}{notes.first_skipped()}")
        labels, classes = _numbered([places[_folder(file)].label for file in files])
        limits.require_within(len(classes), limits.MAX_CLASSES, "classes", EXPECTED)
        try:
            images, rows, broken = _decode(files, size, progress)
        except _SizesDiffer:
            images, rows, broken = _decode(files, pictures.DEFAULT_SIZE, progress)
    notes.skipped += broken
    if lost := sorted({_folder(file) for file in listed if _folder(file)} - _ancestry(found), key=natural):
        notes.warn(f"Folders without one readable picture are left out: {some(lost)}.")
    domains, domain_names = _numbered([places[_folder(file)].domain for file in files])
    roles = np.array([places[_folder(file)].role for file in files], dtype=np.int64)
    origins = [files[row].path for row in rows]
    return Pool(images, origins, roles[rows], labels[rows], classes, domains[rows], domain_names)


def _folder(file: File) -> str:
    return file.path.rpartition("/")[0]


def _ancestry(files: list[File]) -> set[str]:
    """Every folder that holds one of the files, at any depth."""
    folders = [folder.split("/") for folder in set(map(_folder, files))]
    return {"/".join(names[: depth + 1]) for names in folders for depth in range(len(names))}


def _numbered(names: list[str]) -> tuple[Indices, list[str]]:
    position = {name: i for i, name in enumerate(sorted(set(names), key=natural))}
    return np.array([position[name] for name in names], dtype=np.int64), list(position)


def _with_picture_headers(files: list[File], notes: Notes) -> list[File]:
    kept, pixels = [], 0
    for file in files:
        try:
            with pictures.explained(), file.open() as stream:
                width, height = pictures.read_header(stream).size
        except Unreadable as error:
            notes.skip(file.path, str(error))
            continue
        kept.append(file)
        pixels += width * height
        limits.require_within(pixels, limits.MAX_TOTAL_PIXELS, "or more pixels")
    return kept


def _placed(files: list[File], places: dict[str, layout.Place], notes: Notes) -> list[File]:
    strays = [file.path for file in files if _folder(file) not in places]
    for stray in strays:
        notes.skip(stray, "outside the class folders")
    if strays:
        notes.warn(f"Pictures outside the class folders are left out: {some(strays, 3)}.")
    return [file for file in files if _folder(file) in places]


def _decode(files: list[File], size: Size | None, progress: Progress) -> tuple[Images, list[int], list[Skipped]]:
    """The images, the position in `files` of each, and the failures. Without `size` they keep their own."""
    images = _allocate(len(files), size) if size else None
    rows: list[int] = []
    broken = []
    for row, file in enumerate(files):
        try:
            with pictures.explained(), file.open() as stream:
                image = pictures.decode(stream, max(size or (pictures.KEPT_SIDE,)))
                can_stay = size or max(image.size) <= pictures.KEPT_SIDE
                pixels = pictures.render(image, size or image.size) if can_stay else None
        except Unreadable as error:
            broken.append(Skipped(file.path, str(error)))
        else:
            if pixels is None or (images is not None and images.shape[1:] != pixels.shape):
                raise _SizesDiffer
            if images is None:
                images = _allocate(len(files), image.size)
            images[len(rows)] = pixels
            rows.append(row)
        progress(row + 1, len(files))
    return (_allocate(0, pictures.DEFAULT_SIZE) if images is None else images[: len(rows)]), rows, broken


def _allocate(count: int, size: Size) -> Images:
    width, height = size
    limits.require_room(count, height, width)
    return np.empty((count, height, width, 3), dtype=np.uint8)

"""Reads picture files, from a folder, an archive or the rows of Parquet files."""

import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from ccl.data.dataset import Indices
from ccl.data.own import containers, decoding, deep_pictures, depth, limits, splitting
from ccl.data.own.containers.files import File, Listing, Spool, is_parquet
from ccl.data.own.cores import Picture
from ccl.data.own.labelling import placing
from ccl.data.own.names import folder_of, natural, some
from ccl.data.own.pool import Place, Pool, Progress, Role
from ccl.data.own.reading import Reading
from ccl.data.own.report import Notes, unclear
from ccl.errors import UserError


def read_photos(path: Path, table: File | None, reading: Reading, progress: Progress, notes: Notes) -> Pool:
    with containers.listing(path, reading.encoding, notes) as listed:
        if shards := [] if reading.layout or reading.labels else _shards(listed):
            return _read_shards(shards, listed, reading, progress, notes)
        found, others = decoding.with_headers(listed.files, deep_pictures.inspect)
        paths = [picture.file.path for picture in found]
        if not found:
            _skip(others, notes)
            raise UserError(f"'{path.name}' has no pictures in class folders.{notes.first_skipped()}")
        with unclear(notes):
            places, tables = placing.place(paths, list(others), table, reading, notes)
        _skip({file: reason for file, reason in others.items() if file.path not in tables}, notes)
        _warn_of_empty_folders(listed, [*paths, *tables], notes)
        return pool_of(found, places, reading, progress, notes)


def pool_of(
    found: list[Picture],
    places: Mapping[str, Place],
    reading: Reading,
    progress: Progress,
    notes: Notes,
    class_order: Sequence[str] = (),
) -> Pool:
    found = [picture for picture in found if picture.file.path in places]
    classes = _ordered((places[picture.file.path].label for picture in found), class_order)
    domains = _ordered(places[picture.file.path].domain for picture in found)
    with unclear(notes):
        limits.require_within(len(classes), limits.MAX_CLASSES, "classes", "Check where the classes are taken from.")
    decoded = decoding.decode(found, reading, progress)
    for path, reason in decoded.broken.items():
        notes.skip(path, reason)
    origins = [picture.file.path for picture in decoded.pictures]
    pool = Pool(
        decoded.images,
        origins,
        np.array([places[path].role for path in origins], dtype=np.int64),
        _positions([places[path].label for path in origins], classes),
        classes,
        _positions([places[path].domain for path in origins], domains),
        domains,
    )
    if decoded.extremes:
        roles = splitting.complete_roles(pool, Notes())
        training = [each for row, each in decoded.extremes.items() if roles[row] == Role.TRAIN]
        span = depth.choose_span(reading.pixel_range, training, list(decoded.extremes.values()), notes)
        decoding.scale(decoded, span, reading.fourth_band, progress, notes)
        if plain := [path for row, path in enumerate(origins) if row not in decoded.extremes]:
            notes.warn(f"Some pictures have 8 bits and are not scaled like the others: {some(plain, 3)}.")
    if stacks := [picture.file.path for picture in decoded.pictures if picture.has_pages]:
        notes.warn(f"Only the first page is read of TIFF files that have several: {some(stacks, 3)}.")
    notes.choices.has_fourth_band |= decoded.veiled
    if decoded.veiled and not reading.fourth_band:
        notes.warn("The pictures' fourth band is read as opacity. Set fourth_band=ignore if it is a measurement.")
    return pool


def _shards(listed: Listing) -> list[File]:
    if not (files := list(filter(is_parquet, listed.files))):
        return []
    from ccl.data.own import parquet  # pyarrow takes long to import

    shards = list(filter(parquet.holds_pictures, files))
    if not shards and files == listed.files:
        raise UserError(f"'{files[0].path}' has no column of pictures. It must hold their bytes, not their paths.")
    return shards


def _read_shards(shards: list[File], listed: Listing, reading: Reading, progress: Progress, notes: Notes) -> Pool:
    from ccl.data.own import parquet

    _skip(dict.fromkeys(set(listed.files) - set(shards), "the Parquet files are read"), notes)
    with tempfile.TemporaryFile() as scratch:
        with unclear(notes):
            rows = parquet.unpack(shards, reading.label_column, Spool(scratch), notes)
        found, others = decoding.with_headers(rows.files, deep_pictures.inspect)
        _skip(others, notes)
        return pool_of(found, rows.places, reading, progress, notes, rows.class_order)


def _skip(reasons: Mapping[File, str], notes: Notes) -> None:
    for file, reason in reasons.items():
        is_archive = file.path.lower().endswith(containers.SUFFIXES)
        notes.skip(file.path, "an archive inside the dataset; unpack it first" if is_archive else reason)
    if archives := [file.path for file in reasons if file.path.lower().endswith(containers.SUFFIXES)]:
        notes.warn(f"Archives inside the dataset are not opened: {some(archives, 3)}.")


def _warn_of_empty_folders(listed: Listing, used: list[str], notes: Notes) -> None:
    filled = _with_parents(map(folder_of, used))
    every = _with_parents([*listed.folders, *(folder_of(file.path) for file in listed.files)])
    if empty := sorted((folder for folder in every - filled if folder_of(folder) in filled), key=natural):
        notes.warn(f"Folders without one readable picture are left out: {some(empty)}.")


def _with_parents(folders: Iterable[str]) -> set[str]:
    return {"/".join(names[:end]) for f in set(folders) for names in [f.split("/")] for end in range(len(names) + 1)}


def _ordered(names: Iterable[str], first: Sequence[str] = ()) -> list[str]:
    return list(dict.fromkeys([*first, *sorted(set(names), key=natural)]))


def _positions(names: list[str], order: list[str]) -> Indices:
    position = {name: i for i, name in enumerate(order)}
    return np.array([position[name] for name in names], dtype=np.int64)

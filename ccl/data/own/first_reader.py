"""The rules of reader 1, where they differ from today's. Runs that were made with them still get the same images.

Nothing here may change.
"""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

from numpy.typing import NDArray

from ccl.data.own import containers, decoding, npz, photos, pictures
from ccl.data.own.labelling import guess, split_names
from ccl.data.own.pool import Pool, Progress, Role
from ccl.data.own.reading import Reading
from ccl.data.own.report import Notes, Span

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF", "PPM", "JPEG2000")
SPLIT_NAME = re.compile(
    r"(?P<prefix>.*?[ _.-])??"
    r"(?:(?P<TRAIN>train(?:ing)?)|(?P<TEST>test(?:ing|s)?|holdout)"
    r"|(?P<VALIDATION>val(?:id(?:ation|ate)?)?|dev|eval(?:uation)?))"
    r"(?:[ _.-]?(?:set|data|dataset|split|images|imgs))?[ _-]?\d*"
)


def read(path: Path, reading: Reading, progress: Progress, notes: Notes) -> Pool:
    reading = replace(reading, fourth_band="opacity")
    notes.warn("These images are read by the rules of reader 1, as older runs were. Leave 'reader' out for today's.")
    if npz.is_npz(path):
        return npz.read_npz(path, reading, progress, notes, _spans)
    with containers.listing(path, None, notes) as listed:
        found, others = decoding.with_headers(listed.files, _inspect)
        placing = guess.guess([p.file.path for p in found], Notes(), _splits_among, are_parts=lambda *names: False)
        notes.classes_from, notes.domains_from = placing.source("class"), placing.source("domain")
        for file, reason in others.items():
            notes.skip(file.path, reason)
        return photos.pool_of(found, placing.places, reading, progress, notes)


def _inspect(file: BinaryIO) -> pictures.Header:
    """No picture counts as deep, so each is scaled by itself."""
    return pictures.Header(pictures.read_header(file, FORMATS).size)


def _splits_among(names: Collection[str], has_subfolders: bool) -> dict[str, Role]:
    matches = {name: match for name in names if (match := SPLIT_NAME.fullmatch(name.casefold()))}
    return split_names.paired(
        {name: ((m["prefix"] or "",), next(role for role in Role if m[role.name])) for name, m in matches.items()}
    )


def _spans(stacks: dict[str, NDArray[Any]]) -> dict[str, Span]:
    def white(stack: NDArray[Any]) -> int:
        high = float(stack.max())
        if stack.dtype.kind == "f":
            return 1 if high <= 1.01 else 255
        return 1 if high == 1 else 255 if high <= 255 else 65535

    return {key: (0, white(stack)) for key, stack in stacks.items()}

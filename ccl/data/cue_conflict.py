"""The stimuli of Geirhos et al. (2019): cue conflicts, edge drawings and silhouettes, from a folder or a zip."""

import hashlib
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path, PurePosixPath

from ccl.data.own import files, pictures
from ccl.data.own.names import composed, some
from ccl.data.own.reading import Notes
from ccl.errors import UserError
from ccl.paths import expanded

CREDIT = "Geirhos et al., 2019, CC BY 4.0"
CONFLICTS, EDGES, SILHOUETTES = "style-transfer-preprocessed-512", "edges", "filled-silhouettes"  # their folders
CONFLICT_NAME = re.compile(r"(.+?)[ _]?\d+-(.+?)[ _]?\d+")
PICTURES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff")

# The outputs of an ImageNet-1k classifier that belong to each category, counted from 0.
IMAGENET = {
    "airplane": "404",
    "bear": "294-297",
    "bicycle": "444 671",
    "bird": "8 10-16 18-20 22-24 80-83 87-96 98-100 127-133 135-145",
    "boat": "472 554 625 814 914",
    "bottle": "440 720 737 898-899 901 907",
    "car": "436 511 817",
    "cat": "281-286",
    "chair": "423 559 765 857",
    "clock": "409 530 892",
    "dog": "152-191 193-203 205-226 228-241 243-250 252-257 259 261-263 265-268",
    "elephant": "385-386",
    "keyboard": "508 878",
    "knife": "499",
    "oven": "766",
    "truck": "555 569 656 675 717 734 864 867",
}
SYNONYMS = {"aeroplane": "airplane", "plane": "airplane", "automobile": "car", "bike": "bicycle"}
SYNONYMS |= {"ship": "boat", "lorry": "truck", "lorries": "truck", "knives": "knife"}

# Ten people, pooled from the authors' raw data: for each shape, their answers by shape and by texture in 750 trials.
PEOPLE = {
    "airplane": (443, 53),
    "bear": (501, 35),
    "bicycle": (717, 2),
    "bird": (581, 19),
    "boat": (348, 51),
    "bottle": (672, 9),
    "car": (671, 18),
    "cat": (561, 24),
    "chair": (680, 6),
    "clock": (705, 3),
    "dog": (529, 33),
    "elephant": (553, 21),
    "keyboard": (571, 35),
    "knife": (483, 59),
    "oven": (574, 19),
    "truck": (647, 11),
}
PEOPLE_TRIALS, PEOPLE_EDGES, PEOPLE_SILHOUETTES = 750, (1394, 1600), (1205, 1600)


@dataclass(frozen=True)
class Stimulus:
    path: str
    shape: str
    texture: str | None  # an edge drawing or a silhouette has none
    file: bytes = field(repr=False)


@dataclass(frozen=True, eq=False)
class Stimuli:
    conflicts: list[Stimulus]
    edges: list[Stimulus]
    silhouettes: list[Stimulus]
    ignored: list[str]  # pictures whose names tell no shape and texture
    digest: str

    @property
    def categories(self) -> set[str]:
        return {name for one in self.conflicts for name in (one.shape, one.texture) if name}


def category(name: str) -> str:
    """A class's name as it is matched: without case, separators, a leading number or a known plural or synonym."""
    plain = re.sub(r"[\s_.-]+", " ", composed(name).casefold()).strip()
    plain = re.sub(r"^\d+ (?=\D)", "", plain)
    known = (SYNONYMS.get(word, word) for word in (plain, plain.removesuffix("s")))
    return next((word for word in known if word in IMAGENET), plain)


def categories_of(classes: Sequence[str]) -> list[str]:
    """For each of a model's outputs. ImageNet's classes are known by their WordNet ids, or as its whole list."""
    if len(classes) == 1000 and "tench" in classes[0].lower():
        return [_by_index().get(output, "") for output in range(1000)]
    ids = [re.match(r"n\d{8}", name) for name in classes]
    return [_by_id().get(found[0], "") if found else category(name) for name, found in zip(classes, ids, strict=True)]


@cache
def _by_index() -> dict[int, str]:
    spans = ((name, span.split("-")) for name, text in IMAGENET.items() for span in text.split())
    return {output: name for name, ends in spans for output in range(int(ends[0]), int(ends[-1]) + 1)}


@cache
def _by_id() -> dict[str, str]:
    from timm.data.imagenet_info import ImageNetInfo

    ids = ImageNetInfo().label_names()
    return {ids[output]: name for output, name in _by_index().items()}


def read(place: Path | str) -> Stimuli:
    """From the authors' repository, its `stimuli` folder, or any folder of pictures named like cat1-elephant2.png."""
    path = expanded(place)
    if not (path.is_dir() or (path.is_file() and path.name.lower().endswith((".zip", *files.TAR_SUFFIXES)))):
        raise UserError(f"There is no folder or archive of stimuli at '{place}'. Check the path.")
    return _read(path, files.signature(path))


@lru_cache(maxsize=1)
def _read(path: Path, version: Hashable) -> Stimuli:
    with files.listing(path, None, Notes()) as listed:
        found = [(PurePosixPath(file.path), file) for file in listed.files if file.path.lower().endswith(PICTURES)]
        drawn = {
            folder: [_stimulus(file, name.parent.name) for name, file in found if folder == name.parent.parent.name]
            for folder in (EDGES, SILHOUETTES)
        }
        rest = [(name, file) for name, file in found if name.parent.parent.name not in drawn]
        rest = [(name, file) for name, file in rest if CONFLICTS in name.parts] or rest
        named = [(CONFLICT_NAME.fullmatch(name.stem), file) for name, file in rest]
        conflicts = [_stimulus(file, *cues.groups()) for cues, file in named if cues]
    conflicts = [one for one in conflicts if one.shape != one.texture]
    ignored = [file.path for cues, file in named if not cues]
    if not conflicts:
        instead = f" It has {some(ignored, 3)}." if ignored else ""
        raise UserError(
            f"'{path.name}' holds no cue conflicts. A picture of a cat's shape with an elephant's texture is named "
            f"like cat1-elephant2.png.{instead}"
        )
    digest = hashlib.sha256()
    for one in (*conflicts, *drawn[EDGES], *drawn[SILHOUETTES]):
        digest.update(f"{one.shape}/{one.texture}/".encode(errors="replace") + one.file)
    return Stimuli(conflicts, drawn[EDGES], drawn[SILHOUETTES], ignored, digest.hexdigest()[:16])


def _stimulus(file: files.File, shape: str, texture: str | None = None) -> Stimulus:
    try:
        with pictures.explained(), file.open() as stream:
            return Stimulus(file.path, category(shape), texture and category(texture), stream.read())
    except pictures.Unreadable as error:
        raise UserError(f"The stimulus {file.path} cannot be read ({error}).") from error

"""How names are compared, ordered and listed, whichever system wrote them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

PICTURE_SUFFIX = re.compile(r"\.(jpe?g|jfif|png|webp|avif|gif|bmp|tiff?|p[bgpn]m|jp2|j2k|hei[cf])$", re.IGNORECASE)


def composed(name: str) -> str:
    """macOS stores an accent apart from its letter, other systems with it."""
    return unicodedata.normalize("NFC", name)


def natural(name: str) -> tuple[list[str | int], str]:
    """A sort key that ignores case and puts 2 before 10."""
    pieces = re.split(r"(\d{1,30})", name.casefold())
    return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)], name


def some(names: Sequence[str], shown: int = 5) -> str:
    rest = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + rest


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def stem_of(path: str) -> str:
    """A picture's name without its folders and its suffix. The 1 of cat.1 is no suffix."""
    return PICTURE_SUFFIX.sub("", path.rpartition("/")[2])


def with_parents(folders: Iterable[str]) -> set[str]:
    return {"/".join(names[:end]) for f in set(folders) for names in [f.split("/")] for end in range(len(names) + 1)}

"""How names are compared and ordered, whichever system wrote them."""

import re
import unicodedata


def composed(name: str) -> str:
    """macOS stores an accent apart from its letter, other systems with it."""
    return unicodedata.normalize("NFC", name)


def natural(name: str) -> tuple[list[str | int], str]:
    """A sort key that ignores case and puts 2 before 10."""
    pieces = re.split(r"(\d{1,30})", name.casefold())
    return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)], name

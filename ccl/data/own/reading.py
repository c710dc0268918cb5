"""The user's word on how their images are read. Whatever it leaves open is guessed, and said back."""

from dataclasses import dataclass, fields
from typing import Literal

FourthBand = Literal["ignore", "opacity"]
FIRST_READER, READER = 1, 2


@dataclass(frozen=True)
class Reading:
    """Each of these is a setting of a run, and is described in ccl/settings/fields.py."""

    image_size: int | None = None
    layout: str | None = None
    labels: str | None = None
    label_column: str | None = None
    encoding: str | None = None
    pixel_range: str | None = None
    fourth_band: FourthBand | None = None
    reader: int = READER


GUESSED = Reading()
READING_SETTINGS = tuple(field.name for field in fields(Reading))

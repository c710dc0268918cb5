"""The user's word on how their images are read. Whatever it leaves open is guessed, and said back."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from ccl.errors import UserError, unknown

Fit = Literal["pad", "crop", "stretch"]
FourthBand = Literal["ignore", "opacity"]
FIRST_READER, READER = 1, 2
COMMON_SIDE, KEPT_SIDE = 32, 64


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
    fit: Fit = "pad"
    group: str = "auto"
    reader: int = READER
    input_size: int | None = None  # no setting: the side that a pretrained backbone wants

    @staticmethod
    def typed(asked: Mapping[str, Any]) -> "Reading":
        """From settings as they were typed, without the rest of a run's."""
        for key in asked.keys() - set(READING_SETTINGS):
            raise unknown("setting of a reading", key, READING_SETTINGS)
        try:
            return TypeAdapter(Reading).validate_python({k: v for k, v in asked.items() if v is not None})
        except ValidationError as error:
            problem = error.errors()[0]
            raise UserError(f"{problem['loc'][0]} cannot be {problem['input']!r}. {problem['msg']}.") from None

    def changed(self) -> dict[str, str]:
        """The settings that are not left to guessing, as they would be typed."""
        return {key: str(value) for key in READING_SETTINGS if (value := getattr(self, key)) != getattr(GUESSED, key)}

    @property
    def size(self) -> tuple[int, int] | None:
        return None if self.image_size is None else (self.image_size, self.image_size)

    @property
    def kept_side(self) -> int:
        """Pictures that share one size keep it, up to this side."""
        return max(self.input_size or 0, KEPT_SIDE)

    @property
    def common_size(self) -> tuple[int, int]:
        """For pictures that are large or differ in size."""
        return self.input_size or COMMON_SIDE, self.input_size or COMMON_SIDE


GUESSED = Reading()
READING_SETTINGS = tuple(field.name for field in fields(Reading) if field.name != "input_size")

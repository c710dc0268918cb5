"""What the steps of a read hand to each other: the user's settings, the notes for the user, and the images."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from enum import IntEnum
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ccl.data.dataset import Fit, FourthBand, Images, Indices, Recipe, Span
from ccl.data.own.limits import DEFAULT_LIMITS, ReadLimits
from ccl.data.own.names import some
from ccl.errors import UserError, unknown

ReadProgress = Callable[[int, int], None]  # takes the images done and their total

COMMON_SIDE, KEPT_SIDE = 32, 64


@dataclass(frozen=True)
class Reading:
    """The user's word on how their images are read. Each is a setting of a run, and described with those."""

    image_size: int | None = None
    layout: str | None = None
    labels: str | None = None
    label_column: str | None = None
    encoding: str | None = None
    pixel_range: str | None = None
    fourth_band: FourthBand | None = None
    fit: Fit = "pad"
    group: str = "auto"
    # These two are no settings.
    input_size: int | None = None  # the side that a pretrained backbone wants
    like: Recipe | None = None  # of a learner's earlier images, which these are added to

    @staticmethod
    def typed(asked: Mapping[str, Any]) -> "Reading":
        """From settings as they were typed, without the rest of a run's."""
        for key in asked.keys() - set(READING_SETTINGS):
            raise unknown("setting of a reading", key, READING_SETTINGS)
        if asked.get("group", "") is None:  # as "none" is read when it is typed
            asked = {**asked, "group": "none"}
        try:
            return TypeAdapter(Reading).validate_python({k: v for k, v in asked.items() if v is not None})
        except ValidationError as error:
            problem = error.errors()[0]
            raise UserError(f"{problem['loc'][0]} cannot be {problem['input']!r}. {problem['msg']}.") from None

    def changed(self) -> dict[str, str]:
        """The settings that are not left to guessing, as they would be typed."""
        return {key: str(value) for key in READING_SETTINGS if (value := getattr(self, key)) != getattr(GUESSED, key)}

    @property
    def kept_side(self) -> int:
        """Pictures that share one size keep it, up to this side."""
        return max(self.like.size) if self.like else max(self.input_size or 0, KEPT_SIDE)

    @property
    def least_classes(self) -> int:
        return 1 if self.like else 2

    @property
    def deep_range(self) -> str | None:
        """Black and white in images of more than 8 bits. A range that follows from the type of number is not kept."""
        span = self.like.pixel_range if self.like else None
        return self.pixel_range or (None if not span or span in ((0, 1), (0, 255)) else "{!r},{!r}".format(*span))

    def size_for(self, shared: tuple[int, int] | None) -> tuple[int, int]:
        """The width and height to train on, for pictures that all have the size `shared`, or that differ."""
        if self.like:
            return self.like.size
        if self.image_size or not shared or max(shared) > self.kept_side:
            side = self.image_size or self.input_size or COMMON_SIDE
        elif self.input_size and self.fit != "stretch":  # the backbone would stretch them to its square
            side = max(shared) if self.fit == "pad" else min(shared)
        else:
            return shared
        return side, side


GUESSED = Reading()
READING_SETTINGS = tuple(field.name for field in fields(Reading) if field.name not in ("input_size", "like"))


@dataclass(frozen=True)
class Skipped:
    path: str
    reason: str


@dataclass
class Choices:
    """How the data was read, and what else the user could ask for."""

    levels: list[list[str]] = field(default_factory=list)  # the names at each folder level
    layout: str | None = None
    name_patterns: dict[str, list[str]] = field(default_factory=dict)  # with the classes that each would give
    tables: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    encodings: dict[str, str] = field(default_factory=dict)  # with a name as each would spell it
    pixel_range: Span | None = None
    has_fourth_band: bool = False
    group_columns: list[str] = field(default_factory=list)  # all that could be chosen
    grouped_by: list[str] = field(default_factory=list)


class Unclear(UserError):
    """The data was found, but not understood. Another reading may help."""

    def __init__(self, message: str, choices: Choices | None = None) -> None:
        super().__init__(message)
        self.choices = choices or Choices()


@dataclass
class Notes:
    """Collects what the user must be told while an import is under way."""

    skipped: list[Skipped] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    choices: Choices = field(default_factory=Choices)
    classes_from: str = ""
    domains_from: str = ""
    groups: dict[str, dict[str, str]] = field(default_factory=dict)  # by column, each picture's patient or the like
    limits: ReadLimits = DEFAULT_LIMITS

    def skip(self, path: str, reason: str) -> None:
        self.skipped.append(Skipped(path, reason))

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)

    def leave_out(self, paths: Sequence[str], what: str, reason: str) -> None:
        for path in paths:
            self.skip(path, reason)
        if paths:
            self.warn(f"{what} are left out: {some(paths, 3)}.")

    def first_skipped(self) -> str:
        """A sentence to append to an error that skipped files may explain."""
        examples = [f"{skipped.path} ({skipped.reason})" for skipped in self.skipped]
        return f" Skipped: {some(examples, 3)}." if examples else ""


@contextmanager
def unclear(notes: Notes) -> Iterator[None]:
    """Around the steps whose refusals another reading may cure."""
    try:
        yield
    except UserError as error:
        raise Unclear(str(error), notes.choices) from error


class Role(IntEnum):
    TRAIN = 0
    VALIDATION = 1
    TEST = 2


@dataclass(frozen=True, slots=True)
class Place:
    role: Role
    domain: str  # empty without domains
    label: str


@dataclass(frozen=True)
class Pool:
    """All images at training size, before they are split."""

    images: Images
    origins: Sequence[str]  # how each image is called in a message
    roles: Indices
    labels: Indices
    classes: Sequence[str]
    domains: Indices
    domain_names: Sequence[str] = ("",)
    sizes: Indices | None = None  # (N, 2): the width and height of each image without its padding

"""What every reader delivers: all images at training size, before they are split."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum

from ccl.data.dataset import Images, Indices

Progress = Callable[[int, int], None]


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
    images: Images
    origins: Sequence[str]  # how each image is called in a message
    roles: Indices
    labels: Indices
    classes: Sequence[str]
    domains: Indices
    domain_names: Sequence[str] = ("",)

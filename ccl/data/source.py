"""What is known about a named dataset before it is loaded."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from ccl.data.dataset import Dataset


@dataclass(frozen=True)
class Source:
    name: str
    title: str
    description: str
    credit: str
    load: Callable[[], Dataset]
    classes: int
    domains: int = 0
    shift: Literal["permuted", "rotated"] | None = None
    like: str | None = None  # for own images: the named dataset whose lecture defaults they get

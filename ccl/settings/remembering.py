"""Keeping the answers about a configuration that a page asks for each time it is drawn."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TypeVar

from ccl.settings import assembly
from ccl.settings.config import RunConfig

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class _Question:
    key: Hashable
    config: RunConfig = field(compare=False)


def remembered(compute: Callable[[RunConfig], Answer]) -> Callable[[RunConfig], Answer]:
    """For a small answer that follows from the settings, the method's code and the images alone."""
    kept = lru_cache(maxsize=256)(lambda question: compute(question.config))

    def answer(config: RunConfig) -> Answer:
        key = config.model_dump_json(), config.method_type, assembly.dataset_of(config).fingerprint
        return kept(_Question(key, config))

    return answer

"""Drawing without widgets. Inside `record`, what is drawn becomes plain data that any number of browsers can show.

Outside it, the same calls draw straight onto the Streamlit page.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from html import escape
from typing import Any

import streamlit as st

Part = dict[str, Any]  # assets/web/sheet.js paints these

_parts: ContextVar[list[Part] | None] = ContextVar("parts", default=None)


def record(draw: Callable[[], object]) -> list[Part]:
    parts: list[Part] = []
    with _into(parts):
        draw()
    return parts


def add(part: Part) -> bool:
    """Whether there is a recording to add it to."""
    parts = _parts.get()
    if parts is not None:
        parts.append(part)
    return parts is not None


def html(markup: str) -> None:
    """Users' text in `markup` must be escaped."""
    if not add({"html": markup}):
        st.html(markup)


def caption(text: str) -> None:
    html(f'<p class="caption">{escape(text)}</p>')


def columns(widths: int | Sequence[float]) -> Sequence[AbstractContextManager[Any]]:
    """Columns to draw in, each with `with`. On a phone they stand one below the other."""
    shares = [1.0] * widths if isinstance(widths, int) else list(widths)
    contents: list[list[Part]] = [[] for _ in shares]
    if add({"columns": contents, "widths": shares}):
        return [_into(parts) for parts in contents]
    return st.columns(shares, gap="medium")


@contextmanager
def _into(parts: list[Part]) -> Iterator[None]:
    outer = _parts.get()
    _parts.set(parts)
    try:
        yield
    finally:
        _parts.set(outer)

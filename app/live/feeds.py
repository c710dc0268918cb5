"""A feed is one view of some runs. Its picture is drawn when someone asks for it, and then serves all who ask."""

import gzip
import json
import secrets
import threading
import time
import zlib
from collections.abc import Callable, Hashable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from cachetools import LRUCache

from app import sheet
from app.text import notice
from ccl.errors import UserError

MOST_FEEDS, MOST_PICTURES = 1000, 500  # a browser whose feed was dropped has its page drawn again
COSTLY_SECONDS = 0.02  # of the processor; more than this means that a network was asked

Facts = dict[str, Any]


@dataclass
class Rendering:
    facts: Facts  # what the browser should know, apart from what to paint
    parts: list[sheet.Part]
    packed: bytes
    version: str
    fresh_until: float = 0
    rests_until: float = 0  # for so long it is drawn again only if the facts change
    waiting: Hashable = None

    @property
    def content(self) -> dict[str, Any]:
        return self.facts | {"parts": self.parts}


@dataclass(eq=False)
class Feed:
    draw: Callable[[int], object]  # takes a frame's number, which only a recording uses
    facts: Callable[[], Facts]
    lifetime: float  # of a picture, in seconds
    frames: int = 1
    rest_factor: float = 0  # a costly picture earns this many times its cost in rest
    waiting: Callable[[], Hashable] = lambda: None  # cheap; a picture holds for as long as this gives one true value

    def __post_init__(self) -> None:
        self.token = secrets.token_hex(16)  # only a page that may show the feed learns this
        self._drawing = threading.Lock()
        self.spent_apart = 0.0  # of the drawing under way, in `apart`

    def fresh(self, frame: int = 0) -> Rendering | None:
        picture = self._last(frame)
        if picture and (
            time.monotonic() < picture.fresh_until or (picture.waiting and picture.waiting == self.waiting())
        ):
            return picture
        return None

    def picture(self, frame: int = 0, wait: bool = True) -> Rendering:
        """Without `wait`, the last picture will do while someone else is drawing the next."""
        if not wait and self._drawing.locked() and (last := self._last(frame)):
            return last
        with self._drawing:
            if picture := self.fresh(frame):
                return picture
            waiting, facts = self.waiting(), self.facts()  # first, so that a picture which says "over" shows the end
            picture = self._last(frame)
            if not picture or picture.facts != facts or time.monotonic() >= picture.rests_until:
                picture = self._draw(frame, facts)
                picture.waiting = waiting
            picture.fresh_until = time.monotonic() + self.lifetime
            with _guard:
                _pictures[self, frame] = picture
        return picture

    def expire(self) -> None:
        with self._drawing, _guard:
            _pictures.pop((self, 0), None)

    def _last(self, frame: int) -> Rendering | None:
        with _guard:
            return _pictures.get((self, frame))

    def _draw(self, frame: int, facts: Facts) -> Rendering:
        def draw() -> None:
            try:
                self.draw(frame)
            except UserError as error:
                notice(str(error), "error")

        began, self.spent_apart, outer = time.thread_time(), 0, _being_drawn.set(self)
        try:
            parts = sheet.record(draw)
        finally:
            _being_drawn.reset(outer)
        text = json.dumps(facts | {"parts": parts}, separators=(",", ":")).encode()
        picture = Rendering(facts, parts, gzip.compress(text, 1), f'"{zlib.crc32(text):x}-{len(text)}"')
        if self.rest_factor and (cost := time.thread_time() - began - self.spent_apart) > COSTLY_SECONDS:
            picture.rests_until = _rests.book(self.rest_factor * cost)
        return picture


class Rests:
    """Rests queue up, so that many costly views together take no more from training than one."""

    end = 0.0

    def book(self, seconds: float) -> float:
        with _guard:
            self.end = max(self.end, time.monotonic()) + seconds
            return self.end


_being_drawn: ContextVar[Feed | None] = ContextVar("feed", default=None)
_guard, _rests = threading.Lock(), Rests()
_by_key, _by_token = LRUCache[Hashable, Feed](MOST_FEEDS), LRUCache[str, Feed](MOST_FEEDS)
_pictures = LRUCache[tuple[Feed, int], Rendering](MOST_PICTURES)


def shared(key: Hashable, new: Feed) -> Feed:
    """The feed that everyone with this key watches. The key must name all that the drawing depends on."""
    with _guard:
        feed = _by_key.setdefault(key, new)
        _by_token[feed.token] = feed
    return feed


def apart(draw: Callable[[], object]) -> None:
    """The costly part of a live picture. It rests by itself, so that the other parts keep moving."""
    outer = _being_drawn.get()
    if outer is None or not outer.rest_factor:
        draw()
        return
    began = time.thread_time()
    inner = shared(("apart", outer), Feed(lambda _: None, outer.facts, 0, rest_factor=outer.rest_factor))
    inner.draw = lambda _: draw()
    for part in inner.picture().parts:
        sheet.add(part)
    outer.spent_apart += time.thread_time() - began


def find(token: str) -> Feed | None:
    with _guard:
        return _by_token.get(token)

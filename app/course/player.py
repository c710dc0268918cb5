"""Playing, pausing and scrubbing through the frames of an experiment. The browser plays them: assets/web/player.js."""

import secrets
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

import streamlit as st

from app import sheet
from app.live import feeds, screen
from app.page_state import PageState
from app.workspace import is_hosted

SECONDS = 7  # from the first frame to the last
TICK_SECONDS, HOSTED_TICK_SECONDS = 0.15, 0.5
FRAME_LIFETIME = 600


@dataclass
class Cue:
    """Where the server last put the player, and what the browser has since reported of it."""

    place: Hashable
    at: int  # the paused frame that the page's memory holds
    frame: int
    playing: bool = False
    first: bool = False  # the class has not yet seen the end
    since: float = field(default_factory=time.monotonic)
    token: str = field(default_factory=secrets.token_hex)

    def now(self, last: int) -> int:
        """The frame that the browser has reached, by the clock."""
        played = int((time.monotonic() - self.since) / SECONDS * last) if self.playing else 0
        return min(self.frame + played, last)


class Player:
    """A paused frame is kept in the URL as `at`."""

    def __init__(self, state: PageState, step: str, subject: Callable[[], Hashable]) -> None:
        self.state, self.step, self.subject = state, step, subject
        self.first_showing = False
        self.on_show: Callable[[], list[sheet.Part]] | None = None  # for a room's phones, on any thread

    def play_reveal(self) -> None:
        st.session_state["revealing"] = self.step

    def show(self, draw: Callable[[int], None], last: int, teaser: int, revealed: bool, runs: Hashable = ()) -> None:
        """Draw a frame from 0 to `last`. Until the student has guessed, it is `teaser` and cannot be moved."""
        state, place = self.state, (self.step, revealed, last)
        at = state.one_of("at", range(last + 1), last) if revealed else teaser
        cue: Cue | None = st.session_state.get("cue")
        if st.session_state.pop("revealing", None) == self.step:
            cue = Cue(place, at, teaser, playing=True, first=True)
        elif cue is None or (cue.place, cue.at) != (place, at):
            cue = Cue(place, at, at)
        st.session_state["cue"], self.first_showing = cue, cue.first

        def listen() -> None:
            news = st.session_state["player"]["report"]
            if news.get("cue") != cue.token or news.get("frame") not in range(last + 1) or not revealed:
                return
            cue.frame, cue.playing, cue.since = int(news["frame"]), bool(news.get("playing")), time.monotonic()
            cue.first &= cue.frame < last
            cue.at = last if cue.playing else cue.frame
            state.forget(["at"])
            if cue.at < last:
                state.set("at", cue.at)

        feed = feeds.shared(("frames", self.subject(), runs), feeds.Feed(draw, dict, FRAME_LIFETIME, last + 1))
        self.on_show = lambda: feed.picture(cue.now(last)).parts
        player = {"cue": cue.token, "frame": cue.frame, "playing": cue.playing, "last": last, "locked": not revealed}
        player |= {"seconds": SECONDS, "tick": HOSTED_TICK_SECONDS if is_hosted() else TICK_SECONDS}
        screen.mount(
            "player", {"feed": feed.token, "picture": feed.picture(cue.frame).content, "player": player}, listen
        )

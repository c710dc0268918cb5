"""Playing, pausing and scrubbing through the frames of an experiment."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import streamlit as st

from app.desk import desk
from app.memory import Memory

SECONDS = 7  # from the first frame to the last
TICK_SECONDS, HOSTED_TICK_SECONDS = 0.25, 1.0


@dataclass(frozen=True)
class Showing:
    since: float
    first: bool


class Player:
    """A paused frame is kept in the URL as `at`. A playing one follows the clock, so a slow page skips frames."""

    def __init__(self, memory: Memory) -> None:
        self.memory = memory

    @property
    def showing(self) -> Showing | None:
        return st.session_state.get("showing")

    @property
    def first_showing(self) -> bool:
        """Whether the reveal is still under way."""
        return self.showing is not None and self.showing.first

    def play(self, first_showing: bool = False) -> None:
        st.session_state["showing"] = Showing(time.monotonic(), first_showing)

    def stop(self) -> None:
        st.session_state.pop("showing", None)

    def show(self, draw: Callable[[int], None], last: int, teaser: int, revealed: bool) -> None:
        """Draw a frame from 0 to `last`. Until the student has guessed, it is `teaser` and cannot be moved."""
        memory, was_playing = self.memory, self.showing is not None

        def position() -> int:
            if not revealed:
                return teaser
            at = memory.one_of("at", range(last + 1), last)
            if not self.showing:
                return at
            start = teaser if self.showing.first else at % last
            return min(start + int((time.monotonic() - self.showing.since) / SECONDS * last), last)

        def pause_at(frame: int | None = None) -> None:
            memory.set("at", st.session_state["scrubber"] if frame is None else frame)
            self.stop()

        @st.fragment(run_every=(HOSTED_TICK_SECONDS if desk().hosted else TICK_SECONDS) if was_playing else None)
        def screen() -> None:
            frame = st.session_state["scrubber"] = position()
            if self.showing and frame == last:
                pause_at(last)
            if was_playing != (self.showing is not None):
                st.rerun()  # the whole page, which starts or ends the ticking
            draw(frame)
            with st.container(horizontal=True, vertical_alignment="center", key="player"):
                if was_playing:
                    st.button("Pause", key="play", icon=":material/pause:", on_click=lambda: pause_at(position()))
                else:
                    st.button(
                        "Play", key="play", icon=":material/play_arrow:", on_click=self.play, disabled=not revealed
                    )
                st.slider(
                    "Time",
                    0,
                    last,
                    key="scrubber",
                    on_change=pause_at,
                    disabled=not revealed,
                    label_visibility="collapsed",
                )

        screen()

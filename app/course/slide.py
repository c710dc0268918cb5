"""One step of a lesson: words and a question on the left, and an experiment on the right."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeVar

import streamlit as st

from app.course.player import Player
from app.page_state import PageState
from app.room import poll, showing
from app.text import notice, sentence
from app.workspace import refusable, workspace
from ccl.hosting.rooms.record import Scene
from ccl.teaching.claims import Claim

Value = TypeVar("Value")
PERSONAL = ("guess", "at", "present")  # choices that make no difference to the experiment's picture


class Slide:
    """A guess reveals the experiment. In a room the phones guess, and the lecturer reveals it."""

    def __init__(self, state: PageState, title: str, prose: str, claim: Claim | None) -> None:
        self.state, self.title, self.claim = state, title, claim
        self.player = Player(state, title, self.subject)
        self.room = workspace().room()
        self.guess: int | None = None
        self.revealed = claim is None
        self.words, self.stage = st.columns([4, 7], gap="large")
        self.controls = self.stage.container(horizontal=True, vertical_alignment="center", key="controls")
        with self.words:
            st.subheader(title)
            st.container(key="backstage-prose").markdown(prose)
            if claim:
                sentence(claim.question, strong=True)
                self._ask(claim)

    def finish(self) -> None:
        """Once the experiment is drawn, and has perhaps given its answer, the room is told."""
        name = self.claim.name if self.claim else None
        if self.room and name:
            with self._poll:
                poll.conduct(self.room, name, self.player.play_reveal)
        showing.lead(Scene(title=self.title, question=name), self.player.on_show)

    def subject(self) -> Hashable:
        """Equal for all viewers who are shown the same experiment."""
        choices = sorted(choice for choice in self.state.in_use().items() if choice[0] not in PERSONAL)
        return self.title, self.revealed, *choices

    def pick(self, label: str, key: str, titles: Mapping[Value, str], default: Value | None = None) -> Value:
        with self.controls.container(horizontal=True, vertical_alignment="center", width="content"):
            st.markdown(label, width="content")
            return self.state.segments(label, key, titles, default)

    def slider(self, label: str, key: str, options: Sequence[Value], default: Value, **rest: Any) -> Value:
        with self.controls:
            st.markdown(label, width="content")
            return self.state.choose(
                st.select_slider, label, key, options, default, label_visibility="collapsed", **rest
            )

    def explain(self, *subjects: object) -> None:
        """Answer the question from the numbers that came out, once the student has guessed and watched."""
        claim = self.claim
        if claim is None or not self.revealed or self.player.first_showing:
            return
        finding = claim.check(*subjects)
        if self.room:
            with refusable():
                self.room.answer(claim.name, finding.answer, finding.evidence)
        if self.guess is None:
            verdict = f"The answer here: {finding.answer}."
        else:
            right = claim.options[self.guess] == finding.answer
            verdict = "✓ Right." if right else f"✗ The answer here: {finding.answer}."
        reason = (
            claim.because if finding.holds else f"This time it went the other way. The usual answer: {claim.expected}."
        )
        words = f"{verdict} {finding.evidence}\n{reason}"
        with self.words, st.container(key="answer"):
            notice(words, "info" if finding.holds else "warning")

    def _ask(self, claim: Claim) -> None:
        def commit(option: int) -> None:
            self.state.set("guess", option)
            self.player.play_reveal()

        if self.room:
            self.state.get("guess")  # a link may hold one, which the room's guesses replace
            self.revealed = self.room.ask(claim.name, claim.question, claim.options).revealed
            self._poll = st.container(key="poll")
            return
        self.guess = self.state.one_of("guess", [None, *range(len(claim.options))], None)
        self.revealed = self.guess is not None
        if self.guess is not None:
            return sentence(f"You said: {claim.options[self.guess]}.")
        with st.container(horizontal=True, key="guesses"):
            for option, text in enumerate(claim.options):
                st.button(text, key=f"guess-{option}", on_click=commit, args=[option])

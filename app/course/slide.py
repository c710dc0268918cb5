"""One step of a lesson: words and a question on the left, and an experiment on the right."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import streamlit as st

from app.course.player import Player
from app.memory import Memory
from app.text import notice, sentence
from ccl.teaching.claims import Claim

Value = TypeVar("Value")


class Slide:
    def __init__(self, memory: Memory, title: str, prose: str, claim: Claim | None) -> None:
        self.memory, self.claim, self.player = memory, claim, Player(memory)
        self.guess = memory.one_of("guess", [None, *range(len(claim.options))], None) if claim else None
        self.words, self.stage = st.columns([4, 7], gap="large")
        self.controls = self.stage.container(horizontal=True, vertical_alignment="center", key="controls")
        with self.words:
            st.subheader(title)
            st.container(key="backstage-prose").markdown(prose)
            if claim:
                self._ask(claim)

    @property
    def revealed(self) -> bool:
        return self.claim is None or self.guess is not None

    def pick(self, label: str, key: str, titles: Mapping[Value, str], default: Value | None = None) -> Value:
        with self.controls.container(horizontal=True, vertical_alignment="center", width="content"):
            st.markdown(label, width="content")
            return self.memory.segments(label, key, titles, default)

    def slider(self, label: str, key: str, options: Sequence[Value], default: Value, **rest: Any) -> Value:
        with self.controls:
            st.markdown(label, width="content")
            return self.memory.choose(
                st.select_slider, label, key, options, default, label_visibility="collapsed", **rest
            )

    def explain(self, *subjects: object) -> None:
        """Answer the question from the numbers that came out, once the student has guessed and watched."""
        claim = self.claim
        if claim is None or self.guess is None or self.player.first_showing:
            return
        finding = claim.check(*subjects)
        verdict = "✓ Right." if claim.options[self.guess] == finding.answer else f"✗ The answer here: {finding.answer}."
        reason = (
            claim.because if finding.holds else f"This time it went the other way. The usual answer: {claim.expected}."
        )
        with self.words, st.container(key="answer"):
            notice(f"{verdict} {finding.evidence}\n{reason}", "info" if finding.holds else "warning")

    def _ask(self, claim: Claim) -> None:
        def commit(option: int) -> None:
            self.memory.set("guess", option)
            self.player.play(first_showing=True)

        sentence(claim.question, strong=True)
        if self.guess is not None:
            return sentence(f"You said: {claim.options[self.guess]}.")
        with st.container(horizontal=True, key="guesses"):
            for option, text in enumerate(claim.options):
                st.button(text, key=f"guess-{option}", on_click=commit, args=[option])

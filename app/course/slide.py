"""One step of a lesson: words and a question on the left, and an experiment on the right."""

import hashlib
from collections.abc import Hashable
from dataclasses import replace

import streamlit as st

from app import sheet
from app.course import folder, handover
from app.course.live import LiveRun
from app.course.player import Player
from app.course.stage import Stage
from app.live import screen
from app.page_state import PageState
from app.room import poll, showing
from app.text import literal, sentence
from app.workspace import workspace
from ccl.hosting.rooms import Room
from ccl.hosting.rooms.record import Scene
from ccl.teaching.steps import Picker, Step, Variant

MOST_BUTTONS = 6  # a picker with more options is a slider


class Slide:
    """A guess reveals the experiment, and unlocks its pickers. In a room the phones guess, and the lecturer reveals."""

    def __init__(self, state: PageState, step: Step) -> None:
        self.state, self.step, self.room = state, step, workspace().room()
        self.player = Player(state, f"{step.lesson}/{step.number}", self._subject)
        self.name: str | None = None  # of its question in the room
        self.guess: int | None = None
        self.revealed = True

    def show(self) -> None:
        step, opening = self.step, self.step.opening
        recorded = Stage.recorded(opening)
        self._read_guess(recorded)
        picks = {key: self.state.values[key] for key in step.picker_names if key in self.state.values}
        variant = self.variant = step.variant(picks) if self.revealed and picks else opening
        for key in picks.keys() - (variant.picks.keys() if self.revealed else set()):
            self.state.get(key)
        live = LiveRun(self.state, recorded if variant is opening else Stage.recorded(variant), self.revealed)
        words, side = st.columns([4, 7] if live.stage.view else [7, 4], gap="large")
        with words:
            st.subheader(literal(step.title))
            # Presenting hides the prose, unless the step has little else.
            with st.container(key="backstage-prose" if opening.question and recorded.view else "prose"):
                sheet.html(f'<div class="prose">{step.prose}</div>')
            self._ask(variant)
            polling = st.container(key="poll")
        with side:
            self._play(live)
        with words:
            if self.revealed and not self.player.first_showing:
                self._answer(live)
            live.mention_others()
        # The room's guesses are never set beside another experiment than the one that they were about.
        name, playing = self.name if variant.is_asked else None, self.player.first_showing
        if self.room and name:
            with polling:
                poll.conduct(self.room, name, self._reveal, playing)
        showing.lead_step(Scene(title=step.title, question=name, playing=playing), self.player.on_show)

    def _subject(self) -> Hashable:
        """Equal for all viewers who are shown the same experiment."""
        return self.step, self.revealed, *self.variant.picks.items()

    def _read_guess(self, recorded: Stage) -> None:
        opening = recorded.variant
        if opening.question and self.room:
            self.state.get("guess")  # a link may hold one, which the room's guesses replace
            self.name, outcome = name_in(self.room, self.step), recorded.outcome()
            asked = self.room.ask(self.name, opening.question, opening.choices, outcome.right, outcome.evidence)
            self.revealed = asked.revealed
        elif opening.question:
            self.guess = self.state.one_of("guess", [None, *range(len(opening.choices))], None)
            self.revealed = self.guess is not None

    def _reveal(self) -> None:
        self.state.forget([*self.step.picker_names, "live"])  # so that what plays is what was asked about
        self.player.play_reveal()

    def _ask(self, variant: Variant) -> None:
        def commit(option: int) -> None:
            self.state.set("guess", option)
            self._reveal()

        if variant.question:
            sentence(variant.question, strong=True)
        if self.guess is not None and variant.is_asked:
            sentence(f"You said: {variant.choices[self.guess]}.")
        elif not self.revealed and not self.room:
            with st.container(horizontal=True, key="guesses"):
                for option, text in enumerate(variant.choices):
                    st.button(literal(text), key=f"guess-{option}", on_click=commit, args=[option])

    def _play(self, live: LiveRun) -> None:
        stage, revealed = live.stage, self.revealed
        if not stage.view:
            return
        with st.container(horizontal=True, vertical_alignment="center", key="controls"):
            for key, picker in self.variant.pickers.items():
                self._pick(key, picker)
            if stage.view.editor and revealed and live.finished:
                stage = replace(stage, edits=stage.view.editor(stage.runs, self.state))
        shown = (stage.edits, *stage.runs.values())
        with st.container(key="experiment"):
            if live.finished and stage.last:
                self.player.show(lambda frame: stage.draw(frame, revealed), stage.last, stage.teaser, revealed, shown)
            else:
                draw = (lambda: stage.draw(0, revealed)) if live.finished else live.draw
                feed = screen.show("stage", (self._subject(), live.finished, shown), draw, live.ongoing)
                self.player.on_show = lambda: feed.picture(wait=False).parts
        if stage.runs and stage.view and not stage.view.published:
            with st.container(horizontal=True, vertical_alignment="center", key="below-stage"):
                live.offer()
                with st.container(horizontal=True, vertical_alignment="center", key="backstage-links"):
                    handover.offer(stage, live.seed)

    def _pick(self, key: str, picker: Picker) -> None:
        titles = {text: literal(title) for text, title in picker.titles.items()}
        name = key if self.revealed else f"{key} (locked)"  # a link's choice does not show before the guess
        many = len(titles) > MOST_BUTTONS
        with st.container(horizontal=True, vertical_alignment="center", width="stretch" if many else "content"):
            st.markdown(literal(picker.title), width="content")
            look = {"disabled": not self.revealed, "format_func": titles.get, "label_visibility": "collapsed"}
            if many:
                self.state.choose(st.select_slider, picker.title, name, list(titles), picker.default, **look)
            else:
                self.state.segments(picker.title, name, titles, picker.default, **look)

    def _answer(self, live: LiveRun) -> None:
        if self.variant.question and live.finished:
            with st.container(key="answer"):
                live.stage.explain(self.guess)


def name_in(room: Room, step: Step) -> str:
    """A question keeps its guesses when its step is renamed or moved, but not when it is reworded."""

    def digest(*parts: object) -> str:
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]

    def name(of: Step) -> str:
        return digest(of.lesson, of.number, of.title)

    opening, questions = step.opening, {key: one for key, one in room.record.questions.items() if not one.typed}
    others = tuple(name(other) for other in folder.steps() if name(other) != name(step))
    alike = (key for key, one in questions.items() if (one.text, one.options) == (opening.question, opening.choices))
    return next(
        (key for key in alike if not key.startswith(others)),
        f"{name(step)}-{digest(opening.question, opening.choices)}",
    )

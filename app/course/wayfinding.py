"""Moving through the course."""

import streamlit as st

from app.course.folder import steps
from app.page_state import PageState
from ccl.teaching.steps import Step


def current_step(state: PageState) -> Step:
    """Draw the lesson picker and the Back and Next buttons. A move drops the choices made in the step before."""
    course = steps()
    lessons = {step.lesson: step.lesson_title for step in course}
    lesson = state.one_of("lesson", list(lessons), course[0].lesson)
    own = [step for step in course if step.lesson == lesson]
    step = own[state.one_of("step", range(1, len(own) + 1), 1) - 1]
    place = course.index(step)

    def go(lesson: str, number: int) -> None:
        state.forget(key for key in state.values if key != "present")
        state.set("lesson", lesson)
        state.set("step", number)

    own_choices = [key for key in state.values if key not in ("lesson", "present")]
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container(horizontal=True, vertical_alignment="center", key="backstage-lessons", width="content"):
            look = {"format_func": lessons.get, "label_visibility": "collapsed", "width": 250}
            state.choose(st.selectbox, "Lesson", "lesson", list(lessons), lesson, clears=own_choices, **look)
            state.segments("Step", "step", {one.number: str(one.number) for one in own}, clears=own_choices)
        for label, icon, target in (("Back", "arrow_back", place - 1), ("Next", "arrow_forward", place + 1)):
            there = course[target % len(course)]
            off_the_end = not 0 <= target < len(course)
            arguments = [there.lesson, there.number]
            st.button(
                label, key=label.lower(), icon=f":material/{icon}:", on_click=go, args=arguments, disabled=off_the_end
            )
        core = next((later for later in course[place + 1 :] if not later.optional), None)
        if core and course[place + 1].optional:
            st.button("Skip optional", key="skip", type="tertiary", on_click=go, args=[core.lesson, core.number])
    return step

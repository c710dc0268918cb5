"""A widget for any declared setting or parameter, and what keeps a form whole around a mistake in one."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import streamlit as st

from app.page_state import PageState
from app.text import notice
from app.wording import label, listed
from ccl.errors import UserError
from ccl.methods.params import Declaration
from ccl.settings.fields import as_text, from_text

Built = TypeVar("Built")


def field(
    state: PageState,
    key: str,
    about: Declaration,
    value: Any,
    clears: Sequence[str] = (),
    options: Sequence[str] | None = None,
    **rest: Any,
) -> None:
    """It shows what the user chose, right or wrong, and else `value`."""
    title = f"{label(key)} ({about.symbol})" if about.symbol else label(key)
    keywords: dict[str, Any] = {"label": title, "help": about.help} | rest
    usual = "" if value is None else as_text(value)
    text = state.get(key, usual)
    if about.choices:
        shown = value if text in ("", as_text(value)) else text
        offered = list(dict.fromkeys(filter(None, [*(options or about.choices), value, shown])))
        state.choose(st.selectbox, key=key, options=offered, default=shown, clears=clears, **keywords)
    elif about.type == "boolean" and text in ("true", "false"):
        st.toggle(**keywords, **state.bind(key, text == "true", clears))
    else:  # a number input keeps what it dislikes to itself, and the run would start with the value before
        st.text_input(placeholder=usual or "not set", **keywords, **state.bind(key, text, clears))


def typed(texts: Mapping[str, str], about: Mapping[str, Declaration]) -> dict[str, str | None]:
    """An empty field means "not set" where a setting can be that, and else the default."""
    return {
        key: from_text(text) or None if about[key].optional else text.strip()
        for key, text in texts.items()
        if text.strip() or about[key].optional
    }


def despite_mistakes(
    choices: Mapping[str, str], build: Callable[[Mapping[str, str]], Built]
) -> tuple[Built, dict[str, str]]:
    """What `build` makes of the choices that it accepts, and its objection to each of the others."""
    try:
        return build(choices), {}
    except UserError:
        built, accepted = build({}), dict[str, str]()
    mistakes: dict[str, str] = {}
    for key in [*choices, *choices]:  # twice, since one may need another that comes later
        if key not in accepted:
            try:
                built = build(accepted | {key: choices[key]})
                accepted[key] = choices[key]
                mistakes.pop(key, None)
            except UserError as error:
                mistakes[key] = str(error)
    return built, mistakes


def show_mistakes(state: PageState, mistakes: Mapping[str, str]) -> None:
    for message in dict.fromkeys(mistakes.values()):
        notice(message, "error")
    if wrong := [key for key in mistakes if key in state.values]:
        st.button(f"Reset {listed(dict.fromkeys(map(label, wrong)))}", key="mend", on_click=state.forget, args=[wrong])

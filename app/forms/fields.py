"""A widget for any declared setting or parameter."""

from typing import Any

import streamlit as st

from app.page_state import PageState
from ccl.methods.params import Declaration


def field(
    state: PageState, key: str, about: Declaration, value: Any, clears: tuple[str, ...] = (), **limits: Any
) -> None:
    name = key.rpartition(".")[2].replace("_", " ").capitalize().replace("Lr", "Learning rate")
    keywords: dict[str, Any] = {"label": f"{name} ({about.symbol})" if about.symbol else name, "help": about.help}
    if about.choices:
        options = list(dict.fromkeys([*limits.get("options", about.choices), value]))
        state.choose(st.selectbox, key=key, options=options, default=value, clears=clears, **keywords)
    elif about.type == "boolean":
        st.toggle(**keywords, **state.bind(key, value, clears))
    elif about.optional or about.type == "string":  # a number input that starts with a value cannot be emptied
        typed = "" if value is None else str(value)
        st.text_input(placeholder="not set", **keywords, **state.bind(key, typed, clears))
    else:
        number = int if about.type == "integer" else float
        low, high = (
            None if end is None else number(end) for end in (about.minimum, limits.get("maximum", about.maximum))
        )
        if number is float:
            keywords |= {"format": "%g", "step": 0.01}
        st.number_input(min_value=low, max_value=high, **keywords, **state.bind(key, number(value), clears))

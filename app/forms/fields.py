"""A widget for any declared setting or parameter."""

from typing import Any

import streamlit as st

from app.memory import Memory
from ccl.methods.params import Declaration


def field(
    memory: Memory, key: str, about: Declaration, value: Any, clears: tuple[str, ...] = (), **limits: Any
) -> None:
    name = key.rpartition(".")[2].replace("_", " ").capitalize().replace("Lr", "Learning rate")
    keywords: dict[str, Any] = {"label": f"{name} ({about.symbol})" if about.symbol else name, "help": about.help}
    keywords |= memory.bind(key, value, clears)
    if about.choices:
        st.selectbox(options=limits.get("options", about.choices), **keywords)
    elif about.type == "boolean":
        st.toggle(**keywords)
    else:
        number = int if about.type == "integer" else float
        low, high = (
            None if end is None else number(end) for end in (about.minimum, limits.get("maximum", about.maximum))
        )
        if number is float:
            keywords |= {"format": "%g", "step": 0.01}
        if about.optional:
            keywords |= {"value": None, "placeholder": "not set"}
        st.number_input(min_value=low, max_value=high, **keywords)

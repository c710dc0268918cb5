"""A page's choices. They live in the URL, so that they survive a reload and make a link, and in the session,
so that they survive a visit to another page.
"""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import streamlit as st

from ccl.settings.config import as_text

Value = TypeVar("Value")

# A request that was already on its way when a choice changed the URL carries the old one, and would undo the choice.
# After this long, an old URL means the Back button.
ECHO_SECONDS = 2.0


class Memory:
    """Holds only what the user chose, as text. All else follows the defaults."""

    def __init__(self, page: str) -> None:
        self.page = page
        self.values: dict[str, str] = st.session_state.setdefault(f"memory of {page}", {})
        self.replaced: list[tuple[float, dict[str, str]]] = st.session_state.setdefault(f"old URLs of {page}", [])
        in_url = st.query_params.to_dict()
        if in_url and in_url != self.values and not self._is_echo(in_url):
            self.values.clear()
            self.values.update(in_url)
        self._publish()

    def get(self, key: str, default: str = "") -> str:
        return self.values.get(key, default)

    def names(self, key: str, default: str = "") -> list[str]:
        return list(dict.fromkeys(filter(None, self.get(key, default).split(","))))

    def one_of(self, key: str, options: Sequence[Value], default: Value) -> Value:
        return next((option for option in options if as_text(option) == self.values.get(key)), default)

    def set(self, key: str, value: Any) -> None:
        self.values[key] = ",".join(value) if isinstance(value, list) else as_text(value)
        self._publish()

    def forget(self, keys: Iterable[str]) -> None:
        for key in list(keys):
            self.values.pop(key, None)
        self._publish()

    def bind(self, key: str, value: Any, clears: Sequence[str] = ()) -> dict[str, Any]:
        """The keywords that make a widget show `value` and remember changes, forgetting `clears` on one."""
        widget = f"{self.page}-{key}"
        if widget not in st.session_state or st.session_state[widget] != value:
            st.session_state[widget] = value

        def remember() -> None:
            self.forget(clears)
            self.set(key, st.session_state[widget])

        return {"key": widget, "on_change": remember}

    def choose(
        self, widget: Callable[..., Any], label: str, key: str, options: Sequence[Value], default: Value, **rest: Any
    ) -> Value:
        """Draw a widget that picks one of `options`."""
        value = self.one_of(key, options, default)
        widget(label, options=options, **self.bind(key, value, rest.pop("clears", ())), **rest)
        return value

    def segments(
        self, label: str, key: str, titles: Mapping[Value, str], default: Value | None = None, **rest: Any
    ) -> Value:
        """A row of buttons, one of which is always chosen: at first `default`, or the first."""
        options = list(titles)
        rest = {"format_func": titles.get, "required": True, "wrap": True, "label_visibility": "collapsed"} | rest
        return self.choose(
            st.segmented_control, label, key, options, options[0] if default is None else default, **rest
        )

    def switch(self, label: str, key: str, default: bool, **rest: Any) -> bool:
        value = self.one_of(key, (True, False), default)
        st.toggle(label, **self.bind(key, value), **rest)
        return value

    def _publish(self) -> None:
        if (in_url := st.query_params.to_dict()) != self.values:
            self.replaced[:] = [*self._just_replaced(), (time.monotonic(), in_url)]
            st.query_params.from_dict(self.values)

    def _is_echo(self, in_url: Mapping[str, str]) -> bool:
        return any(old == in_url for _, old in self._just_replaced())

    def _just_replaced(self) -> list[tuple[float, dict[str, str]]]:
        return [(when, old) for when, old in self.replaced if time.monotonic() - when < ECHO_SECONDS]

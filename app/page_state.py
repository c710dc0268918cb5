"""A page's choices, and the one rule that keeps them: only something that the user did changes a choice.

Every request from a browser carries its URL and the value of every widget, as they stood when it was sent. Neither is
believed for being there:

- The URL is read only when the user has navigated: to the page, or with Back or Forward. Otherwise it is only written.
- The server never writes to a widget. To show another value, it draws a new widget. A widget's value therefore differs
  from what it last reported only if the user has moved it.
- The clock sends no requests. What moves by itself is a sheet, which has no widgets (app/live).
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.uploaded_file_manager import UploadedFile

from app.text import notice
from ccl.settings.fields import as_text

Value = TypeVar("Value")
PAGE_ON_SHOW = "page on show"
MOST_NAMED = 8


@dataclass
class Widget:
    """One widget in the browser, and the value that it last reported."""

    key: str
    value: Any
    generation: int = 0
    clears: Sequence[str] = ()


@dataclass
class Session:
    values: dict[str, str] = field(default_factory=dict)
    widgets: dict[str, Widget] = field(default_factory=dict)
    uploads: dict[str, UploadedFile] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)  # on how the values came about; they go with them
    used: set[str] = field(default_factory=set)  # by the drawing under way
    misfits: set[str] = field(default_factory=set)  # those that it found no option for
    left_out: list[str] = field(default_factory=list)  # its words on the parts of lists that it could not show
    is_whole: bool = True
    cleared: dict[str, str] = field(default_factory=dict)  # by the user's last change, as contradicting it
    from_link: dict[str, str] = field(default_factory=dict)  # until a whole drawing has shown which of them it uses


class PageState:
    """Holds only what the user chose, as text. All else follows the defaults.

    The session keeps every choice, so that it survives a visit to another view or page. The URL holds those that the
    page has just read, so that it survives a reload and makes a link.
    """

    def __init__(self, page: str) -> None:
        self.page = page
        self._session: Session = st.session_state.setdefault(f"state of {page}", Session())
        self.values, self.notes = self._session.values, self._session.notes

    @contextmanager
    def drawing(self) -> Iterator[None]:
        """Around the drawing of the page: take in what the user did, and afterwards write the URL."""
        session, request = self._session, get_script_run_ctx()
        self._listen_to_all()  # a newer request can cut off a widget's own callback
        went_back = request is not None and request.is_history_navigation
        is_first, arrived = PAGE_ON_SHOW not in st.session_state, st.session_state.get(PAGE_ON_SHOW) != self.page
        link = {key: ",".join(dict.fromkeys(st.query_params.get_all(key))) for key in st.query_params}
        if went_back or (arrived and link):
            self.values.clear()
            self.notes.clear()
            self.values.update(link)
            session.from_link = {} if went_back else link
        st.session_state[PAGE_ON_SHOW] = self.page
        session.used, session.misfits, session.left_out, session.is_whole = set(), set(), [], True
        top = st.container(key="link-notice")
        yield
        if is_first and self._listen_to_all():  # the browser had these widgets from before a restart
            st.rerun()
        with top:
            self._name_what_is_left_out()
        session.cleared = {}
        st.query_params.from_dict(self.in_use())

    def _name_what_is_left_out(self) -> None:
        session = self._session
        for words in dict.fromkeys(session.left_out):
            notice(words, "warning", verbatim=True)
        if not session.is_whole:
            return
        of_use = session.used - session.misfits
        unused = [
            f"{key}={text}"
            for key, text in session.from_link.items()
            if key not in of_use and self.values.get(key) == text
        ]
        if unused:
            notice(f"This page has no use for part of the link, and has left it out: {_some(unused)}.", "warning", True)
        session.from_link = {}

    @property
    def cleared(self) -> dict[str, str]:
        """The choices that the user's last change has undone."""
        return self._session.cleared

    def in_use(self) -> dict[str, str]:
        return {key: text for key, text in self.values.items() if key in self._session.used}

    def keep_all(self) -> None:
        """For a drawing that broke off, and so cannot tell which choices it would have used."""
        self._session.used.update(self.values)
        self._session.is_whole = False

    def get(self, key: str, default: str = "") -> str:
        self._session.used.add(key)
        return self.values.get(key, default)

    def names(self, key: str, default: str = "") -> list[str]:
        return list(dict.fromkeys(filter(None, map(str.strip, self.get(key, default).split(",")))))

    def some_of(self, key: str, options: Collection[str], default: str = "", most: int | None = None) -> list[str]:
        """Those of the names that are options, up to `most`. The page names the others."""
        known = [name for name in self.names(key, default) if name in options]
        if others := [name for name in self.names(key) if name not in options]:
            self._session.left_out.append(f"Left out of the {key}, as not on offer here: {_some(others)}.")
        if surplus := known[len(known[:most]) :]:
            self._session.left_out.append(f"Left out of the {key}, which takes {most} at a time: {_some(surplus)}.")
        return known[:most]

    def one_of(self, key: str, options: Sequence[Value], default: Value) -> Value:
        if key in self.values:
            for option in options:
                if as_text(option) == self.values[key]:
                    self._session.used.add(key)
                    self._session.misfits.discard(key)
                    return option
            self._session.misfits.add(key)
        return default

    def set(self, key: str, value: Any) -> None:
        self._session.used.add(key)
        self.values[key] = ",".join(value) if isinstance(value, list) else as_text(value)

    def forget(self, keys: Iterable[str]) -> None:
        for key in list(keys):
            self.values.pop(key, None)

    def bind(self, key: str, value: Any, clears: Sequence[str] = ()) -> dict[str, Any]:
        """The keywords that make a widget show `value` and remember changes, forgetting `clears` on one.

        They suit a widget that takes `value`, or a list as `default`. One that takes an index needs `choose`.
        """
        self._session.used.add(key)
        return self._keywords(key, value, clears) | {"default" if isinstance(value, list) else "value": value}

    def choose(
        self, widget: Callable[..., Any], label: str, key: str, options: Sequence[Value], default: Value, **rest: Any
    ) -> Value:
        """Draw a widget that picks one of `options`."""
        value = self.one_of(key, options, default)
        shown: dict[str, Any]
        match widget.__name__:
            case "selectbox" | "radio":
                shown = {"index": options.index(value)}
            case "select_slider":
                shown = {"value": value}
            case _:
                shown = {"default": value}
        widget(label, options=options, **self._keywords(key, value, rest.pop("clears", ())), **shown, **rest)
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
        st.toggle(label, value, **self._keywords(key, value, ()), **rest)
        return value

    def upload(self, label: str, key: str, **rest: Any) -> UploadedFile | None:
        """Draw an uploader, and give the last file that it took. An empty uploader is no choice, so the file stays."""
        if file := st.file_uploader(label, key=f"{self.page}-{key}", **rest):
            self._session.uploads[key] = file
        if file := self._session.uploads.get(key):
            file.seek(0)
        return file

    def _keywords(self, key: str, value: Any, clears: Sequence[str]) -> dict[str, Any]:
        drawn = self._session.widgets.setdefault(key, Widget(f"{self.page}-{key}", value))
        if drawn.value != value:
            generation = drawn.generation + 1
            drawn = self._session.widgets[key] = Widget(f"{self.page}-{key}--{generation}", value, generation)
        drawn.clears = clears
        return {"key": drawn.key, "on_change": lambda: self._listen(key, drawn)}

    def _listen_to_all(self) -> bool:
        changes = [self._listen(key, drawn) for key, drawn in self._session.widgets.items()]
        return any(changes)

    def _listen(self, key: str, drawn: Widget) -> bool:
        """Take in the user's change to this widget, and say whether there was one."""
        reported = st.session_state.get(drawn.key, drawn.value)
        if reported == drawn.value:
            return False
        drawn.value = reported
        self.cleared.update({other: self.values[other] for other in drawn.clears if other in self.values})
        self.forget(drawn.clears)
        self.set(key, reported)
        return True


def _some(texts: Sequence[str]) -> str:
    more = f", and {len(texts) - MOST_NAMED} more" if texts[MOST_NAMED:] else ""
    return ", ".join(text[:60] for text in texts[:MOST_NAMED]) + more

"""The user's last word on how their images are read: a picker for each folder level, and whatever else applies."""

from collections.abc import Mapping
from html import escape
from typing import Any

import streamlit as st

from app.forms import datasets
from app.page_state import PageState
from app.workspace import refusable, workspace
from ccl.data import catalog, own, uploads
from ccl.data.own.names import some
from ccl.methods.params import declared
from ccl.settings.fields import Settings
from ccl.settings.resolve import reading_from

MEANINGS = {"class": "class", "domain": "domain", "split": "split (train, test)", "*": "* (ignored)"}
NAMES = "file names"  # the picker after those of the levels
SHOWN = "layout on show"
WIDTH = 210
FITS = {"pad": "padded", "crop": "cropped", "stretch": "stretched"}
GROUPS = {"auto": "as guessed", "none": "nothing"}
BANDS = {"": "as guessed", "ignore": "a measurement: drop it", "opacity": "opacity"}


def chosen(state: PageState) -> own.Reading:
    """The pickers of the levels make one setting together, so a choice in one is first moved into `layout`."""
    shown: dict[str, str] = st.session_state.get(SHOWN, {})
    if picked := {key: state.values[key] for key in shown if key in state.values}:
        state.forget(picked)
        state.set("layout", "/".join(filter(None, (shown | picked).values())))
    state.forget(key for key in own.READING_SETTINGS if not state.values.get(key))
    return reading_from(datasets.reading(state))


def offer(state: PageState, choices: own.Choices) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom", key="reading"):
        _levels(state, choices)
        if choices.tables or state.get("labels"):
            tables = {table: table for table in choices.tables}
            _pick(state, "Label table", "labels", {"": "as guessed", **tables}, clears=["label_column"])
        if len(choices.columns) > 1 or state.get("label_column"):
            _pick(state, "Column of the class", "label_column", {"": "as guessed"} | {c: c for c in choices.columns})
        if choices.encodings:
            spellings = {encoding: f"{name} ({encoding})" for encoding, name in choices.encodings.items()}
            _pick(state, "Encoding: which name is right?", "encoding", {"": "not set", **spellings})
        if choices.has_fourth_band or state.get("fourth_band"):
            _pick(state, "The fourth band is", "fourth_band", BANDS)
        if choices.pixel_range or state.get("pixel_range"):
            found = "{:.7g},{:.7g}".format(*choices.pixel_range) if choices.pixel_range else ""
            _type(state, "Values of black and white", "pixel_range", found)
        with st.popover("More"):
            with st.container(horizontal=True):
                if choices.layout is not None or state.get("layout"):
                    _type(state, "Layout, typed", "layout", choices.layout or "")
                _type(state, "Image size", "image_size", "as guessed")
                _pick(state, "Pictures of another shape are", "fit", FITS, "pad")
                columns = {column: f"copies and each {column}" for column in choices.group_columns}
                _pick(state, "Keep on one side of the split", "group", GROUPS | columns, "auto")
                if not choices.encodings:
                    _type(state, "Encoding", "encoding", "UTF-8")
            key = f"table-{st.session_state.get('imports', 0)}"
            suffixes = list(uploads.TABLE_SUFFIXES)
            st.file_uploader(
                "A table of files and classes", suffixes, key=key, on_change=_take_table, args=[state, key]
            )
        if datasets.reading(state):
            st.button("Guess again", type="tertiary", on_click=state.forget, args=[own.READING_SETTINGS])


def _levels(state: PageState, choices: own.Choices) -> None:
    parts = [part for part in (choices.layout or "").split("/") if part]
    pattern = parts.pop() if parts and parts[-1] not in MEANINGS else ""
    words = iter(word if word in MEANINGS else "*" for word in parts)
    shown = st.session_state[SHOWN] = {}
    for level, names in enumerate(choices.levels, 1):
        key = f"level {level}"
        shown[key] = next(words, "*")
        with st.container(width=WIDTH, gap="xxsmall"):
            st.html(f"<small><b>Layout, folder level {level}</b><br>{escape(some(names, 2))}</small>")
            is_wrapper = len(names) == 1 and shown[key] == "*"
            _pick(
                state,
                f"Folder level {level}",
                key,
                MEANINGS,
                shown[key],
                label_visibility="collapsed",
                disabled=is_wrapper,
            )
    if choices.name_patterns or pattern:
        shown[NAMES] = pattern
        classes = {text: f"{text}: {some(found, 3)}" for text, found in choices.name_patterns.items()}
        _pick(state, "Layout, file names", NAMES, {"": "ignored", **classes}, pattern)


def _pick(state: PageState, label: str, key: str, titles: Mapping[str, str], default: str = "", **rest: Any) -> None:
    now = state.values.get(key, default)
    titles = {**titles, now: titles.get(now, catalog.title(now))}
    state.choose(st.selectbox, label, key, list(titles), default, format_func=titles.get, width=WIDTH, **rest)


def _type(state: PageState, label: str, key: str, placeholder: str) -> None:
    about = declared(Settings)[key].help
    st.text_input(label, placeholder=placeholder, help=about, width=WIDTH, **state.bind(key, state.get(key)))


def _take_table(state: PageState, widget: str) -> None:
    if given := st.session_state[widget]:
        st.session_state["imports"] = st.session_state.get("imports", 0) + 1
        with refusable():
            state.set("labels", workspace().upload(given.name, given.getbuffer()))
            state.forget(["label_column"])

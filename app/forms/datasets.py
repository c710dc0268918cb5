"""Choosing a dataset, and fetching one that is not here yet."""

from collections.abc import Sequence

import streamlit as st

from app.jobs import follow
from app.page_state import PageState
from app.text import notice
from app.workspace import workspace
from ccl.data import catalog, uploads
from ccl.data.own import READING_SETTINGS
from ccl.data.public import DOWNLOADS

DEFAULT = "fashion"
SAVED_READING = "saved reading"


def pick(state: PageState, clears: Sequence[str] = (), default: str = DEFAULT) -> str:
    user, clears = workspace(), [*clears, *READING_SETTINGS]
    if not user.may_use(state.get("dataset", default)):
        notice("The dataset in this link is not available to you on this server.", "warning")
        state.forget(["dataset", *clears])
    opened = st.session_state.get("opened paths", [])
    stored = [name for name in user.datasets() if not uploads.is_table(name)]
    options = list(dict.fromkeys([*stored, *opened, state.get("dataset", default)]))
    titles: dict[str, str] = {}
    for name in options:  # a selectbox tells options apart by their titles
        title = catalog.title(name) if catalog.is_ready(name) else f"{catalog.title(name)} (download)"
        titles[name] = f"{title} ({options.index(name) + 1})" if title in titles.values() else title
    name = state.choose(st.selectbox, "Dataset", "dataset", options, default, format_func=titles.get, clears=clears)
    _take_over_reading(state, name)
    return name


def reading(state: PageState) -> dict[str, str]:
    """The settings on this page that say how the user's own images are read, as they were typed."""
    return {key: text for key in READING_SETTINGS if (text := state.get(key))}


def keep_reading(state: PageState, name: str) -> None:
    """Have every page read this dataset as this one does, also after a restart."""
    if (settings := reading(state)) != workspace().reading(name):
        workspace().keep_reading(name, settings)
        state.notes[SAVED_READING] = name, settings


def _take_over_reading(state: PageState, name: str) -> None:
    """The saved reading applies when the page comes to the dataset without one, and when Data has changed it since."""
    saved = {} if name in catalog.SOURCES else workspace().reading(name)
    name_before, saved_before = state.notes.get(SAVED_READING, (None, None))
    if (saved != saved_before) if name == name_before else not reading(state):
        state.forget(READING_SETTINGS)
        for key, text in saved.items():
            state.set(key, text)
    state.notes[SAVED_READING] = name, saved


def offer_download(name: str) -> None:
    download, key = DOWNLOADS[name], f"download {name}"
    size = f"{download.size_bytes / 1e6:,.0f} MB"
    notice(f"{catalog.title(name)} {download.lack()}. The download is about {size}, and survives a break.")
    if not follow([key], "Downloading"):
        st.button(
            f"Download {size}", icon=":material/download:", on_click=workspace().submit, args=[key, download.fetch]
        )
    with st.expander("No network?"):
        st.code(download.instructions(), None, wrap_lines=True)

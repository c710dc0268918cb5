"""Choosing a dataset, and fetching one that is not here yet."""

from collections.abc import Sequence

import streamlit as st

from app.desk import desk
from app.jobs import follow
from app.memory import Memory
from app.text import notice
from ccl.data import catalog
from ccl.data.own import READING_SETTINGS
from ccl.data.public import DOWNLOADS

DEFAULT = "fashion"


def pick(memory: Memory, clears: Sequence[str] = (), default: str = DEFAULT) -> str:
    user, clears = desk(), [*clears, *READING_SETTINGS]
    if not user.may_use(memory.get("dataset", default)):
        notice("The dataset in this link is not available to you on this server.", "warning")
        memory.forget(["dataset", *clears])
    opened = st.session_state.get("opened paths", [])
    options = list(dict.fromkeys([*user.datasets(), *opened, memory.get("dataset", default)]))
    titles: dict[str, str] = {}
    for name in options:  # a selectbox tells options apart by their titles
        title = catalog.title(name) if catalog.is_ready(name) else f"{catalog.title(name)} (download)"
        titles[name] = f"{title} ({options.index(name) + 1})" if title in titles.values() else title
    return memory.choose(st.selectbox, "Dataset", "dataset", options, default, format_func=titles.get, clears=clears)


def reading(memory: Memory) -> dict[str, str]:
    """The settings on this page that say how the user's own images are read, as they were typed."""
    return {key: text for key in READING_SETTINGS if (text := memory.get(key))}


def offer_download(name: str) -> None:
    download, key = DOWNLOADS[name], f"download {name}"
    size = f"{download.size_bytes / 1e6:,.0f} MB"
    notice(f"{catalog.title(name)} {download.lack()}. The download is about {size}, and survives a break.")
    if not follow([key], "Downloading"):
        st.button(f"Download {size}", icon=":material/download:", on_click=desk().submit, args=[key, download.fetch])
    with st.expander("No network?"):
        st.code(download.instructions(), None, wrap_lines=True)

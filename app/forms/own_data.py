"""Bringing in the user's own images, and reading them in the background."""

import io
import threading
import uuid
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from app.jobs import follow
from app.page_state import PageState
from app.text import counted, sentence
from app.workspace import refusable, workspace
from ccl.data import catalog, own
from ccl.data.own.files import SUFFIXES
from ccl.data.own.names import some
from ccl.errors import UserError
from ccl.settings import tuned

QUICK_SECONDS = 1.5  # a read that ends within this needs no progress bar
LAYOUT = """my-images/            my-images/
  cats/  a.jpg …        train/  cats/ …  dogs/ …
  dogs/  b.png …        test/   cats/ …  dogs/ …"""


@dataclass
class Attempt:
    """One read of a dataset, as a job."""

    name: str
    reading: own.Reading
    key: str = field(default_factory=lambda: f"read {uuid.uuid4().hex}")
    refusal: UserError | None = None
    ended: threading.Event = field(default_factory=threading.Event)

    def work(self, progress: Callable[[int, int], None]) -> None:
        try:
            catalog.imported(self.name, self.reading, progress).warnings  # noqa: B018  (the search for copies is slow)
        except UserError as error:
            self.refusal = error.with_traceback(None)
        self.ended.set()


def bring(state: PageState) -> None:
    """The ways in. Each makes its dataset the chosen one."""
    ways = ["Upload a file", "Upload a folder", "A path on this machine"]
    archive_tab, *local_tabs = st.tabs(ways[:1] if workspace().hosted else ways)
    hidden: dict[str, Any] = {"label_visibility": "collapsed"}
    turn = st.session_state.get("imports", 0)  # a new key empties an uploader, which frees its memory
    with archive_tab:
        key = f"archive-{turn}"
        st.file_uploader("Archive", list(SUFFIXES), key=key, on_change=_take, args=[state, key], **hidden)
    if local_tabs:
        with local_tabs[0]:
            files = st.file_uploader("Folder", accept_multiple_files="directory", key=f"folder-{turn}", **hidden)
            st.button("Use this folder", disabled=not files, on_click=_take, args=[state, f"folder-{turn}"])
            st.caption("Each file is sent on its own, so a zip is much quicker for more than a few hundred.")
        with local_tabs[1]:
            st.text_input(
                "A folder, an archive, a Parquet file or an .npz", key="path", on_change=_take, args=[state, "path"]
            )


def read(state: PageState, name: str, reading: own.Reading) -> own.Import | UserError | None:
    """The dataset, or why it was refused. None while it is being read."""
    attempt: Attempt | None = st.session_state.get("attempt")
    if attempt is None or (attempt.name, attempt.reading) != (name, reading):
        if attempt:
            workspace().stop(attempt.key)
        attempt = Attempt(name, reading)
        if catalog.is_read(name, reading):  # so that it does not wait in line behind runs
            attempt.ended.set()
        else:
            workspace().submit(attempt.key, attempt.work)
        st.session_state["attempt"] = attempt
        attempt.ended.wait(QUICK_SECONDS)
    if not attempt.ended.is_set() and follow([attempt.key], "Reading"):
        return None
    is_new = st.session_state.pop("new upload", None) == name
    if not attempt.ended.is_set():
        return UserError("Reading was stopped.")
    if attempt.refusal and is_new and not isinstance(attempt.refusal, own.Unclear):  # no setting can help
        with refusable():
            _remove(state, name)
            raise attempt.refusal
        st.rerun()
    return attempt.refusal or catalog.imported(name, reading)


def read_again() -> None:
    st.session_state.pop("attempt", None)


@st.dialog("Remove this upload?")
def confirm_removal(state: PageState, name: str) -> None:
    sentence(f"{catalog.title(name)} will be deleted, with any label table that only it uses.")
    if runs := workspace().runs_on(name):
        sentence(
            f"It was used for {counted(len(runs), 'run')}: {some([run.id for run in runs], 5)}. Their figures and "
            "weights stay, but resuming them or seeing their images needs the same file to be uploaded again."
        )
    if methods := tuned.methods_on_upload(name):
        sentence(f"The values that were tuned on it for {', '.join(methods)} will be lost.", strong=True)
    if not runs and not methods:
        sentence("No run or tuned value depends on it.")
    if st.button("Remove it for good", key="confirm removal", type="primary"):
        with refusable():
            _remove(state, name)
        st.rerun()


def _remove(state: PageState, name: str) -> None:
    workspace().remove_upload(name)
    state.forget(["dataset", *own.READING_SETTINGS])
    read_again()


def _take(state: PageState, widget: str) -> None:
    given = st.session_state[widget]
    if not given:
        return
    st.session_state["imports"] = st.session_state.get("imports", 0) + 1
    with refusable():
        if isinstance(given, str):
            name = catalog.canonical(given.strip().strip('"'))  # Windows copies a path with its quotes
            st.session_state.setdefault("opened paths", []).append(name)
        else:
            known = workspace().datasets()
            name = workspace().upload(*_zipped(given) if isinstance(given, list) else (given.name, given.getbuffer()))
            st.session_state["new upload"] = None if name in known else name
        if name != state.get("dataset"):
            state.forget(own.READING_SETTINGS)
        state.set("dataset", name)
        read_again()


def _zipped(files: Sequence[UploadedFile]) -> tuple[str, bytes]:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for file in sorted(files, key=lambda file: file.name):
            archive.writestr(zipfile.ZipInfo(file.name), file.getvalue())  # undated, so equal folders give equal zips
    return f"{Path(files[0].name).parts[0]}.zip", content.getvalue()

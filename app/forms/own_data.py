"""Bringing in the user's own images, and showing what was found in them."""

import io
import zipfile
from collections.abc import Callable, Sequence
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from app.desk import desk, refusable
from app.jobs import follow
from app.memory import Memory
from app.pictures import picture
from app.text import counted, notice, sentence, table
from ccl.data import catalog, own, uploads
from ccl.data.dataset import Dataset
from ccl.errors import UserError
from ccl.training.evaluation import spread_rows

SAMPLES, MAX_LISTED = 12, 100
LAYOUT = """my-images/            my-images/
  cats/  a.jpg …        train/  cats/ …  dogs/ …
  dogs/  b.png …        test/   cats/ …  dogs/ …"""


def bring(memory: Memory) -> None:
    """The ways in. Each reads its dataset in the background, and then makes it the chosen one."""
    ways = ["Upload a .zip or .npz", "Upload a folder", "A path on this machine"]
    archive_tab, *local_tabs = st.tabs(ways[:1] if desk().hosted else ways)
    hidden: dict[str, Any] = {"label_visibility": "collapsed"}
    turn = st.session_state.get("imports", 0)  # a new key empties an uploader, which frees its memory
    with archive_tab:
        key = f"archive-{turn}"
        st.file_uploader("Archive", ["zip", "npz"], key=key, on_change=_take, args=[key], **hidden)
    if local_tabs:
        with local_tabs[0]:
            files = st.file_uploader("Folder", accept_multiple_files="directory", key=f"folder-{turn}", **hidden)
            st.button("Use this folder", disabled=not files, on_click=_take, args=[f"folder-{turn}"])
            st.caption("Each file is sent on its own, so a zip is much quicker for more than a few hundred.")
        with local_tabs[1]:
            st.text_input("Folder, .zip or .npz", key="path", on_change=_take, args=["path"])

    name = st.session_state.get("reading")
    if name and not follow([f"read {name}"], "Reading"):
        del st.session_state["reading"]
        if not desk().failure(f"read {name}"):
            memory.set("dataset", name)
            if not uploads.location(name):
                st.session_state.setdefault("opened paths", []).append(name)


def _take(widget: str) -> None:
    given = st.session_state[widget]
    if not given:
        return
    st.session_state["imports"] = st.session_state.get("imports", 0) + 1
    with refusable():
        if isinstance(given, str):
            name = catalog.canonical(given.strip().strip('"'))  # Windows copies a path with its quotes
        else:
            name = desk().upload(*_zipped(given) if isinstance(given, list) else (given.name, given.getbuffer()))
        if name not in catalog.SOURCES:
            desk().submit(f"read {name}", partial(_read, name))
        st.session_state["reading"] = name


def _read(name: str, progress: Callable[[int, int], None]) -> None:
    try:
        catalog.imported(name, progress=progress)
    except UserError:
        uploads.remove(name)
        raise


def _zipped(files: Sequence[UploadedFile]) -> tuple[str, bytes]:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for file in sorted(files, key=lambda file: file.name):
            archive.writestr(zipfile.ZipInfo(file.name), file.getvalue())  # undated, so equal folders give equal zips
    return f"{Path(files[0].name).parts[0]}.zip", content.getvalue()


def show_findings(found: own.Import) -> None:
    for warning in found.warnings:
        notice(warning, "warning")
    if found.skipped:
        with st.expander(f"{counted(len(found.skipped), 'file')} skipped", expanded=len(found.skipped) <= 5):
            table(["File", "Reason"], [[s.path, s.reason] for s in found.skipped[:MAX_LISTED]], prose_columns=1)
            if len(found.skipped) > MAX_LISTED:
                st.caption("`ccl data check` lists them all.")


def show_classes(dataset: Dataset) -> None:
    splits = {"Train": dataset.train, "Validation": dataset.validation, "Test": dataset.test}
    counts = {
        name: np.bincount(split.labels, minlength=len(dataset.classes)) for name, split in splits.items() if split
    }
    height, width, channels = dataset.train.images.shape[1:]
    domains = f" Domains: {', '.join(dataset.domains)}." if dataset.domains else ""
    kind = "grey" if channels == 1 else "colour"
    sentence(f"{len(dataset.classes)} classes, shown as the networks get them: {width}×{height}, {kind}.{domains}")
    rows = []
    for label, name in enumerate(dataset.classes[:MAX_LISTED]):
        members = np.flatnonzero(dataset.train.labels == label)
        chosen = members[:SAMPLES] if dataset.domains else members[spread_rows(len(members), SAMPLES)]
        figures = "".join(f'<td class="figure">{count[label]:,}</td>' for count in counts.values())
        strip = picture(np.hstack(list(dataset.train.images[chosen])), name, "row tall")
        rows.append(f'<tr><td>{escape(name)}</td>{figures}<td class="prose">{strip}</td></tr>')
    head = "".join(f'<th class="figure">{name}</th>' for name in counts)
    head = f"<tr><th>Class</th>{head}<th>Samples</th></tr>"
    st.html(f'<div class="scroll"><table class="plain">{head}{"".join(rows)}</table></div>')
    if len(dataset.classes) > MAX_LISTED:
        st.caption(f"These are the first {MAX_LISTED} classes.")

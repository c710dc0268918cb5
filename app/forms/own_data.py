"""Bringing in the user's own images, and showing what was found in them."""

import io
import zipfile
from collections.abc import Sequence
from html import escape
from pathlib import Path

import numpy as np
import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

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
    """Three ways in. Each makes its dataset the chosen one."""
    archive_tab, folder_tab, path_tab = st.tabs(["Upload a .zip or .npz", "Upload a folder", "A path on this machine"])
    with archive_tab:
        st.file_uploader(
            "Archive",
            ["zip", "npz"],
            key="archive",
            on_change=_take,
            args=[memory, "archive"],
            label_visibility="collapsed",
        )
    with folder_tab:
        files = st.file_uploader(
            "Folder", accept_multiple_files="directory", key="folder", label_visibility="collapsed"
        )
        st.button("Use this folder", disabled=not files, on_click=_take, args=[memory, "folder"])
        st.caption("Each file is sent on its own, so a zip is much quicker for more than a few hundred.")
    with path_tab:
        st.text_input("Folder, .zip or .npz", key="path", on_change=_take, args=[memory, "path"])
    if problem := st.session_state.pop("import problem", None):
        notice(problem, "error")


def _take(memory: Memory, widget: str) -> None:
    given, path = st.session_state[widget], None
    if not given:
        return
    try:
        if widget == "path":
            name = catalog.canonical(given.strip().strip('"'))  # Windows copies a path with its quotes
        else:
            path = uploads.keep(*_zipped(given)) if widget == "folder" else uploads.keep(given.name, given.getbuffer())
            name = str(path)
        catalog.describe(name)
    except UserError as error:
        st.session_state["import problem"] = str(error)
        if path:
            uploads.remove(path)
        return
    st.session_state.setdefault("opened paths", []).append(name)
    memory.set("dataset", name)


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
    domains = f" Domains: {', '.join(dataset.domains)}." * bool(dataset.domains)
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

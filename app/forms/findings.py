"""What was found in a dataset: warnings, copies, skipped files, and each class as the networks get it."""

from html import escape

import numpy as np
import streamlit as st

from app.pictures import picture, show_captioned
from app.text import counted, notice, sentence, table
from ccl.data import own
from ccl.data.dataset import Dataset
from ccl.data.own import report

MAX_LISTED = 100


def show_problems(found: own.Import) -> None:
    for warning in found.warnings:
        notice(warning, "warning")
    if copies := found.near_copies:
        with st.expander(f"{counted(len(copies), 'pair')} of copies across the splits", expanded=True):
            pairs = report.copy_pairs(found)
            show_captioned([(np.hstack([a, b]), f"{first}\n{second}") for a, b, first, second in pairs])
            if len(pairs) < len(copies):
                st.caption("These go from the closest to the loosest. `ccl data check` lists them all.")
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
        figures = "".join(f'<td class="figure">{count[label]:,}</td>' for count in counts.values())
        strip = picture(report.strip(dataset, label), name, "row tall")
        rows.append(f'<tr><td>{escape(name)}</td>{figures}<td class="prose">{strip}</td></tr>')
    head = "".join(f'<th class="figure">{name}</th>' for name in counts)
    head = f"<tr><th>Class</th>{head}<th>Samples</th></tr>"
    st.html(f'<div class="scroll"><table class="plain">{head}{"".join(rows)}</table></div>')
    if len(dataset.classes) > MAX_LISTED:
        st.caption(f"These are the first {MAX_LISTED} classes.")

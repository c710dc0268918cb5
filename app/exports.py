"""Download buttons, and taking an exported run back in. A file is made only when its button is pressed."""

import io
import zipfile
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import streamlit as st

from app import navigation
from app.text import notice, sentence
from app.workspace import refusable, workspace
from ccl.errors import UserError
from ccl.export import archive, network, paper, report, shape_report
from ccl.export.drawing import FORMATS, Drawing
from ccl.export.figures import figures
from ccl.research.compare import Group
from ccl.research.layout import PLAIN, TableSpec
from ccl.research.study import Study
from ccl.store.restore import restore_classifier
from ccl.store.run import Run


def download(label: str, file_name: str, make: Callable[[], str | bytes]) -> None:
    st.download_button(
        label, make, file_name, key=f"download {file_name}", icon=":material/download:", on_click="ignore"
    )


def of_figures(drawings: Mapping[str, Drawing]) -> None:
    with st.popover("Figures", icon=":material/download:", key="figures"):
        for name, drawing in drawings.items():
            with st.container(horizontal=True, vertical_alignment="center", width=460):
                st.text(drawing.title, width="stretch")
                for kind in FORMATS:
                    download(kind.upper(), f"{name}.{kind}", partial(drawing.render, kind))


def of_groups(groups: Sequence[Group], study: Study | None = None, layout: TableSpec = PLAIN) -> None:
    def everything() -> bytes:
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as folder:
            runs = [run for group in groups for run in group.runs]
            for name, content in report.files(runs, study, networks=False, layout=layout):
                folder.writestr(name, content)
        return packed.getvalue()

    table, drawings = paper.table(groups, layout), figures(groups, study)
    latex = (study.table() if study else table).latex
    with st.container(horizontal=True):
        download("CSV", "summary.csv", lambda: report.summary_csv(groups, layout).encode("utf-8-sig"))
        download("LaTeX table", "table.tex", latex)
        of_figures(drawings)
        download(
            "HTML report",
            "report.html",
            lambda: report.html(groups, table, drawings | shape_report.figures(groups), study),
        )
        download("All, with commands", "report.zip", everything)
    with st.expander("The table in LaTeX"):
        st.code(latex(), "latex")


@st.dialog("Export this run", width="medium")
def of_run(run: Run) -> None:
    sentence("All of the run in one file, for any copy of CCL Lab to import. It holds the images in the run's buffer.")
    download("Run file", f"{run.id}{archive.SUFFIX}", lambda: archive.export_run(run))
    if run.status != "finished":
        return
    sentence("The weights of all its networks, as safetensors.")
    download("Weights", f"{run.id}{network.WEIGHTS_SUFFIX}", lambda: network.export_weights(run))
    sentence("The predicting network, which takes photos of any size, and an example that labels one in plain PyTorch.")
    try:
        restore_classifier(run)
    except UserError as error:
        notice(str(error), "warning")
    else:
        with st.container(horizontal=True):
            download("Network", f"{run.id}{network.SUFFIX}", lambda: network.export_network(run))
            download("Example", "load_network.py", network.EXAMPLE.encode)
            if network.has_onnx():
                download("ONNX", f"{run.id}{network.ONNX_SUFFIX}", lambda: network.export_onnx(run))
    sentence("This command repeats the run.")
    st.code(run.config.command(), "bash", wrap_lines=True)


def offer_import() -> None:
    def take() -> None:
        if file := st.session_state["run file"]:
            with refusable():
                st.session_state["imported run"] = workspace().import_run(file).id

    if name := st.session_state.pop("imported run", None):
        navigation.go("train", run=name)
    if not workspace().hosted:
        with st.popover("Import a run", icon=":material/upload:"):
            st.file_uploader("A file from Export", archive.SUFFIX, key="run file", on_change=take)

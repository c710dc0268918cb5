"""All that a method declares about itself."""

import inspect
import textwrap

import streamlit as st

from app import method_table
from app.navigation import ASSETS
from app.text import counted, sentence, table
from ccl.analysis.summary import METRICS
from ccl.data.scenario import TITLES
from ccl.methods.base import Method
from ccl.methods.params import declared
from ccl.research.reproduce import CELLS
from ccl.settings.fields import as_text

NOTATION = "f is the network, θ its weights, c the new batch, b a batch from the buffer, and t the task's number."


def idea(method: type[Method]) -> None:
    sentence(f"{method.summary} ({method.citation})", strong=True)
    served = "; ".join(TITLES[scenario] for scenario in method.scenarios)
    limit = f" No others: {method.limitation}." if method.limitation else ""
    sentence(f"Family: {method.family}. Scenarios: {served}.{limit}")
    if (notes := " ".join((method.__doc__ or "").split())) not in ("", method.summary):
        sentence(f"In this implementation: {notes}")


def equations(method: type[Method]) -> None:
    if method.equations:
        with st.container(gap=None):
            for equation in method.equations:  # each on its own, so that a long one can wrap
                st.latex(equation)
        st.caption(NOTATION)


def source(method: type[Method]) -> None:
    sentence("The code that runs at every step.", strong=True)
    st.code(textwrap.dedent(inspect.getsource(method.observe)), "python")


def costs(method: type[Method]) -> None:
    if not method_table.scenarios_recorded(method.name):
        return
    run, plain = method_table.recorded(method.name), method_table.recorded("sgd")
    sentence(f"Costs, from a recorded run on Fashion with the MLP, in {TITLES[run.config.scenario]}.", strong=True)
    keys = ("parameters", "stored_bytes", "flops")
    rows = [[METRICS[key].title, *(METRICS[key].show(one.metrics[key]) for one in (run, plain))] for key in keys]
    table(["Cost", method.title, "SGD"], rows)


def reproduced(method: type[Method]) -> None:
    """Each file in assets/reproduced is what `ccl reproduce --json` printed."""
    files = sorted((ASSETS / "reproduced").glob("*.json"), reverse=True)
    cells = [cell for file in files for cell in CELLS.validate_json(file.read_bytes()) if cell.method == method.name]
    if not cells:
        return
    sentence("Accuracy (%) from our real runs of published benchmarks, beside the published figures.", strong=True)
    rows = [
        [f"{cell.published.benchmark}, {cell.published.setting}", *cell.figures(), f"{cell.gap:+.1f}"] for cell in cells
    ]
    table(["Benchmark", "Ours", "Published", "Gap"], rows)
    seeds = " or ".join(dict.fromkeys(counted(cell.spread.n, "seed") for cell in cells))
    buffer = f", with {cells[0].published.buffer} stored images" if method.buffer_use else ""
    sources = "; ".join(dict.fromkeys(cell.published.source for cell in cells))
    differences = ", ".join(dict.fromkeys(words for cell in cells for words in cell.published.differences))
    st.caption(
        f"Mean ± deviation over {seeds} of `ccl reproduce`{buffer}. Published: {sources}."
        + (f" Ours differ in {differences}." if differences else "")
        + ("" if all(cell.agrees for cell in cells) else " The manual's Results page explains the large gaps.")
    )


def parameters(method: type[Method]) -> None:
    values = method.parameters_type().model_dump()
    if method_table.scenarios_recorded(method.name):
        values |= method_table.recorded(method.name).config.params
        sentence("Its parameters, with their values in the recorded run.", strong=True)
    else:
        sentence("Its parameters, with their defaults.", strong=True)
    rows = [
        [f"{key} {about.symbol}", as_text(values[key]), about.help]
        for key, about in declared(method.parameters_type).items()
    ]
    table(["Parameter", "Value", "Meaning"], rows, prose_columns=1)

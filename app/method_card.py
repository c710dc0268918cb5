"""All that a method declares about itself."""

import inspect
import textwrap

import streamlit as st

from app import method_table
from app.text import sentence, table
from ccl.analysis.summary import METRICS
from ccl.data.scenario import TITLES
from ccl.methods.base import Method
from ccl.methods.params import declared
from ccl.settings.config import as_text

NOTATION = "f is the network, θ its weights, c the new batch, b a batch from the buffer, and t the task's number."


def idea(method: type[Method]) -> None:
    sentence(f"{method.summary} ({method.citation})", strong=True)
    served = "; ".join(TITLES[scenario] for scenario in method.scenarios)
    sentence(
        f"Family: {method.family}. Scenarios: {served}." + f" No others: {method.limitation}." * bool(method.limitation)
    )
    if method.__doc__:
        sentence("In this implementation: " + " ".join(method.__doc__.split()))


def equations(method: type[Method]) -> None:
    st.latex(r"\begin{gathered}" + r" \\[0.5em] ".join(method.equations) + r"\end{gathered}")
    st.caption(NOTATION)


def source(method: type[Method]) -> None:
    sentence("The code that runs at every step.", strong=True)
    st.code(textwrap.dedent(inspect.getsource(method.observe)), "python")


def costs(method: type[Method]) -> None:
    run, plain = method_table.recorded(method.name), method_table.recorded("sgd")
    sentence(f"Costs, from a recorded run on Fashion with the MLP, in {TITLES[run.config.scenario]}.", strong=True)
    keys = ("parameters", "stored_bytes", "flops")
    rows = [[METRICS[key].title, *(METRICS[key].show(one.metrics[key]) for one in (run, plain))] for key in keys]
    table(["Cost", method.title, "SGD"], rows)


def parameters(method: type[Method]) -> None:
    values = method_table.recorded(method.name).config.params
    sentence("Its parameters, with their values in the recorded run.", strong=True)
    rows = [
        [f"{key} {about.symbol}", as_text(values[key]), about.help]
        for key, about in declared(method.parameters_type).items()
    ]
    table(["Parameter", "Value", "Meaning"], rows, prose_columns=1)

"""Taking a step's runs out of the course: to the Train page, or as commands."""

from dataclasses import dataclass, field
from pathlib import Path

import streamlit as st

from app import navigation
from app.course.stage import Stage
from app.forms.training import MAX_METHODS
from app.text import literal, sentence
from app.workspace import is_hosted
from ccl.settings.fields import as_text
from ccl.teaching import recordings


@dataclass
class Form:
    """What Train can hold at once: a few different methods, which share all their other settings."""

    shared: dict[str, str]
    methods: dict[str, str] = field(default_factory=dict)  # with their labels
    params: dict[str, str] = field(default_factory=dict)

    @property
    def query(self) -> dict[str, str]:
        return {"methods": ",".join(self.methods), **self.shared, **self.params}


def forms(stage: Stage, seed: int = 0) -> list[Form]:
    found: list[Form] = []
    named = (dict(spec.changes) for spec in stage.variant.runs.values())
    buffer = next(({"buffer_size": one["buffer_size"]} for one in named if "buffer_size" in one), {})
    for label, spec in stage.variant.runs.items():
        config = stage.runs[label].config
        settings = spec.settings() | {"scenario": config.scenario} | ({"seed": config.seed} if seed else {})
        if not config.method_type.buffer_use:  # it can go along with any buffer
            settings = buffer | settings
        texts = {key: as_text(value) for key, value in settings.items() if key != "method"}
        params = {key: texts.pop(key) for key in list(texts) if key in config.method_type.parameters_type.model_fields}
        fitting = (
            f for f in found if f.shared == texts and config.method not in f.methods and len(f.methods) < MAX_METHODS
        )
        if (form := next(fitting, None)) is None:
            found.append(form := Form(texts))
        form.methods[config.method] = label
        form.params |= {f"{config.method}.{key}": text for key, text in params.items()}
    return found


def offer(stage: Stage, seed: int) -> None:
    # A link would show a hosted visitor where the author's files lie, and Train would refuse them.
    paths = (spec.settings().get(key, "") for spec in stage.variant.runs.values() for key in recordings.PATHS)
    found = [] if is_hosted() and any(Path(str(path)).is_absolute() for path in paths) else forms(stage, seed)
    if len(found) == 1:
        navigation.link("train", "Open in Train", **found[0].query)
    elif found:
        with st.popover("Open in Train", type="tertiary"):
            sentence("Train holds one set of settings at a time. Choose the runs to take along.")
            for form in found:
                navigation.link("train", literal(" · ".join(form.methods.values())), **form.query)
    with st.popover("Commands", type="tertiary"):
        commands = (run.config.command() if seed else recordings.command(run) for run in stage.runs.values())
        st.code("\n".join(commands), "bash", wrap_lines=True)

"""Taking a step's runs out of the course: to the Train page, or as commands."""

from dataclasses import dataclass, field

import streamlit as st

from app import navigation
from app.course.stage import Stage
from app.forms.training import MAX_METHODS
from app.text import literal, sentence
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
    for label, spec in stage.variant.runs.items():
        config = stage.runs[label].config
        settings = spec.settings() | {"scenario": config.scenario} | ({"seed": config.seed} if seed else {})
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
    if len(found := forms(stage, seed)) == 1:
        navigation.link("train", "Open in Train", **found[0].query)
    else:
        with st.popover("Open in Train", type="tertiary"):
            sentence("Train holds one set of settings at a time. Choose the runs to take along.")
            for form in found:
                navigation.link("train", literal(" · ".join(form.methods.values())), **form.query)
    with st.popover("Commands", type="tertiary"):
        commands = (run.config.command() if seed else recordings.command(run) for run in stage.runs.values())
        st.code("\n".join(commands), "bash", wrap_lines=True)

"""Tuning the study's two methods on the user's own images, from the Study page."""

import hashlib
from collections.abc import Mapping
from typing import Any

import streamlit as st

from app.jobs import follow
from app.text import duration, notice, sentence, table
from app.workspace import refusable, workspace
from ccl.hosting.limits import training_seconds
from ccl.research import tuning
from ccl.research.tuning import STUDIED, TRIALS, Tuner
from ccl.settings import tuned
from ccl.settings.config import RunConfig
from ccl.settings.experiment import Experiment


def offer(settings: Mapping[str, Any], is_training: bool) -> bool:
    """Say where the values come from, with a button to tune them. True while that is under way."""
    tuners = Tuner.for_each(STUDIED, {**settings, "threads": workspace().threads}, TRIALS)
    key = f"tune {hashlib.sha256(repr(sorted(settings.items())).encode()).hexdigest()[:16]}"
    if follow([key], "Tuning"):
        return True
    configs = [RunConfig(**tuner.settings) for tuner in tuners]
    found = list(filter(None, map(tuned.in_use, configs)))
    is_fair = len(found) == len(tuners) and len({one.effort for one in found}) == 1
    if is_fair:
        with st.expander("CCL and ER use values that were tuned on these images"):
            shown = tuning.table(found)
            table(list(shown.headers), shown.texts(), prose_columns=1)
            sentence(shown.caption)
            _button("Tune again", key, tuners, is_training)
        return False
    for note in tuned.notes(configs):
        notice(note, "warning")
    with st.container(horizontal=True, vertical_alignment="center"):
        _button("Tune CCL and ER first", key, tuners, is_training)
        st.markdown(f"The preset was tuned on other images. Each method gets {TRIALS} validation trials.")
    return False


def _button(label: str, key: str, tuners: list[Tuner], disabled: bool) -> None:
    seconds = tuning.seconds_for(tuners)
    if st.button(f"{label}: about {duration(seconds)}", key="tune", icon=":material/tune:", disabled=disabled):
        with refusable():
            cost = sum(tuner.runs * training_seconds(Experiment(tuner.start)) for tuner in tuners)
            user = workspace()
            user.submit(key, lambda progress: tuning.tune_all(tuners, progress, user.trial), cost)
        st.rerun()

"""What Start would do: the tasks, the methods and the time."""

from collections.abc import Sequence

import streamlit as st

from app import navigation, pictures
from app.text import counted, duration, notice, sentence, table
from app.workspace import workspace
from ccl.data import catalog
from ccl.jobs import estimate
from ccl.methods import METHODS
from ccl.settings import published, tuned
from ccl.settings.config import RunConfig
from ccl.settings.experiment import Experiment, remembered
from ccl.training import devices


@remembered
def _tasks(experiment: Experiment) -> tuple[list[str], list[str], int]:
    """Their names, a few images of each, and the training images in all."""
    scenario = experiment.scenario
    images = sum(len(task.train_rows) for task in scenario.tasks)
    return [task.name for task in scenario.tasks], pictures.task_strip(scenario), images


def show_dataset(config: RunConfig) -> None:
    source, (names, strip, images) = catalog.describe(config.dataset, config.reading), _tasks(Experiment(config))
    pictures.show_tasks(names, strip)
    sizes = f"{counted(len(names), 'task')}, {counted(images, 'training image')}"
    sentence(f"{source.description} {sizes}. {source.credit}")
    if config.dataset not in catalog.SOURCES and (
        warnings := catalog.imported(config.dataset, config.reading).warnings
    ):
        with st.container(horizontal=True, vertical_alignment="center"):
            notice("\n".join(warnings), "warning")
            navigation.link("data", "Check the reading", dataset=config.dataset, **config.reading.changed())


def show_plan(configs: Sequence[RunConfig], seconds_per_task: float) -> None:
    show_dataset(configs[0])
    timed = list(map(workspace().as_trained, configs))
    times = list(map(estimate.seconds, timed))
    rows = [
        [method.title, f"about {duration(seconds)}", f"{method.summary} ({method.citation})"]
        for method, seconds in zip((METHODS[config.method] for config in configs), times, strict=True)
    ]
    table(["Method", "Training time", "Idea"], rows, prose_columns=1)
    slowed = [max(seconds, seconds_per_task * configs[0].tasks) for seconds in times]
    device = devices.describe(devices.pick(configs[0].device, backbone=configs[0].backbone))
    total = max(*slowed, sum(slowed) / workspace().workers)
    manner = "" if slowed == times else ", in slow motion"
    features = max(map(estimate.feature_seconds, timed))  # the methods share them
    manner += f". About {duration(features)} of that is for features, which are then kept" if features else ""
    st.markdown(f"**Estimated time: about {duration(total + features)}** on {device}{manner}.")
    for note in dict.fromkeys(config.transfer.note for config in configs if config.transfer):
        sentence(f"Backbone: {note}")
    for note in dict.fromkeys(note for config in configs for note in published.stand_ins(config)):
        notice(note, "warning")
    for note in tuned.notes(configs):
        notice(note)
    for config in configs:
        for figure in published.beside(config):
            notice(figure.sentence())

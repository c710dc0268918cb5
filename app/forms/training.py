"""The form of the Train page. It offers only what can be combined."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import streamlit as st

from app.forms import datasets
from app.forms.fields import field
from app.page_state import PageState
from app.workspace import workspace
from ccl.data import catalog
from ccl.data.own import READING_SETTINGS
from ccl.data.scenario import TITLES, Kind
from ccl.errors import UserError, unknown
from ccl.methods import METHODS
from ccl.methods.params import declared
from ccl.networks.catalog import PRETRAINED, is_pretrained
from ccl.settings.config import RunConfig
from ccl.settings.fields import ProtocolSettings, Settings, as_text, from_text, with_role
from ccl.settings.protocol import SIZED
from ccl.settings.resolve import reading_from
from ccl.store.run import Run
from ccl.training import devices

DEFAULT_METHODS = "sgd,ccl"
MAX_METHODS = 6
MAIN = ("dataset", "method", "scenario", "buffer_size", "params", "parent")
SET_ON_DATA_PAGE = with_role("reading")
ADVANCED = tuple(key for key in Settings.model_fields if key not in (*MAIN, *SET_ON_DATA_PAGE))
PROTOCOL = tuple(key for key in ADVANCED if key in ProtocolSettings.model_fields)
# Choosing the first forgets the others, which would contradict it.
AUGMENTATION = ("crop", "flip", "augment")
CLEARS = {
    "backbone": (*with_role("transfer"), "image_size", *AUGMENTATION),
    "frozen": ("head", "tune_from", *AUGMENTATION),
    "tasks": ("task_classes",),
    "task_classes": ("tasks",),
    "order_seed": ("class_order",),
    "augment": ("crop", "flip"),
    "steps_per_task": ("flops_per_task",),
    "flops_per_task": ("steps_per_task",),
    "eval_every": ("eval_images",),
}
# What stops making sense when the dataset, or the scenario, changes.
SCENARIO_BOUND = ("tasks", "task_classes", "class_order", "order_seed", "disjoint_share", "blurry_share")
DATASET_BOUND = ("scenario", "tint_strength", *SCENARIO_BOUND)
SCENARIO_HELP = """**Class-IL**: new classes arrive, and the network must choose among all of them.

**Task-IL**: the same, but it is told each image's task, in training and in testing.

**Domain-IL**: the answers stay the same while the images change.

**GCIL**: classes come and go in uneven numbers.

**Si-Blurry**: tasks of random sizes, and some classes leak into the other tasks."""


def pick_scenario(state: PageState, dataset: str) -> Kind:
    options = catalog.scenarios(catalog.describe(dataset, reading_from(datasets.reading(state))))
    rest: dict[str, Any] = {"format_func": TITLES.get, "help": SCENARIO_HELP, "clears": SCENARIO_BOUND}
    return state.choose(st.selectbox, "Scenario", "scenario", options, options[0], **rest)


def pick_methods(state: PageState, scenario: Kind) -> list[str]:
    wanted = state.names("methods", DEFAULT_METHODS)
    for name in set(wanted) - set(METHODS):
        raise unknown("method", name, METHODS)
    options = [name for name, method in METHODS.items() if scenario in method.scenarios]
    chosen = [name for name in wanted if name in options][:MAX_METHODS]
    refusals = [f"**{m.title}** is not offered: {m.limitation}." for m in METHODS.values() if m.name not in options]
    st.multiselect(
        "Methods",
        options,
        format_func=lambda name: METHODS[name].title,
        max_selections=MAX_METHODS,
        help="\n\n".join(["They train on the same batches, from the same first weights.", *refusals]),
        **state.bind("methods", chosen),
    )
    if not all(METHODS[name].from_scratch for name in chosen) and not is_pretrained(state.get("backbone", "cnn")):
        state.set("backbone", next(name for name, about in PRETRAINED.items() if about.patch))
    return chosen


def configure(state: PageState, dataset: str, scenario: Kind, method: str) -> RunConfig:
    """A method's parameters are remembered as `method.name`, and all other settings by their own name."""
    asked: dict[str, Any] = {key: state.get(key) for key in state.values if key in (*ADVANCED, "buffer_size")}
    asked |= {key.partition(".")[2]: state.get(key) for key in state.values if key.startswith(f"{method}.")}
    asked |= datasets.reading(state)
    workspace().check_backbone(asked.get("backbone"), asked.get("weights"))
    chosen = {"dataset": dataset, "scenario": scenario, "method": method}
    config = RunConfig(**{key: from_text(text) or None for key, text in asked.items()} | chosen)
    workspace().check(config)
    return config


def adopt(state: PageState, runs: Sequence[Run]) -> None:
    """A link that names nothing but runs fills the form with their settings."""
    if not runs or any(run.config.parent for run in runs) or not workspace().may_use(runs[0].config.dataset):
        return
    if workspace().hosted and any(
        run.config.weights or run.config.backbone not in workspace().backbones() for run in runs
    ):
        return
    if any(key in (*MAIN, *ADVANCED, "methods") or "." in key for key in state.values):
        return
    for config in (run.config for run in runs):
        fixed = {"dataset": config.dataset, "scenario": config.scenario, "preset": config.preset}
        fixed |= {"backbone": config.backbone} if config.pretrained else {}
        if config.dataset not in catalog.SOURCES:
            fixed |= config.model_dump(include=set(READING_SETTINGS), exclude_defaults=True)
        for key, value in fixed.items():
            state.set(key, value)
        with suppress(UserError):  # the form itself reports a dataset that has gone
            usual = RunConfig(method=config.method, buffer_size=config.buffer_size, **fixed).flat()
            # A default buffer must not become a choice: on the next dataset it might hold every image.
            sizes = config.model_dump(include={"method", "train_per_class", "imbalance"})
            usual["buffer_size"] = RunConfig(**sizes, **fixed).buffer_size
            for key, value in config.flat().items():
                if value != usual.get(key):
                    state.set(f"{config.method}.{key}" if key in config.params else key, value)
    state.set("methods", [run.config.method for run in runs])


def pick_buffer(state: PageState, configs: Sequence[RunConfig]) -> None:
    sizes = [config.buffer_size for config in configs if METHODS[config.method].buffer_use]
    st.number_input(
        "Buffer size",
        min_value=0,
        max_value=int(declared(Settings)["buffer_size"].maximum or 0),
        step=50,
        disabled=not sizes,
        help="Past images that a replay method may keep. Other methods keep none.",
        **state.bind("buffer_size", max(sizes, default=0)),
    )


def advanced(state: PageState, configs: Sequence[RunConfig]) -> None:
    shared, protocol, *tabs = st.tabs(["Run", "Protocol", *(METHODS[config.method].title for config in configs)])
    with shared:
        _shared_settings(state, configs[0], "run", [key for key in ADVANCED if key not in PROTOCOL])
    with protocol:
        st.caption("For online learning, set Epochs to 1 under Run, and Eval every to a few steps.")
        _shared_settings(state, configs[0], "protocol", PROTOCOL)
    for tab, config in zip(tabs, configs, strict=True):
        method = METHODS[config.method]
        pairs = method.parameters_type.ALTERNATIVES
        alternative = dict(pairs) | {second: first for first, second in pairs}
        with tab:
            st.caption(method.summary)
            with st.container(horizontal=True, vertical_alignment="bottom", key=f"fields-{method.name}"):
                for name, about in declared(method.parameters_type).items():
                    clears = (f"{method.name}.{alternative[name]}",) if name in alternative else ()
                    field(state, f"{method.name}.{name}", about, config.params.get(name, about.default), clears)
    st.button("Back to the preset", on_click=reset, args=[state])


def reset(state: PageState) -> None:
    state.forget(key for key in state.values if key in (*ADVANCED, "buffer_size") or "." in key)


def _shared_settings(state: PageState, config: RunConfig, tab: str, keys: Sequence[str]) -> None:
    source = catalog.describe(config.dataset, config.reading)
    has_order = not (config.scenario == "domain" and (source.domains or source.shift))
    applies = {
        "tint_strength": config.tint_strength is not None,
        "image_size": config.dataset not in catalog.SOURCES or config.pretrained,
        "frozen": config.pretrained,
        "head": config.head is not None,
        "tune_from": config.tune_from is not None,
        "weights": config.pretrained and not workspace().hosted,
        **dict.fromkeys(AUGMENTATION, config.head is None),
        **dict.fromkeys(["class_order", "order_seed"], has_order),
        **dict.fromkeys(["disjoint_share", "blurry_share"], config.scenario == "blurry"),
        **dict.fromkeys(["crop", "flip"], config.augment == "auto"),
        "task_classes": config.scenario in SIZED,
        "eval_images": bool(config.eval_every),
        **dict.fromkeys(["capture", "own_stream"], "cuda" in devices.available()),
        "compile": "cuda" in devices.available() and not workspace().hosted,
    }
    limits: dict[str, dict[str, Any]] = {
        "tasks": {"maximum": catalog.max_tasks(source, config.scenario)},
        "backbone": {"options": workspace().backbones()},
        "device": {"options": list(dict.fromkeys(["auto", *devices.available(), config.device]))},
    }
    with st.container(horizontal=True, vertical_alignment="bottom", key=f"fields-{tab}"):
        for key in filter(lambda key: applies.get(key, True), keys):
            about = declared(Settings)[key]
            if key == "class_order":
                typed = state.get(key, as_text(config.class_order))
                st.text_input("Class order", help=about.help, **state.bind(key, typed, ("order_seed",)))
            else:
                value = state.get(key) or None if key == "task_classes" else getattr(config, key)
                field(state, key, about, value, CLEARS.get(key, ()), **limits.get(key, {}))

"""The form of the Train page. It offers only what can be combined."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import streamlit as st

from app import method_table
from app.forms import datasets, fields
from app.forms.fields import field
from app.page_state import PageState
from app.text import notice
from app.wording import label, listed
from app.workspace import workspace
from ccl.data import catalog
from ccl.data.own import READING_SETTINGS
from ccl.data.scenario import TITLES, Kind
from ccl.errors import UserError, unknown
from ccl.methods import METHODS
from ccl.methods.params import declared
from ccl.networks.catalog import PRETRAINED, title
from ccl.settings.config import RunConfig
from ccl.settings.fields import ProtocolSettings, Settings, as_text, with_role
from ccl.settings.protocol import SIZED
from ccl.settings.resolve import reading_from
from ccl.store.run import Run
from ccl.training import devices

DEFAULT_METHODS = "sgd,ccl"
MAX_METHODS = 8
TRANSFORMER = next(name for name, about in PRETRAINED.items() if about.patch)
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
    "class_order": ("order_seed",),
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


def pick_scenario(state: PageState, dataset: str, methods: Sequence[str] = ()) -> Kind:
    """Unless the user has chosen one, it is the first that serves all the methods."""
    try:
        options = catalog.scenarios(catalog.describe(dataset, reading_from(datasets.reading(state))))
    except UserError:  # making the configuration names the fault
        options = tuple(TITLES)
    serving = [kind for kind in options if all(kind in METHODS[name].scenarios for name in methods if name in METHODS)]
    if "scenario" not in state.values and serving and serving[0] != options[0]:
        state.set("scenario", serving[0])
    rest: dict[str, Any] = {"format_func": TITLES.get, "help": SCENARIO_HELP, "clears": SCENARIO_BOUND}
    return state.choose(st.selectbox, "Scenario", "scenario", options, options[0], **rest)


def wanted_methods(state: PageState) -> list[str]:
    return state.names("methods", DEFAULT_METHODS)


def pick_methods(state: PageState, scenario: Kind) -> list[str]:
    titles = {name: text for name, text in method_table.menu().items() if scenario in METHODS[name].scenarios}
    chosen = [name for name in wanted_methods(state) if name in titles][:MAX_METHODS]
    refusals = [f"**{m.title}** is not offered: {m.limitation}." for m in METHODS.values() if m.name not in titles]
    st.multiselect(
        "Methods",
        list(titles),
        format_func=titles.__getitem__,
        max_selections=MAX_METHODS,
        help="\n\n".join(["They train on the same batches, from the same first weights.", *refusals]),
        **state.bind("methods", chosen),
    )
    return chosen


def configure(
    state: PageState, dataset: str, scenario: Kind, methods: Sequence[str]
) -> tuple[list[RunConfig], dict[str, str]]:
    """The configurations without the choices that are mistakes, and what is wrong with each of those.

    A method's parameters are remembered as `method.name`, and all other settings by their own name.
    """
    settings = {key: declared(Settings)[key] for key in (*ADVANCED, "buffer_size")}
    own = {name: declared(METHODS[name].parameters_type) for name in methods}
    about = settings | {f"{name}.{key}": one for name in methods for key, one in own[name].items()}
    reading = {key: text for key, text in datasets.reading(state).items() if key not in settings}
    fixed: dict[str, Any] = {"dataset": dataset, "scenario": scenario, **fields.typed(reading, declared(Settings))}
    if _needing_transformer(methods):
        fixed["backbone"] = TRANSFORMER

    def build(choices: Mapping[str, str]) -> list[RunConfig]:
        asked = fields.typed(choices, about)
        shared = fixed | {key: value for key, value in asked.items() if key in settings}
        workspace().check_backbone(shared.get("backbone"), shared.get("weights"))
        params = {name: {key: asked[f"{name}.{key}"] for key in own[name] if f"{name}.{key}" in asked} for name in own}
        return [RunConfig(method=name, **shared, **params[name]) for name in methods]

    configs, mistakes = list[RunConfig](), dict[str, str]()
    try:
        configs, mistakes = fields.despite_mistakes(
            {key: state.get(key) for key in state.values if key in about}, build
        )
        for config in [] if mistakes else configs:
            workspace().check(config)
    except UserError as error:  # no one field is to blame
        mistakes[""] = str(error)
    return configs, mistakes


def _needing_transformer(methods: Sequence[str]) -> list[str]:
    return [METHODS[name].title for name in methods if not METHODS[name].from_scratch]


def show_changes(state: PageState, scenario: Kind, methods: Sequence[str], configs: Sequence[RunConfig]) -> None:
    """Say where the form differs from what the user asked for."""
    surplus = []
    for name in (name for name in wanted_methods(state) if name not in methods):
        if name not in METHODS:
            notice(f"{str(unknown('method', name[:60], METHODS)).split(' Choose from')[0]} It is left out.", "warning")
        elif scenario not in (method := METHODS[name]).scenarios:
            notice(
                f"{method.title} is left out, since it cannot do {TITLES[scenario]}: {method.limitation}.", "warning"
            )
        else:
            surplus.append(method.title)
    if surplus:
        notice(f"Train takes {MAX_METHODS} methods at a time, which leaves out {listed(surplus)}.", "warning")
    if (needing := _needing_transformer(methods)) and "backbone" not in state.values:
        notice(f"{listed(needing)} needs a pretrained transformer, so every method here gets {title(TRANSFORMER)}.")
    now = {key: as_text(value) for config in configs for key, value in config.flat().items()}
    undone = [
        f"{label(key)} (it was {text[:60]})"
        for key, text in state.cleared.items()
        if text and key not in state.values and now.get(key.rpartition(".")[2]) != text
    ]
    if undone:
        notice(f"That change has also reset {listed(undone)}.", "warning")


def has_choices(state: PageState) -> bool:
    return any(key in (*MAIN, *ADVANCED, "methods") or "." in key for key in state.values)


def adopt(state: PageState, runs: Sequence[Run]) -> None:
    """A link that names nothing but runs fills the form with their settings."""
    if not runs or any(run.config.parent for run in runs) or not workspace().may_use(runs[0].config.dataset):
        return
    if workspace().hosted and any(
        run.config.weights or run.config.backbone not in workspace().backbones() for run in runs
    ):
        return
    if has_choices(state):
        return
    try:
        for run in runs:
            catalog.canonical(run.config.dataset)
    except UserError:
        return  # a run outlives its images, so it is no mistake that they are gone
    for config in (run.config for run in runs):
        fixed = {"dataset": config.dataset, "scenario": config.scenario, "preset": config.preset}
        fixed |= {"backbone": config.backbone} if config.pretrained else {}
        if config.dataset not in catalog.SOURCES:
            fixed |= config.model_dump(include=set(READING_SETTINGS), exclude_defaults=True)
        for key, value in fixed.items():
            state.set(key, value)
        with suppress(UserError):  # the form itself reports a dataset that cannot be read
            usual = RunConfig(method=config.method, buffer_size=config.buffer_size, **fixed).flat()
            # A default buffer must not become a choice: on the next dataset it might hold every image.
            sizes = config.model_dump(include={"method", "train_per_class", "imbalance"})
            usual["buffer_size"] = RunConfig(**sizes, **fixed).buffer_size
            for key, value in config.flat().items():
                if value != usual.get(key):
                    state.set(f"{config.method}.{key}" if key in config.params else key, value)
    state.set("methods", [run.config.method for run in runs])


def pick_buffer(state: PageState, configs: Sequence[RunConfig], mistakes: Mapping[str, str]) -> None:
    sizes = [config.buffer_size for config in configs if METHODS[config.method].buffer_use]
    about = "Past images that a replay method may keep. Other methods keep none."
    is_idle = bool(configs) and not sizes and "buffer_size" not in mistakes
    size = max(sizes, default=0) if configs else None
    field(state, "buffer_size", declared(Settings)["buffer_size"], size, help=about, disabled=is_idle)


def advanced(state: PageState, configs: Sequence[RunConfig], mistakes: Mapping[str, str]) -> None:
    with st.container():  # always there, so that the tabs keep their place
        for message in dict.fromkeys(mistakes.values()):
            notice(message, "error")
    shared, protocol, *tabs = st.tabs(["Run", "Protocol", *(METHODS[config.method].title for config in configs)])
    with shared:
        _shared_settings(state, configs[0], "run", [key for key in ADVANCED if key not in PROTOCOL], mistakes)
    with protocol:
        st.caption("For online learning, set Epochs to 1 under Run, and Eval every to a few steps.")
        _shared_settings(state, configs[0], "protocol", PROTOCOL, mistakes)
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


def _shared_settings(
    state: PageState, config: RunConfig, tab: str, keys: Sequence[str], mistakes: Mapping[str, str]
) -> None:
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
    options = {"backbone": workspace().backbones(), "device": ["auto", *devices.available()]}
    with st.container(horizontal=True, vertical_alignment="bottom", key=f"fields-{tab}"):
        for key in filter(lambda key: applies.get(key, True) or key in mistakes, keys):
            about = declared(Settings)[key]
            about = replace(about, choices=None) if key == "class_order" else about  # it also takes a list
            field(state, key, about, getattr(config, key), CLEARS.get(key, ()), options.get(key))

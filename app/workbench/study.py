"""The shape study: its form, its progress and its verdict."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from app import exports, navigation
from app.charts import research
from app.charts.plot import plot
from app.forms import backbones, datasets, fields, preview
from app.jobs import follow
from app.page_state import PageState
from app.text import counted, duration, notice, sentence, table
from app.workbench import tuning
from app.workspace import refusable, workspace
from ccl.data import catalog
from ccl.data.scenario import TITLES, Kind
from ccl.errors import UserError
from ccl.jobs import estimate
from ccl.methods.params import declared
from ccl.research import past_studies, study
from ccl.research.compare import pool
from ccl.research.past_studies import PastStudy
from ccl.settings.config import RunConfig
from ccl.settings.fields import Settings
from ccl.shell import command_line
from ccl.store.run import Run
from ccl.vision.shape import OWN_FILTERS, filter_names

SEEDS, HOSTED_SEEDS, MOST_SEEDS = 5, 3, 20
FIELDS = ("backbone", "buffer_size", "epochs")
# Only a whole study is judged: stopping as soon as the interval looks good would raise the false alarms.
ENDED = ("finished", "failed")
BACKBONE_HELP = "The network of every arm. A pretrained one stays frozen, and the shape learner gets it on the edges."
DIFFERENCES = "Each dot is one seed: CCL's accuracy minus the other arm's. The verdict needs both bars clear of zero."


def pick_past(state: PageState) -> PastStudy | None:
    past = {one.id: one for one in past_studies.gather(workspace().owner, workspace().runs())}
    if not past:
        return None
    titles = {"new": "A new study"} | {name: _title(one) for name, one in past.items()}
    name = state.choose(st.selectbox, "Your studies", "study", list(titles), "new", format_func=titles.get, width=560)
    return past.get(name)


def _title(past: PastStudy) -> str:
    config, seeds = past.runs[0].config, len({run.config.seed for run in past.runs})
    parts = [f"{past.created.astimezone():%d %b %Y %H:%M}", catalog.title(config.dataset), TITLES[config.scenario]]
    return " · ".join([*parts, config.backbone, counted(seeds, "seed"), past.id[:4]])


def show_past(past: PastStudy) -> None:
    if _follow(past.runs):
        return
    if left := [run for run in past.runs if run.status not in ENDED]:
        sentence(f"{len(left)} of this study's {len(past.runs)} runs are not finished, so it has no verdict yet.")
        if st.button("Resume the study", key="resume", type="primary"):
            with refusable():
                workspace().resume(sorted(left, key=lambda run: run.config.seed))
            st.rerun()
    else:
        _verdict(study.conclude(past.arms), past.runs)


def form(
    state: PageState, dataset: str, scenario: Kind, columns: Sequence[DeltaGenerator]
) -> tuple[dict[str, str], int] | None:
    """The settings that all arms share, and the number of seeds. None while there is a mistake in them."""
    fixed = {"dataset": dataset, "scenario": scenario, **datasets.reading(state)}
    choices = {key: text for key in FIELDS if (text := state.get(key).strip())}
    if OWN_FILTERS:
        fixed["shape_filter"] = state.segments("Shape filter", "shape_filter", {n: n for n in filter_names()})

    def build(choices: Mapping[str, str]) -> RunConfig:
        workspace().check_backbone(choices.get("backbone"), None)
        return RunConfig(**fixed, **choices)

    full, mistakes = None, dict[str, str]()
    try:
        full, mistakes = fields.despite_mistakes(choices, build)
        workspace().check(full)
    except UserError as error:
        mistakes[""] = str(error)
    for column, key in zip(columns, FIELDS, strict=False):
        rest: dict[str, Any] = {"options": workspace().backbones(), "help": BACKBONE_HELP} if key == "backbone" else {}
        with column:
            fields.field(state, key, (about := declared(Settings)[key]), getattr(full, key, about.default), (), **rest)
    with columns[3]:
        usual = HOSTED_SEEDS if workspace().hosted else SEEDS
        seeds = state.choose(st.selectbox, "Seeds", "seeds", range(2, MOST_SEEDS + 1), usual)
    fields.show_mistakes(state, mistakes)
    return None if mistakes else (fixed | choices, seeds)


def show(settings: dict[str, str], seeds: int, button_place: DeltaGenerator) -> None:
    arms = study.plan(settings, seeds)
    if (transfer := arms[study.FULL][0].transfer) and not transfer.weights.is_ready():
        return backbones.offer_download(transfer.weights)
    found = {name: list(map(workspace().find, configs)) for name, configs in arms.items()}
    runs = [run for arm in found.values() for run in arm if run]
    configs = study.by_seed(arms)
    training = _follow(runs)
    finished = sum(run.status == "finished" for run in runs)
    is_tuning = settings["dataset"] not in catalog.SOURCES and tuning.offer(settings, training)
    disabled = training or is_tuning or finished == len(configs)
    if button_place.button("Start the study", key="start", type="primary", width="stretch", disabled=disabled):
        with refusable():
            started = [run for run, _ in workspace().start(configs)]
            past_studies.keep(workspace().owner, study.by_arm(started))
        st.rerun()

    if not training and sum(run.status in ENDED for run in runs) == len(configs):
        _verdict(study.conclude({name: list(filter(None, arm)) for name, arm in found.items()}), runs)
        return _command(configs[0], seeds)
    preview.show_dataset(configs[0])
    if not training and not is_tuning:
        timed = workspace().as_trained
        seconds = sum(estimate.seconds(timed(arm[0])) * len(arm) for arm in arms.values()) * (
            1 - finished / len(configs)
        )
        left = len(configs) - finished
        seconds = seconds / workspace().workers + estimate.feature_seconds(timed(configs[0]))  # CCL has both views
        st.markdown(f"**{left} runs to train, in about {duration(seconds)}.** Finished runs are kept.")


def _follow(runs: Sequence[Run]) -> bool:
    """Show their progress and their errors, and say whether any is training."""

    def progress() -> float:
        return fmean(run.history().step / run.manifest.steps for run in runs)

    training = follow([run.id for run in runs], f"Training {len(runs)} runs", progress)
    for error in dict.fromkeys(filter(None, (run.read_status().error for run in runs))):
        notice(error, "error")
    return training


def _verdict(result: study.Study, runs: Sequence[Run]) -> None:
    with st.container(key="verdict"):
        notice(result.sentence())
    for caveat in result.caveats():
        notice(caveat, "warning")
    chart, figures = st.columns(2, gap="large")
    with chart:
        sentence(DIFFERENCES)
        for contrast in result.contrasts:
            sentence(f"Against {contrast.title.rstrip(',')}", strong=True)
            plot(research.differences(contrast.seeds, contrast.paired), f"differences-{contrast.arm}", DIFFERENCES)
    with figures:
        sentence("Mean ± standard deviation. Without sharing, the shape learner cannot reach the answers.")
        table(list(result.table().headers), result.table().texts())
        navigation.link("compare", "Compare these runs", run=",".join(run.id for run in runs))
    exports.of_groups(pool(runs), result)


def _command(config: RunConfig, seeds: int) -> None:
    words = ["--dataset", config.dataset, "--scenario", config.scenario, "--seeds", seeds]
    words += ["--buffer-size", config.buffer_size, "--epochs", config.epochs, "--backbone", config.backbone]
    if "shape_filter" not in config.usual_switches():
        words += [word for file in config.plugin_files() for word in ("--plugin", file)]
        words += ["--set", f"shape_filter={config.params['shape_filter']}"]
    if config.dataset not in catalog.SOURCES:
        words += [word for key, text in config.reading.changed().items() for word in ("--set", f"{key}={text}")]
    st.code(command_line(["ccl", "study", *words]), "bash", wrap_lines=True)

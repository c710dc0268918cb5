"""The values that a preset gives to whatever the user leaves open: from the files here, and from the methods."""

import json
import tomllib
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

from ccl.data.scenario import Kind
from ccl.data.source import Source
from ccl.methods import METHODS
from ccl.methods.paper import MNIST, SHIFTED_MNIST, Published
from ccl.networks.transfer import Use
from ccl.settings.fields import Preset

TUNED = Path(__file__).with_name("tuned.json")
TUNED_CLASSES = 10
PUBLISHED_BUFFERS = (200, 500)
# For each benchmark: its title, and the dataset that it was published for.
BENCHMARKS = {
    "seq-cifar10": ("Seq-CIFAR10", "cifar10"),
    "seq-cifar100": ("Seq-CIFAR100", "cifar100"),
    "gcil": ("GCIL-CIFAR100", "cifar100"),
    "dn4il": ("DN4IL", "dn4il"),
    "seq-mnist": ("Seq-MNIST", "mnist"),
    "permuted-mnist": ("Permuted MNIST", "mnist-permuted"),
    "rotated-mnist": ("Rotated MNIST", "mnist-rotated"),
}


@dataclass(frozen=True)
class Case:
    """What a rule's `when` is matched against."""

    dataset: str
    benchmark: str
    scenario: Kind
    method: str
    buffer: int
    backbone: str | None  # only if it was asked for
    transfer: Use | None = None  # how a pretrained backbone is used

    @staticmethod
    def of(source: Source, scenario: Kind, method: str, buffer_size: int, backbone: str | None = None) -> "Case":
        nearest = min(PUBLISHED_BUFFERS, key=lambda size: abs(size - buffer_size))
        return Case(source.name, _nearest_benchmark(source, scenario), scenario, method, nearest, backbone)


def _nearest_benchmark(source: Source, scenario: Kind) -> str:
    if source.shift:
        return f"{source.shift}-mnist"
    if scenario.startswith("gcil"):
        return "gcil"
    if source.name in ("mnist", "fashion-full"):
        return "seq-mnist"
    if scenario == "domain" and source.domains:
        return "dn4il"
    return "seq-cifar100" if source.classes >= 100 else "seq-cifar10"


@cache
def _rules(preset: Preset) -> list[dict[str, Any]]:
    return tomllib.loads(Path(__file__).with_name(f"{preset}.toml").read_text("utf-8"))["rule"]


@cache
def _tuned() -> dict[str, Any]:
    return json.loads(TUNED.read_text("utf-8"))


def _matching(preset: Preset, case: Case) -> list[dict[str, Any]]:
    facts = asdict(case)

    def holds(fact: str, wanted: Any) -> bool:
        return facts[fact] in (wanted if isinstance(wanted, list) else [wanted])

    return [rule for rule in _rules(preset) if all(holds(*item) for item in rule.get("when", {}).items())]


def _published(case: Case) -> list[Published]:
    return [entry for entry in METHODS[case.method].paper if entry.fits(case.benchmark, case.buffer, case.scenario)]


def values(preset: Preset, case: Case, outputs: int) -> dict[str, Any]:
    rules = _matching(preset, case)
    merged = {key: value for rule in rules for key, value in rule.get("set", {}).items()}
    if preset == "paper":
        merged |= {key: value for entry in _published(case) for key, value in entry.values.items()}
        for_pretrained = [rule for rule in rules if "transfer" in rule.get("when", {})]
        merged |= {key: value for rule in for_pretrained for key, value in rule["set"].items()}
    if tuned_on := merged.pop("tuned_on", None):
        # Where this very case was not tuned, the most similar one that was stands in.
        similar = [f"{tuned_on}/{case.scenario}", f"{tuned_on}/class", f"fashion/{case.scenario}", "fashion/class"]
        if entry := next((name for name in similar if case.method in _tuned().get(name, {})), None):
            merged |= _tuned()[entry][case.method]["params"]
            if entry.endswith("/class") and outputs < TUNED_CLASSES:
                # Keeps the pull on each logit as it was tuned. A stronger one makes training unstable.
                for name in merged.keys() & METHODS[case.method].parameters_type.LOGIT_WEIGHTS:
                    merged[name] = round(merged[name] * outputs / TUNED_CLASSES, 6)
    return merged


def stand_ins(case: Case, buffer_size: int) -> list[str]:
    """Where the paper preset has no published value for this case, what it uses in its place."""
    title, dataset = BENCHMARKS[case.benchmark]
    notes = []
    if case.dataset != dataset:
        notes.append(f"No method settings are published for this dataset; those for {title} stand in.")
    if buffer_size and buffer_size != case.buffer:
        notes.append(f"No settings are published for buffer {buffer_size}; those for {case.buffer} stand in.")
    if case.transfer == "tuned":
        notes.append("No learning rate is published for fine-tuning; a low one stands in.")
    if not (entries := _published(case)):
        return ["This method has no published settings, so its own defaults stand in."]
    if case.benchmark != "seq-cifar10" and not entries[-1].on:
        notes.append(f"This method has no known setting for {title}; its Seq-CIFAR10 setting stands in.")
    if case.benchmark in SHIFTED_MNIST and entries[-1].on == MNIST:
        notes.append(f"This method has no known setting for {title}; its Seq-MNIST setting stands in.")
    return [*notes, entries[-1].stand_in] if entries[-1].stand_in else notes

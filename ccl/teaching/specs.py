"""Every run that the course shows. Adding one here and running scripts/record.py records it."""

from dataclasses import dataclass
from typing import Any

from ccl.data.scenario import Kind
from ccl.methods import METHODS
from ccl.settings.config import RunConfig
from ccl.settings.fields import as_text


@dataclass(frozen=True)
class RecordingSpec:
    """A run, given by where it departs from the lecture preset."""

    method: str
    changes: tuple[tuple[str, Any], ...]

    @property
    def name(self) -> str:
        return "-".join([self.method, *(f"{key}={as_text(value)}" for key, value in self.changes)])

    @property
    def on_photographs(self) -> bool:
        """CIFAR-10 is a download, so its specs cannot be repeated everywhere."""
        return ("dataset", "cifar10") in self.changes

    def config(self, **more: Any) -> RunConfig:
        return RunConfig(**{"method": self.method, **dict(self.changes), **more})


def spec(method: str, **changes: Any) -> RecordingSpec:
    return RecordingSpec(method, tuple(sorted(changes.items())))


def on_mlp(method: str, scenario: Kind = "class") -> RecordingSpec:
    """The preset's backbone depends on the scenario, so scenarios are compared on one that is named."""
    return spec(method, scenario=scenario, backbone="mlp")


SCENARIOS: tuple[Kind, ...] = ("task", "domain", "class")
# Named one by one, so that a new method needs no recording before the course teaches it.
TAUGHT = (
    *("sgd", "joint", "er", "der", "derpp", "er-ace", "co2l", "cls-er", "ccl", "ewc", "oewc", "si", "lwf", "pnn"),
    *("agem", "icarl", "dgr", "xdg", "separate", "generative-classifier", "gem", "mas", "imm-mean", "imm-mode"),
    *("ebll", "packnet", "hat", "bir", "pathnet", "den"),
)
TABLE = {
    (name, scenario): on_mlp(name, scenario)
    for name in TAUGHT
    for scenario in SCENARIOS
    if scenario in METHODS[name].scenarios
}
SGD, JOINT, ER, CCL = map(spec, ("sgd", "joint", "er", "ccl"))
BARE_GEM = spec("gem", scenario="class", backbone="mlp", margin=0.0)
BUFFERS = {size: spec("er", backbone="mlp", buffer_size=size) for size in (0, 10, 20, 50, 100, 200, 500)}
MODULES = (
    spec("ccl", shape_learner=False, semantic_memory=False),
    spec("ccl", shape_learner=False),
    spec("ccl", mutual_sharing=False),
    CCL,
)
HORIZONS = {tasks: spec("ccl", shape_learner=False, horizon=tasks) for tasks in (0.05, 0.3, 0.7, 1.5, 3.0)}
TINTS = {
    strength: tuple(spec(method, dataset="fashion-colour", tint_strength=strength) for method in ("er", "ccl"))
    for strength in (0.0, 0.95, 1.0)
}
PHOTOGRAPHS = {
    method: spec(method, dataset="cifar10", train_per_class=1000, buffer_size=200)
    for method in ("sgd", "er", "derpp", "cls-er", "ccl", "ccl-plus", "joint")
}
SEMINAR = {
    method: spec(method, dataset="cifar10", preset="seminar")
    for method in ("sgd", "er", "derpp", "cls-er", "ccl", "ccl-plus")
}
_ON_DINO = {"dataset": "cifar10", "backbone": "dinov2-small", "test_per_class": 50}
PRETRAINED = {method: spec(method, **_ON_DINO, train_per_class=100, epochs=20) for method in ("sgd", "er", "slda")}
FEW_IMAGES = {count: spec("ncm", **_ON_DINO, train_per_class=count) for count in (1, 5, 20, 100)}
ALL = (
    *(*TABLE.values(), SGD, JOINT, ER, BARE_GEM, *BUFFERS.values(), *MODULES, *HORIZONS.values()),
    *(tinted for pair in TINTS.values() for tinted in pair),
    *(*PHOTOGRAPHS.values(), *SEMINAR.values(), *PRETRAINED.values(), *FEW_IMAGES.values()),
)

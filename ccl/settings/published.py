"""The figures of the CCL paper and of Buzzega et al. (2020), and whether a run may be compared with them."""

import csv
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from ccl.data import catalog
from ccl.data.source import Source
from ccl.settings import presets
from ccl.settings.config import RunConfig
from ccl.settings.fields import with_role

TABLE = Path(presets.__file__).with_name("published.csv")
SETTINGS = {"domain": ["Domain-IL"], "gcil-uniform": ["Uniform"], "gcil-longtail": ["Longtail"], "task": ["Task-IL"]}
OWN_DRAW, STAND_INS = "the draw of its class stream", "values that stand in for unpublished ones"


@dataclass(frozen=True)
class PublishedResult:
    benchmark: str
    setting: str
    method: str
    buffer: int
    mean: float
    std: float
    source: str
    differences: tuple[str, ...] = ()  # between the published protocol and the run that it stands beside

    @property
    def comparable(self) -> bool:
        return not self.differences

    @property
    def departures(self) -> list[str]:
        """The differences that were asked for. No run can avoid the others."""
        return [words for words in self.differences if words not in (OWN_DRAW, STAND_INS)]

    def sentence(self) -> str:
        buffer = f", buffer {self.buffer}" if self.buffer else ""
        verdict = "Comparable: the protocol is the same."
        if self.differences:
            verdict = f"Not comparable: this run differs in {', '.join(self.differences)}."
        return (
            f"Published for {self.method} on {self.benchmark} ({self.setting}{buffer}): "
            f"{self.mean:.2f} ± {self.std:.2f} ({self.source}). {verdict}"
        )


@cache
def rows() -> list[dict[str, str]]:
    with TABLE.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def stand_ins(config: RunConfig) -> list[str]:
    """Which of the paper preset's values are not published for this run."""
    if config.preset != "paper":
        return []
    source = catalog.SOURCES.get(config.dataset) or catalog.describe(config.dataset, config.reading)
    return presets.stand_ins(_case(source, config), config.buffer_size)


def beside(config: RunConfig) -> list[PublishedResult]:
    """The published accuracies for this run's benchmark and method, at the nearest buffer size."""
    if config.dataset not in catalog.SOURCES or config.scenario == "blurry":
        return []
    case = _case(catalog.SOURCES[config.dataset], config)
    benchmark, dataset = presets.BENCHMARKS[case.benchmark]
    if config.dataset != dataset:
        return []
    switches: dict[str, object] = {}
    if case.benchmark == "seq-cifar100" and config.tasks in (10, 20):
        benchmark, switches = f"{benchmark} ({config.tasks} tasks)", {"tasks": config.tasks}
    method = config.method_type
    title, ablation = method.published_as(config.params)
    switches |= ablation
    buffer = case.buffer if method.buffer_use else 0

    published: dict[str, dict[str, str]] = {}
    for setting in SETTINGS.get(config.scenario, ["Class-IL", "Task-IL"]):
        wanted = [benchmark, setting, str(buffer or ""), title, "accuracy"]
        for row in rows():
            if [row[key] for key in ("benchmark", "setting", "buffer", "method", "metric")] == wanted:
                published.setdefault(setting, row)
    if not published:  # the paper's protocol may not even be one that this method can follow
        return []

    # Published Task-IL figures mask a Class-IL run, unless the method can only be trained with task identity.
    scenario = "class" if config.scenario == "task" and "class" in method.scenarios else config.scenario
    protocol = RunConfig(
        dataset=config.dataset, method=method.name, scenario=scenario, buffer_size=buffer, preset="paper", **switches
    )
    paper = protocol.flat()
    ignored = {"seed", "preset", *with_role("rounding", "speed", "watching")}
    ignored |= set() if config.augment == "strong" else {"augment"}  # the others are all said by crop and flip
    differences = [key for key, value in config.flat().items() if key not in ignored and paper.get(key) != value]
    if case.benchmark == "gcil":
        differences.append(OWN_DRAW)
    if stand_ins(protocol):
        differences.append(STAND_INS)
    return [
        PublishedResult(
            *(benchmark, setting, title, buffer, float(row["mean"]), float(row["std"])),
            source=f"{row['source']}, Table {row['table']}",
            differences=tuple(differences),
        )
        for setting, row in published.items()
    ]


def _case(source: Source, config: RunConfig) -> presets.Case:
    case = presets.Case.of(source, config.scenario, config.method, config.buffer_size)
    return replace(case, transfer=config.transfer.use if config.transfer else None)

"""The studies that a user has started, each kept as a list of its runs. Later tuning or new defaults lose none."""

import hashlib
import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from ccl.paths import home, write_whole
from ccl.research.compare import inputs_of
from ccl.research.study import ARMS, BASELINE, CONTROL, FULL, SEEDS
from ccl.store.run import Run

Arms = Mapping[str, Sequence[Run]]


class StudyFile(BaseModel):
    format: Literal[1] = 1
    arms: dict[str, list[str]]  # the ids of each arm's runs


@dataclass(frozen=True)
class PastStudy:
    id: str
    arms: Arms  # without the runs that have been deleted

    @property
    def runs(self) -> list[Run]:
        return [run for runs in self.arms.values() for run in runs]

    @property
    def created(self) -> datetime:
        return max(map(_created, self.runs))


def keep(owner: str, arms: Arms) -> None:
    text = StudyFile(arms={name: [run.id for run in runs] for name, runs in arms.items()}).model_dump_json(indent=1)
    _folder(owner).mkdir(parents=True, exist_ok=True)
    write_whole(_folder(owner) / f"{hashlib.sha256(text.encode()).hexdigest()[:10]}.json", text.encode())


def gather(owner: str, runs: Sequence[Run]) -> list[PastStudy]:
    """The owner's studies, newest first. One among their `runs` that has no file, as after an import, gets one."""
    listed = {run for study in _kept(owner, runs) for run in study.runs}
    if any(run not in listed and ARMS[CONTROL].switches.items() <= run.config.params.items() for run in runs):
        for arms in _among(runs):
            if not listed.issuperset(arms[CONTROL]):
                keep(owner, arms)
    return sorted(_kept(owner, runs), key=lambda study: study.created, reverse=True)


def forget(owner: str) -> None:
    shutil.rmtree(_folder(owner), ignore_errors=True)


def _kept(owner: str, runs: Sequence[Run]) -> Iterator[PastStudy]:
    by_id = {run.id: run for run in runs}
    for path in _folder(owner).glob("*.json"):
        with suppress(OSError, ValidationError):  # a damaged one is found again from its runs
            names = StudyFile.model_validate_json(path.read_bytes()).arms
            arms = {arm: [by_id[name] for name in names.get(arm, ()) if name in by_id] for arm in ARMS}
            if arms[FULL] and arms[CONTROL]:
                yield PastStudy(path.stem, arms)


def _among(runs: Sequence[Run]) -> Iterator[Arms]:
    """Every set of runs with all the arms. ER has values of its own, so its runs are known by their time."""

    def key(run: Run, **switches: Any) -> str:
        return json.dumps([run.config.flat() | switches | {"seed": None}, inputs_of(run)], sort_keys=True)

    def protocol(run: Run) -> Any:
        return run.config.model_dump(exclude={"method", "params", "seed"}), run.manifest.fingerprint

    alike: dict[str, dict[int, Run]] = {}
    for run in runs:
        alike.setdefault(key(run), {})[run.config.seed] = run
    for full in (next(iter(seeds.values())) for seeds in alike.values()):
        keys = {name: key(full, **arm.switches) for name, arm in ARMS.items() if name != BASELINE}
        if len(alike.keys() & keys.values()) < len(keys):
            continue
        control = alike[keys[CONTROL]]
        ers = [run for run in runs if run.config.method == BASELINE and protocol(run) == protocol(full)]
        partners = (_nearest([er for er in ers if er.config.seed == seed], run) for seed, run in control.items())
        for baseline in dict.fromkeys(key(run) for run in partners if run):
            seeds = sorted(control.keys() & alike[baseline].keys())
            arms = {arm: alike[name] for arm, name in (keys | {BASELINE: baseline}).items()}
            if sum(control[seed].status == "finished" for seed in seeds) >= SEEDS[0]:
                yield {arm: [own[seed] for seed in seeds if seed in own] for arm, own in arms.items()}


def _nearest(runs: Sequence[Run], to: Run) -> Run | None:
    return min(runs, key=lambda run: abs(_created(run) - _created(to)), default=None)


def _created(run: Run) -> datetime:
    return datetime.fromisoformat(run.manifest.created)


def _folder(owner: str) -> Path:
    return home() / "studies" / owner

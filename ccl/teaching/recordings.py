"""A recording is a run's directory without its weights, so whatever draws a run draws a recording."""

import hashlib
import json
import re
import shlex
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ccl import api
from ccl.data import catalog
from ccl.data.public import DOWNLOADS
from ccl.methods import METHODS
from ccl.paths import drafting, expanded
from ccl.settings.config import RunConfig
from ccl.settings.experiment import Experiment
from ccl.settings.fields import as_text
from ccl.shell import command_line, shareable
from ccl.store.run import Run

DEVICE = "cpu"  # so that a recording's command runs on any machine
COMMAND = "command.txt"
PATHS = ("dataset", "labels", "weights")


@dataclass(frozen=True)
class RecordingSpec:
    """A run, as a lesson gives it: by where it departs from the lecture preset. Paths start from `folder`."""

    changes: tuple[tuple[str, Any], ...]
    folder: Path = Path()

    @staticmethod
    def of(folder: Path = Path(), /, **settings: Any) -> "RecordingSpec":
        frozen = {key: tuple(value) if isinstance(value, list) else value for key, value in settings.items()}
        return RecordingSpec(tuple(sorted(frozen.items())), folder)

    @property
    def name(self) -> str:
        """Its recording's folder. It is the same wherever the course is moved to."""
        rest = dict(self.changes)
        name = "-".join([str(rest.pop("method", "")), *(f"{key}={as_text(value)}" for key, value in rest.items())])
        if re.fullmatch(r"[a-z][a-z0-9_=.-]{0,110}[a-z0-9]", name):
            return name
        return (
            f"{re.sub('[^a-z0-9]', '', name.partition('-')[0])[:20]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"
        )

    @property
    def dataset(self) -> str:
        return str(self.settings().get("dataset", "fashion"))

    def settings(self) -> dict[str, Any]:
        found = dict(self.changes)
        for key in PATHS:
            if isinstance(text := found.get(key), str) and text not in catalog.SOURCES:
                path = self.folder / expanded(text.replace("\\", "/"))
                found[key] = str(path.resolve()) if path.exists() else text
        return found

    def config(self, later_seed: int = 0, **more: Any) -> RunConfig:
        config = RunConfig(**self.settings() | more)
        return self.config(**more | {"seed": config.seed + later_seed}) if later_seed else config


def command(recording: Run) -> str:
    return (recording.path / COMMAND).read_text("utf-8")


def staleness(recorded: Run, spec: RecordingSpec) -> str | None:
    """Why the spec has to be recorded again, if it has."""
    config = spec.config(device=DEVICE)
    then, now = recorded.config.flat(), config.flat()
    keys = (then.keys() | now.keys()) - {*PATHS, "device"}  # those at the paper's scale come from a GPU
    if changed := sorted(key for key in keys if then.get(key) != now.get(key)):
        return f"{', '.join(changed)} changed"
    if recorded.manifest.revision != METHODS.revision(config.method_type):
        return "the method changed"
    if config.dataset not in DOWNLOADS and recorded.manifest.fingerprint != Experiment(config).fingerprint:
        return "the data changed"
    return None if recorded.status == "finished" else "it is damaged"


def train(spec: RecordingSpec, later_seed: int = 0, copy: str | None = None) -> Run:
    """Train the spec, or find it in the store. `copy` is a file that stands in for its dataset's download."""
    config = spec.config(later_seed, device=DEVICE)
    if copy and config.dataset in DOWNLOADS:
        config = RunConfig(**config.flat() | {"dataset": copy})
    return api.train(config)


def record(
    folder: Path, spec: RecordingSpec, extras: Iterable[Callable[[Run, Path], None]] = (), copy: str | None = None
) -> None:
    """Each of `extras` adds something that only the weights can tell."""
    save(train(spec, copy=copy), spec.config(device=DEVICE), folder / spec.name, extras)


def save(run: Run, config: RunConfig, target: Path, extras: Iterable[Callable[[Run, Path], None]] = ()) -> None:
    """Write a finished run as the recording of `config`."""
    target.parent.mkdir(exist_ok=True)
    with drafting(target) as draft:
        draft.mkdir()
        shutil.copyfile(run.path / "status.json", draft / "status.json")
        lines = run.events_file.read_text("utf-8").splitlines()
        (draft / run.events_file.name).write_text("".join(map(_shortened, lines)), "utf-8")
        for add in extras:
            add(run, draft)
        note = (
            "# Trained on a copy of the dataset whose images are in another order, so figures will differ a little.\n"
        )
        # A course is passed on and published, so it names none of its author's folders, and no stand-in.
        line = command_line(map(shareable, shlex.split(config.command(for_sh=True))))
        (draft / COMMAND).write_text(note * (run.config.dataset != config.dataset) + line + "\n", "utf-8")
        settings = config.model_dump(mode="json")
        settings |= {key: shareable(settings[key]) for key in PATHS if settings.get(key)}
        about = run.manifest.model_copy(update={"config": settings})
        (draft / "run.json").write_text(about.model_dump_json(indent=1), "utf-8")
        shutil.rmtree(target, ignore_errors=True)
        draft.rename(target)


def _shortened(line: str) -> str:
    """A task's result keeps all its digits, since metrics are worked out from it. The rest is only drawn."""
    event = json.loads(line)
    if event["event"] != "task":
        event = json.loads(line, parse_float=lambda text: float(f"{float(text):.4g}"))
    return json.dumps(event, separators=(",", ":")) + "\n"

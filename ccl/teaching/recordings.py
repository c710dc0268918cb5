"""A recording is a run's directory without its weights, so whatever draws a run draws a recording."""

import json
import shutil
from pathlib import Path

from ccl import api
from ccl.data import catalog
from ccl.errors import UserError
from ccl.methods import METHODS
from ccl.settings.experiment import Experiment
from ccl.store.run import Run
from ccl.teaching import exhibits
from ccl.teaching.specs import RecordingSpec

DEVICE = "cpu"  # so that a recording's command runs on any machine
COMMAND = "command.txt"


def load(folder: Path, spec: RecordingSpec) -> Run:
    if not (folder / spec.name).is_dir():
        raise UserError(f"The recording {spec.name} is missing. `python scripts/record.py` makes it.")
    return Run(folder / spec.name)


def command(recording: Run) -> str:
    return (recording.path / COMMAND).read_text("utf-8")


def staleness(folder: Path, spec: RecordingSpec) -> str | None:
    """Why the spec has to be recorded again, if it has."""
    try:
        recorded = load(folder, spec)
    except UserError:
        return "it is missing"
    config = spec.config(device=DEVICE)
    then, now = recorded.config.flat(), config.flat()
    if changed := sorted(key for key in then.keys() | now.keys() if then.get(key) != now.get(key)):
        return f"{', '.join(changed)} changed"
    if recorded.manifest.revision != METHODS[spec.method].revision:
        return "the method changed"
    if not spec.on_photographs and recorded.manifest.fingerprint != Experiment(config).dataset.fingerprint:
        return "the data changed"
    return None


def can_train(spec: RecordingSpec, photographs: str | None = None) -> bool:
    return not spec.on_photographs or photographs is not None or catalog.is_ready("cifar10")


def train(spec: RecordingSpec, seed: int = 0, photographs: str | None = None) -> Run:
    """Train the spec, or find it in the store. `photographs` is a file that stands in for CIFAR-10's download."""
    config = spec.config(seed=seed, device=DEVICE)
    if spec.on_photographs and photographs:
        config = spec.config(**config.flat() | {"dataset": photographs})
    return api.train(config)


def record(folder: Path, spec: RecordingSpec, photographs: str | None = None) -> None:
    run, target = train(spec, photographs=photographs), folder / spec.name
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir(parents=True)
    shutil.copyfile(run.path / "status.json", target / "status.json")
    lines = run.events_file.read_text("utf-8").splitlines()
    (target / run.events_file.name).write_text("".join(map(_shortened, lines)), "utf-8")
    exhibits.save(run, target)
    copy = "# Trained on a copy of CIFAR-10 whose images are in another order, so figures will differ a little.\n"
    command = copy * bool(spec.on_photographs and photographs) + spec.config(device=DEVICE).command()
    (target / COMMAND).write_text(command + "\n", "utf-8")
    # It names the dataset, not the file that stood in. It comes last, so a broken-off recording counts as missing.
    about = run.manifest.model_copy(update={"config": spec.config(device=DEVICE).model_dump(mode="json")})
    (target / "run.json").write_text(about.model_dump_json(indent=1), "utf-8")


def _shortened(line: str) -> str:
    """A task's result keeps all its digits, since metrics are worked out from it. The rest is only drawn."""
    event = json.loads(line)
    if event["event"] != "task":
        event = json.loads(line, parse_float=lambda text: float(f"{float(text):.4g}"))
    return json.dumps(event, separators=(",", ":")) + "\n"


def unused(folder: Path, specs: tuple[RecordingSpec, ...]) -> list[Path]:
    names = {spec.name for spec in specs}
    return [path.parent for path in folder.glob("*/run.json") if path.parent.name not in names]

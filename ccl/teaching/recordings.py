"""A recording is a run's directory without its weights, so whatever draws a run draws a recording."""

import json
import shutil
from pathlib import Path

from ccl import api
from ccl.data import catalog
from ccl.errors import UserError
from ccl.methods import METHODS
from ccl.settings import assembly
from ccl.store.run import FORMAT, Run
from ccl.teaching import exhibits
from ccl.teaching.takes import Take

DEVICE = "cpu"  # so that a recording's command runs on any machine
COMMAND = "command.txt"


def load(folder: Path, take: Take) -> Run:
    if not (folder / take.name).is_dir():
        raise UserError(f"The recording {take.name} is missing. `python scripts/record.py` makes it.")
    return Run(folder / take.name)


def command(recording: Run) -> str:
    return (recording.path / COMMAND).read_text("utf-8")


def staleness(folder: Path, take: Take) -> str | None:
    """Why the take has to be recorded again, if it has."""
    try:
        recorded = load(folder, take)
    except UserError:
        return "it is missing"
    config = take.config(device=DEVICE)
    then, now = recorded.config.flat(), config.flat()
    if changed := sorted(key for key in then.keys() | now.keys() if then.get(key) != now.get(key)):
        return f"{', '.join(changed)} changed"
    if recorded.manifest.format != FORMAT:
        return "the rules of training changed"
    if recorded.manifest.revision != METHODS[take.method].revision:
        return "the method changed"
    if not take.on_photographs and recorded.manifest.fingerprint != assembly.dataset_of(config).fingerprint:
        return "the data changed"
    return None


def can_train(take: Take, photographs: str | None = None) -> bool:
    return not take.on_photographs or photographs is not None or catalog.is_ready("cifar10")


def train(take: Take, seed: int = 0, photographs: str | None = None) -> Run:
    """Train the take, or find it in the store. `photographs` is a file that stands in for CIFAR-10's download."""
    config = take.config(seed=seed, device=DEVICE)
    if take.on_photographs and photographs:
        config = take.config(**config.flat() | {"dataset": photographs})
    return api.train(config)


def record(folder: Path, take: Take, photographs: str | None = None) -> None:
    run, target = train(take, photographs=photographs), folder / take.name
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir(parents=True)
    shutil.copyfile(run.path / "status.json", target / "status.json")
    lines = run.events_file.read_text("utf-8").splitlines()
    (target / run.events_file.name).write_text("".join(map(_shortened, lines)), "utf-8")
    exhibits.save(run, target)
    copy = "# Trained on a copy of CIFAR-10 whose images are in another order, so figures will differ a little.\n"
    command = copy * bool(take.on_photographs and photographs) + take.config(device=DEVICE).command()
    (target / COMMAND).write_text(command + "\n", "utf-8")
    # It names the dataset, not the file that stood in. It comes last, so a broken-off recording counts as missing.
    about = run.manifest.model_copy(update={"config": take.config(device=DEVICE).model_dump(mode="json")})
    (target / "run.json").write_text(about.model_dump_json(indent=1), "utf-8")


def _shortened(line: str) -> str:
    """A task's result keeps all its digits, since metrics are worked out from it. The rest is only drawn."""
    event = json.loads(line)
    if event["event"] != "task":
        event = json.loads(line, parse_float=lambda text: float(f"{float(text):.4g}"))
    return json.dumps(event, separators=(",", ":")) + "\n"


def unused(folder: Path, takes: tuple[Take, ...]) -> list[Path]:
    names = {take.name for take in takes}
    return [path.parent for path in folder.glob("*/run.json") if path.parent.name not in names]

"""Finding what is damaged in a run's directory, and the last point at which all was whole.

Training is exact, so going on from that point makes the lost files again.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ccl import store
from ccl.errors import Damaged, UserError
from ccl.paths import write_whole
from ccl.store import checkpoints
from ccl.store.run import Run

State = dict[str, Any]
SIGNATURE = ("recorded", "manifest")  # the keys that `signature` adds to a state


class Survey(NamedTuple):
    state: State | None  # the newest one that nothing damaged comes before
    damage: str | None


def find(run: Run) -> str | None:
    """What is damaged, as far as that can be told without loading a state."""
    if run.damaged_line():
        return _about_record(run)
    return next(
        (_about_state(run, path) for path in run.checkpoints.newest_first() if not checkpoints.is_whole(path)), None
    )


def survey(run: Run) -> Survey:
    whole, scored = None, run.history().results.keys()
    recorded = run.events_file.stat().st_size if run.events_file.exists() else 0
    if run.damaged_line():
        recorded = 0
    for path in reversed(run.checkpoints.newest_first()):
        try:
            state = checkpoints.load(path)
        except Damaged:
            return Survey(whole, _about_state(run, path))
        done = [task for task, end in enumerate(run.manifest.task_ends) if end and end <= _step(state)]
        if not scored >= set(done) or (path == run.checkpoints.running and recorded < state.get("recorded", 0)):
            return Survey(whole, _about_record(run))
        if whole is None or _step(state) > _step(whole):
            whole = state
    return Survey(whole, None)


def signature(run: Run) -> State:
    """What a saved state keeps of the run's other files, so that damage to them can be found and repaired."""
    return {"recorded": run.events_file.stat().st_size, "manifest": run.manifest.model_dump_json(indent=1)}


def unreadable(folders: Iterable[Path] | None = None) -> dict[Path, UserError]:
    """The runs that no list shows, each with the reason. By default the whole store is looked through."""
    found = {}
    for folder in sorted(store.folder().iterdir() if folders is None else folders):
        if folder.is_dir() and not folder.name.startswith("."):
            try:
                Run(folder)
            except UserError as error:
                found[folder] = error
    return found


def restore_manifest(start: str) -> None:
    """Write the damaged run.json of a run again, from a saved state that has it."""
    named = (folder for folder in store.folder().iterdir() if folder.name.startswith(start))
    for folder, error in unreadable(named).items():
        for path in checkpoints.Checkpoints(folder).newest_first() if isinstance(error, Damaged) else ():
            with suppress(Damaged, KeyError):
                write_whole(folder / "run.json", checkpoints.load(path)["manifest"].encode())
                break


def _about_state(run: Run, path: Path) -> str:
    return f"The saved state {path.name} of run {run.id} is damaged."


def _about_record(run: Run) -> str:
    line = run.damaged_line()
    fault = f"damaged in line {line}" if line else "cut short"
    return f"The record {run.events_file.name} of run {run.id} is {fault}."


def _step(state: State) -> int:
    return state["clock"]["total_steps"]

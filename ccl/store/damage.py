"""Finding what is damaged in a run's directory, and the last point at which all was whole.

Training is exact, so going on from that point makes the lost files again.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ccl import store
from ccl.errors import Damaged, UserError
from ccl.paths import write_whole
from ccl.store import checkpoints
from ccl.store.run import Run
from ccl.training.states import State


class Survey(NamedTuple):
    state: State | None  # the newest one that nothing damaged comes before
    damage: str | None


def survey(run: Run) -> Survey:
    whole, scored = None, run.history().results.keys()
    recorded = run.events_file.stat().st_size if run.events_file.exists() else 0
    for path in reversed(run.checkpoints.newest_first()):
        try:
            state = checkpoints.load(path)
        except Damaged:
            return Survey(whole, f"The saved state {path.name} of run {run.id} is damaged.")
        done = [task for task, end in enumerate(run.manifest.task_ends) if end and end <= _step(state)]
        if not scored >= set(done) or (path == run.checkpoints.running and recorded < state.get("recorded", 0)):
            return Survey(whole, f"The record {run.events_file.name} of run {run.id} is cut short or damaged.")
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


def _step(state: State) -> int:
    return state["clock"]["total_steps"]

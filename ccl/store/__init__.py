"""The folder of runs: listing, opening and deleting them. None of that needs PyTorch."""

import re
from functools import cache
from pathlib import Path

from ccl import migration
from ccl.errors import UserError
from ccl.paths import home, remove_folder
from ccl.store import reference
from ccl.store.run import ACTIVE, Run, runs_at


def folder() -> Path:
    path = home() / "runs"
    path.mkdir(parents=True, exist_ok=True)
    _migrate(path)
    return path


@cache
def _migrate(path: Path) -> None:
    for run in runs_at(migration.unsettled_references(path)):
        reference.settle(run)


def list_runs() -> list[Run]:
    """Every run in the store, newest first."""
    return runs_at(folder().iterdir())


def open_run(name: str, *, whole: bool = False) -> Run:
    """The run with this id or, unless `whole` is set, the only one whose id starts so."""
    if re.fullmatch(r"[\w-]{1,100}", name, re.ASCII):
        if (folder() / name).is_dir():
            return Run(folder() / name)
        matches = [] if whole else runs_at(folder().glob(f"{name}*"))
        if len(matches) > 1:
            raise UserError(f"{len(matches)} runs start with '{name}'. Give more of the id; `ccl runs` lists them.")
        if matches:
            return matches[0]
    raise UserError(f"There is no run '{name}'. `ccl runs` lists the runs.")


def delete(run: Run) -> None:
    if run.status in ACTIVE:
        raise UserError(f"Run {run.id} is {run.status}. Stop it before deleting it.")
    remove_folder(run.path)

"""The JOINT run that a run's Ω scores are measured against.

It is chosen once, as soon as there is one, and kept with the run. Later JOINT runs, and deletions, change nothing.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from statistics import fmean

from ccl.methods import METHODS
from ccl.store.run import REFERENCE, Reference, Run, runs_at


def settle(run: Run) -> None:
    """Give a reference to the run or, if it is itself a JOINT run, to all under its protocol that have none."""
    protocol = run.manifest.protocol
    siblings = list(run.path.parent.glob(f"*-{protocol[:4]}{'[0-9a-f]' * 6}*"))
    pooling = tuple(f"{name}-" for name, method in METHODS.built_in.items() if method.pools_tasks)

    def finished(paths: Iterable[Path]) -> list[Run]:
        return [other for other in runs_at(paths) if other.manifest.protocol == protocol and other.history().final]

    if joints := finished(path for path in siblings if path.name.startswith(pooling)):
        if run in joints:
            _refer(finished(path for path in siblings if not (path / REFERENCE).exists()), joints)
        if not run.reference:
            _refer(finished([run.path]), joints)


def settle_among(runs: Iterable[Run]) -> None:
    """For finished runs that were trained in different stores, and so have not met their JOINT run."""
    by_protocol: dict[str, list[Run]] = {}
    for run in runs:
        by_protocol.setdefault(run.manifest.protocol, []).append(run)
    for alike in by_protocol.values():
        if joints := [run for run in alike if run.config.method_type.pools_tasks]:
            _refer([run for run in alike if not run.reference], joints)


def _refer(runs: Iterable[Run], joints: Iterable[Run]) -> None:
    finals = {joint.id: [value or 0 for value in joint.accuracy[-1]] for joint in joints}
    best = max(finals, key=lambda name: fmean(finals[name]))
    for run in runs:
        with suppress(OSError):  # another process has just deleted it
            run.set_reference(Reference(run=best, accuracy=finals[best][0]))

"""The JOINT run that a run's Ω scores are measured against.

It is chosen once, as soon as there is one, and kept with the run. Later JOINT runs, and deletions, change nothing.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from statistics import fmean

from ccl.store.run import Reference, Run, named_runs

JOINT = "joint"


def settle(run: Run) -> None:
    """Give a reference to the run or, if it is itself a JOINT run, to all under its protocol that have none."""
    dataset = re.sub(r"[0-9a-f]{10}(-\d+)?$", "", run.id.removeprefix(run.config.method))

    def finished(pattern: str) -> list[Run]:
        alike = named_runs(run.path.parent, pattern, protocol=run.manifest.protocol)
        return [other for other in alike if other.history().final]

    if joints := finished(f"{JOINT}{dataset}*"):
        others = finished(f"*{dataset}*") if run in joints else [run]
        _refer([other for other in others if not other.reference], joints)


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

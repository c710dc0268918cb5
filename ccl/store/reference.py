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

    joints = finished(path for path in siblings if path.name.startswith(pooling))
    if not joints:
        return
    finals = {joint.id: [value or 0 for value in joint.accuracy[-1]] for joint in joints}
    best = max(finals, key=lambda name: fmean(finals[name]))
    unsettled = [path for path in (siblings if run in joints else [run.path]) if not (path / REFERENCE).exists()]
    for other in finished(unsettled):
        with suppress(OSError):  # another process has just deleted it
            other.set_reference(Reference(run=best, accuracy=finals[best][0]))

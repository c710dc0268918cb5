"""The course on show, and where its recordings are."""

import os
from pathlib import Path

from app.navigation import ASSETS, RECORDINGS
from ccl.store.run import Run
from ccl.teaching import lessons
from ccl.teaching.recordings import RecordingSpec
from ccl.teaching.steps import Step

BUILT_IN = ASSETS / "lessons"


def steps() -> list[Step]:
    return lessons.read(Path(os.environ.get("CCL_COURSE") or BUILT_IN))


def recordings_of(course: Path) -> Path:
    return RECORDINGS if course == BUILT_IN else course / "recordings"


def recording(spec: RecordingSpec) -> Run | None:
    """The course's own or, failing that, one that comes with CCL Lab."""
    paths = (place / spec.name for place in (recordings_of(spec.folder), RECORDINGS))
    return next((Run(path) for path in paths if path.is_dir()), None)

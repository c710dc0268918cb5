"""`ccl course new` and `ccl course check`."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from app import sheet
from app.course import folder
from app.course.stage import Stage, view_of
from app.course.stored import EXTRAS, Extra
from ccl.data import catalog
from ccl.data.public import DOWNLOADS
from ccl.errors import Damaged, UserError
from ccl.teaching import lessons, recordings
from ccl.teaching.recordings import RecordingSpec
from ccl.teaching.steps import Mistake, Step, Variant


def new(course: Path) -> None:
    if course.exists() and (not course.is_dir() or any(not path.name.startswith(".") for path in course.iterdir())):
        raise UserError(f"{course} is there already. Name a new or an empty folder.")
    course.mkdir(parents=True, exist_ok=True)
    for path in lessons.files(folder.BUILT_IN):
        shutil.copyfile(path, course / path.name)


class Check:
    """Records what is missing or out of date, and then plays and answers each step in every way.

    `copy` is a file that stands in for a dataset's download. Without `renew`, any recording will do.
    """

    def __init__(self, course: Path, say: Callable[[str], None], copy: str | None = None, renew: bool = True) -> None:
        self.say, self.copy, self.renew, self.target = say, copy, renew, folder.recordings_of(course)
        self.steps = lessons.read(course)
        self.recorded: set[str] = set()
        self.mistakes = [mistake for step in self.steps if (mistake := self._mistake(step))]

    def _mistake(self, step: Step) -> str | None:
        try:
            for variant in step.variants():
                variant.simulate()
                self._record(variant)
                stage = Stage.recorded(variant)
                for frame, revealed in ((stage.teaser, False), (stage.last, True)) if stage.view else ():
                    sheet.record(partial(stage.draw, frame, revealed))
                if variant.question and (outcome := stage.outcome()).usual and variant.is_asked:
                    with step.blaming("because"):
                        raise UserError(
                            f"It explains '{outcome.usual}', but the answer comes out as '{outcome.answer}'."
                        )
        except Mistake as mistake:
            return str(mistake)
        return None

    def _record(self, variant: Variant) -> None:
        view, _ = view_of(variant)
        needed = view.needs if view else None
        for label, spec in variant.runs.items():
            if spec.name not in self.recorded or needed:
                with variant.step.blaming("runs", label):
                    self.bring_up_to_date(spec, needed)
                self.recorded.add(spec.name)

    def bring_up_to_date(self, spec: RecordingSpec, needed: Extra | None) -> None:
        try:
            run = folder.recording(spec)
        except Damaged:
            run = None
        extras = [extra for extra in EXTRAS if extra is needed or (run and (run.path / extra.file).exists())]
        reason = "it is new" if run is None else recordings.staleness(run, spec) if self.renew else None
        if run and needed and needed.suits(run.config) and not (run.path / needed.file).exists():
            reason = "a view needs more of it"
        if run and not reason:
            if run.path.parent != self.target and self.renew:
                shutil.copytree(run.path, self.target / spec.name, copy_function=shutil.copyfile)
            return
        if spec.dataset in DOWNLOADS and not self.copy and not catalog.is_ready(spec.dataset):
            raise UserError(f"This run has to be recorded, because {reason}. First: ccl data fetch {spec.dataset}")
        config = spec.config()
        self.say(f"Recording {spec.name}, because {reason}.")
        recordings.record(self.target, spec, [extra.save for extra in extras if extra.suits(config)], self.copy)

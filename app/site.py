"""`ccl site`: the race and a course as static files. It records the sheets that the app would send to a browser.

A page opened from a folder may fetch nothing and import no module. So the scripts are joined into the page, and all
else is packed into plain scripts, which assets/web/unpack.js loads when they are needed.
"""

import base64
import gzip
import hashlib
import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from string import Template
from typing import Any

from app import pictures, sheet
from app.answers import sample
from app.course import player, stored
from app.course.authoring import Check
from app.course.slide import MOST_BUTTONS
from app.course.stage import Stage
from app.live.routes import FILES
from app.navigation import LOGO
from app.text import sentence
from app.watch import images, measurements, panel, race
from app.watch.moment import Moment
from ccl.errors import UserError
from ccl.paths import write_whole
from ccl.settings.experiment import Experiment
from ccl.teaching.steps import Mistake, Step, Variant
from ccl.vision.corruptions import CORRUPTIONS, SEVERITIES

Page = dict[str, Any]  # assets/web/site.js shows these

PACKS, SCRIPTS = "ccl-site", ("unpack.js", "sketch.js", "plot.js", "sheet.js", "player.js", "site.js")
MARK = '<meta name="generator" content="CCL Lab">'
RACE_VIEWS = {"race": "Race", "heatmap": "Heatmap", "recency": "Recency", "shape": "Sobel view"}
RACE_WORDS = (
    "<p>Both networks learn five tasks in turn. SGD just trains on. CCL also keeps a few old images, a network for "
    "edges, and a slow memory. Each line is one task, and a falling line is forgetting.</p>"
)


class Site:
    """A step with a mistake shows that mistake, as it does in the app."""

    def __init__(self, course: Path, out: Path, say: Callable[[str], None]) -> None:
        index = out / "index.html"
        if out.is_file() or (index.exists() and MARK.encode() not in index.read_bytes()):
            raise UserError(f"{out if out.is_file() else index} is there already, and is no site of CCL Lab's.")
        check = Check(course, say, renew=False)
        self.steps, self.mistakes = check.steps, check.mistakes
        self.folder, self.written = out / PACKS, set[str]()
        self.folder.mkdir(parents=True, exist_ok=True)
        contents = {
            "plotly": self._pack(FILES["plotly.min.js"].read_text("utf-8")),
            "race": self._pack(self._race()),
            "steps": [
                {"lesson": step.lesson, "title": step.lesson_title, "step": step.number, "page": self._step(step)}
                for step in self.steps
            ],
        }
        scripts = (re.sub(r"(?m)^import .*\n", "", FILES[name].read_text("utf-8")) for name in SCRIPTS)
        page = Template(FILES["site.html"].read_text("utf-8")).substitute(
            mark=MARK,
            logo=base64.b64encode(LOGO.encode()).decode(),
            styles="".join(FILES[name].read_text("utf-8") for name in ("style.css", "site.css")),
            contents=json.dumps(contents).replace("<", "\\u003c"),
            scripts="".join(scripts),
        )
        write_whole(index, page.encode())
        for path in self.folder.glob("[0-9a-f]" * 16 + ".js"):
            if path.name not in self.written:
                path.unlink()
        self.size = len(page) + sum((self.folder / name).stat().st_size for name in self.written)

    def _pack(self, content: object) -> str:
        """Write it to a file that is named after it, so that no cache holds an old one."""
        packed = base64.b64encode(gzip.compress(json.dumps(content, separators=(",", ":")).encode(), 6, mtime=0))
        name = f"{hashlib.sha256(packed).hexdigest()[:16]}.js"
        (self.folder / name).write_bytes(b'document.currentScript.packed="' + packed + b'";\n')
        self.written.add(name)
        return f"{PACKS}/{name}"

    def _film(self, draw: Callable[[int], None], frames: Sequence[int]) -> str:
        """Each part is stored once, and beside the parts that take its place in other frames, so that it packs well."""
        slots: dict[str, dict[str, int]] = {}

        def referring(parts: Sequence[sheet.Part], path: str) -> Iterator[Any]:
            for place, part in enumerate(parts):
                if "columns" in part:
                    columns = [list(referring(one, f"{path}{place}.{at}.")) for at, one in enumerate(part["columns"])]
                    yield part | {"columns": columns}
                else:
                    slot = slots.setdefault(f"{path}{place}", {})
                    yield [f"{path}{place}", slot.setdefault(json.dumps(part), len(slot))]

        drawn = {frame: list(referring(sheet.record(partial(draw, frame)), "")) for frame in frames}
        return self._pack({"frames": drawn, "slots": {path: list(map(json.loads, s)) for path, s in slots.items()}})

    def _step(self, step: Step) -> str:
        page: Page = {"title": step.title, "prose": step.prose}
        try:
            opening, stage = step.opening, Stage.recorded(step.opening)
            page |= {"choices": opening.choices, "variants": [self._variant(one) for one in step.variants()]}
            if opening.question and stage.view:
                teaser = stage.teaser
                page |= {"teaser": teaser, "hidden": self._film(partial(stage.draw, revealed=False), [teaser])}
        except Mistake as mistake:
            page = {"title": step.title, "prose": step.prose, "mistake": str(mistake)}
        return self._pack(page)

    def _variant(self, variant: Variant) -> Page:
        stage = Stage.recorded(variant)
        pickers = [_picker(key, one.title, one.titles, one.default) for key, one in variant.pickers.items()]
        return {
            "picks": variant.picks,
            "pickers": pickers,
            "question": variant.question,
            "asked": variant.is_asked,
            "answers": [
                sheet.record(partial(stage.explain, guess)) if variant.question else []
                for guess in range(len(variant.step.opening.choices))
            ],
            "film": self._film(stage.draw, range(stage.last + 1)) if stage.view else None,
            "player": {"last": stage.last, "seconds": player.SECONDS, "tick": player.TICK_SECONDS},
        }

    def _race(self) -> Page:
        runs = race.recorded()
        last, scenario = race.last_frame(runs), Experiment(runs[0].config).scenario
        titles = {name: corruption.title for name, corruption in CORRUPTIONS.items()}
        pickers = [
            _picker("view", "Show", RACE_VIEWS | {"corruption": "Corruption"}, "race"),
            _picker("corruption", "Corruption", titles, "gaussian_noise"),
            _picker("severity", "Severity", {str(level): str(level) for level in (0, *SEVERITIES)}, "3", slider=True),
        ]

        def variant(draw: Callable[[int], None], last: int, **picks: str) -> Page:
            timing = {"last": last, "seconds": race.SECONDS, "tick": race.TICK_SECONDS}
            film = self._film(draw, range(last + 1))
            return {"picks": picks, "pickers": pickers[: len(picks)], "film": film, "player": timing}

        def running(frame: int) -> None:
            pictures.show_tasks(runs[0].manifest.task_names, panel.strip(runs[0]))
            race.draw(runs, frame)

        def measured(view: Callable[[Sequence[Moment]], None], frame: int) -> None:
            view([Moment.at_frame(run, frame) for run in runs])

        def answered(name: str, severity: int, _: int) -> None:
            sentence(images.describe(name, severity))
            given = [(run.config.method_type.title, stored.answers(run, name, severity)) for run in runs]
            sheet.html(images.table(sample(scenario, name, severity), given, name, severity))
            sheet.caption("Recorded answers, after the last task.")

        variants = [
            variant(running, last, view="race"),
            variant(partial(measured, measurements.heatmaps), last, view="heatmap"),
            variant(partial(measured, measurements.recency), last, view="recency"),
            variant(partial(answered, "", 0), 0, view="shape"),
            *(
                variant(partial(answered, name, level), 0, view="corruption", corruption=name, severity=str(level))
                for name, level in stored.DAMAGES
                if name
            ),
        ]
        title = "Watch a network forget, and watch one remember"
        return {"title": title, "prose": RACE_WORDS, "choices": [], "variants": variants, "start": race.FIRST_FRAME}


def _picker(key: str, title: str, titles: dict[str, str], default: str, slider: bool = False) -> Page:
    slider = slider or len(titles) > MOST_BUTTONS
    return {"key": key, "title": title, "options": list(titles.items()), "default": default, "slider": slider}

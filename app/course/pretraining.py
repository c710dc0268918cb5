"""The steps on pretrained backbones. They only play recordings, so they need no weights."""

from collections.abc import Mapping, Sequence

from app.charts import lessons
from app.charts.plot import plot
from app.course.screening import screen
from app.course.slide import Slide
from app.text import counted, sentence
from app.watch.moment import Moment
from ccl.methods import METHODS
from ccl.teaching import specs
from ccl.teaching.readings import metric

ORIGIN = (
    "Class-IL on CIFAR-10 (Krizhevsky, 2009), recorded with one seed. From scratch: 1,000 images a class. "
    "†: frozen DINOv2, up to 100 images a class and 500 test images, untuned."
)


def frozen(slide: Slide) -> None:
    shown = {f"{METHODS[name].title}, from scratch": specs.PHOTOGRAPHS[name] for name in ("sgd", "er", "ccl")}
    _bars(slide, shown | {f"{METHODS[name].title} †": spec for name, spec in specs.PRETRAINED.items()})


def few_images(slide: Slide) -> None:
    shown = {f"NCM †, {counted(count, 'image')} a class": spec for count, spec in specs.FEW_IMAGES.items()}
    _bars(slide, {"JOINT, from scratch": specs.PHOTOGRAPHS["joint"]} | shown)


def _bars(slide: Slide, shown: Mapping[str, specs.RecordingSpec]) -> None:
    def draw(moments: Sequence[Moment]) -> None:
        rows = [
            (m.title, m.run.config.method, metric(m.run) if slide.revealed or not m.run.config.pretrained else None)
            for m in moments
        ]
        sentence(ORIGIN)
        plot(lessons.bars(rows, "average accuracy (%)"), "pretraining", ORIGIN)

    screen(slide, shown, draw, timeline=False, live=False)

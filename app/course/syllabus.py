"""The lessons in order. A step's words are the section of its lesson's file that has its place."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from app.course import cognitive, families, judging, toys
from app.course.slide import Slide
from app.navigation import ASSETS
from ccl.teaching import claims

LESSONS: dict[str, list[tuple[Callable[[Slide], None], claims.Claim | None]]] = {
    "forgetting": [
        (toys.boundary, claims.plane_forgets),
        (toys.line, claims.line_forgets),
        (families.images, claims.images_are_forgotten),
    ],
    "scenarios": [(families.scenarios, claims.class_il_is_hardest), (families.table, claims.class_il_needs_replay)],
    "replay": [(families.buffer, claims.first_images_matter_most), (families.generated, claims.generated_images_help)],
    "regularisation": [
        (toys.valleys, claims.ewc_moves_the_idle_weight),
        (families.regularisers, claims.ewc_needs_the_task),
    ],
    "structure": [
        (families.structure, claims.structure_forgets_nothing),
        (families.growth, claims.columns_grow_faster_than_tasks),
    ],
    "memory": [
        (cognitive.modules, claims.semantic_memory_is_best),
        (cognitive.horizon, claims.horizon_trades_plasticity),
        (cognitive.recency, claims.slow_memory_is_fairest),
        (cognitive.photographs, claims.photographs_are_harder),
    ],
    "shape": [(cognitive.shortcut, claims.edges_ignore_the_shortcut)],
    "judging": [
        (judging.worked_metrics, claims.one_metric_misleads),
        (judging.dip, claims.accuracy_dips_after_a_switch),
        (judging.costs, claims.remembering_costs_compute),
        (judging.desiderata, None),
    ],
}


@dataclass(frozen=True)
class Step:
    lesson: str
    lesson_title: str
    number: int
    title: str
    prose: str
    show: Callable[[Slide], None]
    claim: claims.Claim | None


@cache
def steps() -> list[Step]:
    found = []
    for place, (lesson, parts) in enumerate(LESSONS.items(), 1):
        heading, *sections = (ASSETS / "lessons" / f"{lesson}.md").read_text("utf-8").split("\n## ")
        for number, (section, part) in enumerate(zip(sections, parts, strict=True), 1):
            title, _, prose = section.partition("\n")
            found.append(Step(lesson, f"{place}. {heading.strip('# ').strip()}", number, title, prose, *part))
    return found

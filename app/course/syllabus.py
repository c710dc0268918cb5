"""The lessons in order. A step's words are the section of its lesson's file that has its place."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from app.course import cognitive, comparison, families, judging, pretraining, toys
from app.course.slide import Slide
from app.navigation import ASSETS
from ccl.teaching import claims

LESSONS: dict[str, list[tuple[Callable[[Slide], None], claims.Claim | None]]] = {
    "forgetting": [
        (toys.boundary, claims.toys.plane_forgets),
        (toys.line, claims.toys.line_forgets),
        (families.images, claims.families.images_are_forgotten),
    ],
    "scenarios": [
        (families.scenarios, claims.families.class_il_is_hardest),
        (families.table, claims.families.class_il_needs_replay),
    ],
    "replay": [
        (families.buffer, claims.families.first_images_matter_most),
        (families.generated, claims.families.generated_images_help),
        (families.gradients, claims.families.the_margin_rehearses),
    ],
    "regularisation": [
        (toys.valleys, claims.toys.ewc_moves_the_idle_weight),
        (families.regularisers, claims.families.ewc_needs_the_task),
        (families.importances, claims.families.important_weights_stay),
    ],
    "structure": [
        (families.structure, claims.families.structure_forgets_nothing),
        (families.growth, claims.families.columns_grow_faster_than_tasks),
        (families.sharing, claims.families.free_weights_run_out),
    ],
    "memory": [
        (cognitive.modules, claims.cognitive.semantic_memory_is_best),
        (cognitive.horizon, claims.cognitive.horizon_trades_plasticity),
        (cognitive.recency, claims.cognitive.slow_memory_is_fairest),
        (cognitive.photographs, claims.cognitive.photographs_are_harder),
        (cognitive.scale, None),
    ],
    "shape": [(cognitive.shortcut, claims.cognitive.edges_ignore_the_shortcut)],
    "judging": [
        (judging.worked_metrics, claims.judging.one_metric_misleads),
        (judging.dip, claims.judging.accuracy_dips_after_a_switch),
        (judging.costs, claims.judging.remembering_costs_compute),
        (judging.desiderata, None),
    ],
    "comparison": [(comparison.everything, claims.judging.generators_outweigh_images)],
    "pretraining": [
        (pretraining.frozen, claims.pretraining.sums_need_no_buffer),
        (pretraining.few_images, claims.pretraining.the_backbone_knew_the_classes),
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

    @property
    def optional(self) -> bool:
        """Left out of the 50-minute class."""
        return self.title.endswith("(optional)")


@cache
def steps() -> list[Step]:
    found = []
    for place, (lesson, parts) in enumerate(LESSONS.items(), 1):
        heading, *sections = (ASSETS / "lessons" / f"{lesson}.md").read_text("utf-8").split("\n## ")
        for number, (section, part) in enumerate(zip(sections, parts, strict=True), 1):
            title, _, prose = section.partition("\n")
            found.append(Step(lesson, f"{place}. {heading.strip('# ').strip()}", number, title, prose, *part))
    return found

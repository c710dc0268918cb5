"""A table's caption: the protocol, the repeats, the marks and the definitions."""

from collections.abc import Collection, Sequence

from ccl.analysis.summary import METRICS
from ccl.analysis.tables import Mark
from ccl.data import catalog
from ccl.data.scenario import TITLES
from ccl.research import fairness
from ccl.research.compare import Group
from ccl.research.layout import Grid

DURING_TRAINING = {"anytime_accuracy", "minimum_accuracy", "worst_case_accuracy"}


def write(grid: Grid, metrics: Sequence[str], marks: Collection[Mark], line: str) -> str:
    """`line` says whether results compete within a row or within a column."""
    groups = grid.groups
    sentences = [protocol(groups, metrics)]
    if hidden := fairness.unasked(groups, grid.shown):
        sentences.append(f"Rows also differ in {', '.join(hidden)}.")
    if len({group.is_pretrained for group in groups}) > 1:
        sentences.append("†: from a pretrained backbone; the others are trained from scratch.")
    if len(groups) < len(grid.cells):
        sentences.append("A method to which a column's setting does not apply is repeated across the columns.")
    sentences += [_repeats(groups), *_marks(groups, marks, line)]
    sentences += [f"{METRICS[key].title}: {METRICS[key].definition}." for key in metrics]
    return " ".join(filter(None, sentences))


def protocol(groups: Sequence[Group], metrics: Collection[str]) -> str:
    """Only what holds for every group is said."""
    first, *others = (_phrases(group, metrics) for group in groups)
    shared = [phrase for phrase in first if all(phrase in other for other in others)]
    if len(buffers := {group.config.buffer_size for group in groups if group.has("buffer_size")}) == 1:
        shared.append(f"a buffer of {buffers.pop():,} images where one is used")
    return f"{', '.join(shared)}." if shared else ""


def _phrases(group: Group, metrics: Collection[str]) -> list[str]:
    c, sizes = group.config, [len(task) for task in group.runs[0].manifest.tasks]
    tasks = _counted(c.tasks, "task")
    if c.scenario in ("class", "task"):
        tasks += f" of {sizes[0] if len(set(sizes)) == 1 else '+'.join(map(str, sizes))} classes"
    training = "one pass over the data" if c.epochs == 1 else f"{c.epochs} epochs per task"
    if c.steps_per_task or c.flops_per_task:
        training = (
            f"{c.steps_per_task:,} steps per task" if c.steps_per_task else f"{c.flops_per_task:.3g} FLOPs per task"
        )
    changes = [name for name, is_on in {"random crops": c.crop, "flips": c.flip}.items() if is_on]
    order = c.class_order if isinstance(c.class_order, str) else "a given"
    phrases = {
        catalog.title(group.facts["dataset"]): True,
        TITLES[c.scenario]: True,
        tasks: True,
        f"{c.disjoint_share:.0%} disjoint classes": c.scenario == "blurry",
        f"{c.blurry_share:.0%} blurry images": c.scenario == "blurry",
        f"{order} class order": c.scenario != "domain" or c.class_order != "natural",
        f"at most {c.train_per_class} training images per class": c.train_per_class,
        f"at most {c.test_per_class} test images per class": c.test_per_class,
        f"imbalance {c.imbalance:g}:1": c.imbalance > 1,
        f"{100 * c.label_noise:g}% label noise": c.label_noise,
        f"backbone {c.backbone}": True,
        "pretrained" if group.is_pretrained else "trained from scratch": True,
        f"{'frozen' if c.frozen else 'fine-tuned'} at {c.image_size} pixels": c.pretrained,
        training: True,
        f"batches of {c.batch_size}": True,
        "strong augmentation" if c.augment == "strong" else " and ".join(changes) or "no augmentation": True,
        f"scored on {c.split} images": True,
        f"during training every {c.eval_every} steps on up to {c.eval_images:,} of them": c.eval_every
        and DURING_TRAINING & set(metrics),
    }
    return [phrase for phrase, holds in phrases.items() if holds]


def _repeats(groups: Sequence[Group]) -> str:
    repeats = max((group.repeats for group in groups), key=len)
    if len(repeats) == 1:
        return "Single runs (n = 1), so there is no spread and no test."
    seeds, orders = (len(set(part)) for part in zip(*repeats, strict=True))
    if orders == 1:
        runs = "seeds"
    elif seeds * orders == len(repeats):
        runs = f"runs ({_counted(seeds, 'seed')} × {orders} class orders)"
    else:
        runs = f"runs ({seeds} seeds, {orders} class orders)"
    return f"Mean ± sample standard deviation over n = {len(repeats)} {runs}."


def _marks(groups: Sequence[Group], marks: Collection[Mark], line: str) -> list[str]:
    if not marks:
        return []
    among = " among results on the same data and tasks" if len({group.problem for group in groups}) > 1 else ""
    bounds = ", ".join(dict.fromkeys(group.title for group in groups if group.is_bound))
    sentences = [f"Bold: the best in its {line}{among}{f', {bounds} aside' if bounds else ''}."]
    repeats = max((group.repeats for group in groups), key=len)
    if len(repeats) > 1:
        seeds = len({seed for seed, _ in repeats})
        pairs = (
            "class orders" if seeds == 1 else "seeds" if seeds == len(repeats) else "seeds, each averaged over orders"
        )
        sentences.append(
            f"Underlined: not clearly worse (two-sided paired t-test over {pairs}; Holm's correction; 5% level)."
        )
    return sentences


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"

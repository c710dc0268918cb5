"""A table's caption: the protocol, the repeats, the marks and the definitions."""

from collections import Counter
from collections.abc import Collection, Sequence

from ccl.analysis.ranking import Repeat
from ccl.analysis.summary import METRICS
from ccl.analysis.tables import Mark
from ccl.data import catalog
from ccl.data.scenario import TITLES
from ccl.methods import METHODS
from ccl.methods.fingerprint import Revision
from ccl.research import fairness
from ccl.research.compare import Group
from ccl.research.layout import Grid

DURING_TRAINING = {"anytime_accuracy", "minimum_accuracy", "worst_case_accuracy"}


def write(grid: Grid, metrics: Sequence[str], marks: Collection[Mark], line: str) -> str:
    """`line` says whether results compete within a row or within a column."""
    groups = grid.groups
    sentences = [protocol(groups, metrics), *fairness.leaks(groups)]
    if hidden := fairness.unasked(groups, grid.shown):
        sentences.append(f"Rows also differ in {', '.join(hidden)}.")
    if len({group.is_pretrained for group in groups}) > 1:
        sentences.append("†: from a pretrained backbone; the others start from random weights.")
    if len(groups) < len(grid.cells):
        sentences.append("A method to which a column's setting does not apply is repeated across the columns.")
    sentences += [_repeats(groups), *_marks(groups, marks, line)]
    sentences += [f"{METRICS[key].title}: {METRICS[key].definition}." for key in metrics]
    return " ".join(filter(None, sentences))


def protocol(groups: Sequence[Group], metrics: Collection[str]) -> str:
    """What holds for every group, and where a method goes its own way."""
    first, *others = (_phrases(group, metrics) for group in groups)
    shared = [phrase for phrase in first if all(phrase in other for other in others)]
    shared += filter(None, (_by_method(groups, part) for part in ("network", "training", "augmentation")))
    if len(buffers := {group.config.buffer_size for group in groups if group.has("buffer_size")}) == 1:
        shared.append(f"a buffer of {buffers.pop():,} images where one is used")
    return f"{', '.join(shared)}." if shared else ""


def _phrases(group: Group, metrics: Collection[str]) -> list[str]:
    c, sizes = group.config, [len(task) for task in group.runs[0].manifest.tasks]
    tasks = _counted(c.tasks, "task")
    if c.scenario in ("class", "task"):
        tasks += f" of {sizes[0] if len(set(sizes)) == 1 else '+'.join(map(str, sizes))} class"
        tasks += "" if set(sizes) == {1} else "es"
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
        f"batches of {c.batch_size}": True,
        f"scored on {c.split} images": True,
        f"during training every {c.eval_every} steps on up to {c.eval_images:,} of them": c.eval_every
        and DURING_TRAINING & set(metrics),
    }
    return [phrase for phrase, holds in phrases.items() if holds]


def _by_method(groups: Sequence[Group], part: str) -> str:
    """The commonest words, and then each method that has others. Nothing if one method has several."""
    words = list(dict.fromkeys((group.title, _learning(group)[part]) for group in groups))
    if len(words) > len(dict(words)):
        return ""
    usual, *others = (phrase for phrase, _ in Counter(phrase for _, phrase in words).most_common())
    exceptions = [f"{', '.join(title for title, own in words if own == phrase)}: {phrase}" for phrase in others]
    return f"{usual} ({'; '.join(exceptions)})" if exceptions else usual


def _learning(group: Group) -> dict[str, str]:
    c, own = group.config, group.config.method_type.own_protocol
    network = f"backbone {c.backbone}"
    if c.pretrained:
        network += " pretrained" if group.is_pretrained else " with random first weights"
        network += f" and {'frozen' if c.frozen else 'fine-tuned'} at {c.image_size} pixels"
    else:
        network = own.get("network", "{} trained from scratch").format(network)
    changes = " and ".join(name for name, is_on in {"random crops": c.crop, "flips": c.flip}.items() if is_on)
    augmentation = "strong augmentation" if c.augment == "strong" else changes or "no augmentation"
    return {
        "network": network,
        "training": own.get("training", "{}").format(_training(group)),
        "augmentation": own.get("augmentation", "{}").format(augmentation),
    }


def _training(group: Group) -> str:
    """The epochs are those of the method's phases, which may be more or fewer than the setting."""
    c = group.config
    if c.steps_per_task:
        return f"{c.steps_per_task:,} steps per task"
    if c.flops_per_task:
        return f"a budget of {c.flops_per_task:.3g} FLOPs per task"
    method = METHODS.get(c.method)
    revision = int(Revision.of(group.facts["revision"])._replace(shape_filter=0))
    if not method or (c.method not in METHODS.built_in and METHODS.revision(method) != revision):
        return f"epochs set to {c.epochs}"  # the plug-in's code that ran is not here to ask
    params = method.parameters_type(**c.params)
    epochs = [sum(phase.epochs for phase in method.phases(task, c.epochs, params)) for task in range(c.tasks)]
    if group.is_bound:
        return f"{_counted(epochs[0], 'epoch')} on all tasks together"
    if min(epochs) < max(epochs):
        return f"{min(epochs)} to {max(epochs)} epochs per task"
    return "one pass over the data" if epochs[0] == 1 else f"{epochs[0]} epochs per task"


def _repeats(groups: Sequence[Group]) -> str:
    repeats = max((group.repeats for group in groups), key=len)
    if len(repeats) == 1:
        return "Single runs (n = 1), so there is no spread and no test."
    seeds, orders = (len(set(part)) for part in zip(*repeats, strict=True))
    if any(len(group.runs) > 1 and not set(group.repeats) <= set(repeats) for group in groups):
        runs = "runs"
    elif orders == 1:
        runs = "seeds"
    elif seeds * orders == len(repeats):
        runs = f"runs ({_counted(seeds, 'seed')} × {orders} class orders)"
    else:
        runs = f"runs ({seeds} seeds, {orders} class orders)"
    fewer = ", unless a cell gives its own n" if any(len(group.runs) < len(repeats) for group in groups) else ""
    return f"Mean ± sample standard deviation over n = {len(repeats)} {runs}{fewer}."


def _marks(groups: Sequence[Group], marks: Collection[Mark], line: str) -> list[str]:
    if not marks:
        return []
    among = " among results on the same data and tasks" if len({group.problem for group in groups}) > 1 else ""
    bounds = ", ".join(dict.fromkeys(group.title for group in groups if group.is_bound))
    sentences = [f"Bold: the best in its {line}{among}{f', {bounds} aside' if bounds else ''}."]
    repeated = [group.repeats for group in groups if len(group.runs) > 1 and not group.is_bound]
    if len(repeated) > 1:
        pairs = " or ".join(dict.fromkeys(map(_pairs, repeated)))
        sentences.append(
            f"Underlined: not clearly worse (two-sided paired t-test over {pairs}; Holm's correction; 5% level)."
        )
        if len({tuple(group.repeats) for group in groups if not group.is_bound}) > 1:
            sentences.append("A result that shares fewer than two of them with the best is not tested.")
    return sentences


def _pairs(repeats: Sequence[Repeat]) -> str:
    seeds = len({seed for seed, _ in repeats})
    return "class orders" if seeds == 1 else "seeds" if seeds == len(repeats) else "seeds, each averaged over orders"


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"

"""Shape against texture, as Geirhos et al. (2019) measure it."""

import io
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import stats

from ccl.analysis.statistics import CONFIDENCE
from ccl.data import cue_conflict
from ccl.data.cue_conflict import Stimuli, Stimulus
from ccl.data.dataset import Images, Recipe
from ccl.data.own.names import some
from ccl.data.own.pictures import read_input
from ccl.errors import UserError
from ccl.inspection.observers import Observer
from ccl.networks import feature_cache
from ccl.training import devices

BATCH = feature_cache.CPU_BATCH  # a frozen backbone fills up a shorter one, and takes as long
Choices = dict[str, list[int]]  # the outputs that stand for each category


class Counts(NamedTuple):
    conflicts: int
    shape: int  # answers that name the shape's class
    texture: int

    @property
    def shape_bias(self) -> float | None:
        return 100 * self.shape / (self.shape + self.texture) if self.shape + self.texture else None

    @property
    def interval(self) -> list[float] | None:
        """Wilson's."""
        if self.shape_bias is None:
            return None
        ends = stats.binomtest(self.shape, self.shape + self.texture).proportion_ci(CONFIDENCE, "wilson")
        return [100 * float(end) for end in ends]

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {"shape_bias": self.shape_bias, "interval": self.interval}


@dataclass(frozen=True, eq=False)
class ShapeBias:
    model: str
    by_class: dict[str, Counts]  # by the shape's class
    classes: dict[str, list[str]]  # each category that it could answer, with its own names for it
    edges: tuple[int, int]  # right answers, and images
    silhouettes: tuple[int, int]
    guessed: float = 0  # how many of its answers would follow a cue by luck
    run: str | None = None
    network: str | None = None

    @property
    def counts(self) -> Counts:
        return Counts(*map(sum, zip(*self.by_class.values(), strict=True)))

    @property
    def is_guessing(self) -> bool:
        """Whether it names a cue's class no more often than luck would. Between two classes, every answer does."""
        conflicts, shape, texture = self.counts
        luck = self.guessed / conflicts
        return luck < 1 and bool(stats.binom.sf(shape + texture - 1, conflicts, luck) > 1 - CONFIDENCE)

    def as_json(self) -> dict[str, Any]:
        return {
            "model": self.model,
            **self.counts.as_json(),
            "edge_accuracy": percent(*self.edges),
            "silhouette_accuracy": percent(*self.silhouettes),
            "above_chance": not self.is_guessing,
            "classes": list(self.classes),
            "by_class": {name: counts.as_json() for name, counts in self.by_class.items()},
            "run": self.run,
            "network": self.network,
        }


PEOPLE = ShapeBias(
    "Ten people (published)",
    {name: Counts(cue_conflict.PEOPLE_TRIALS, *answers) for name, answers in cue_conflict.PEOPLE.items()},
    {name: [name] for name in cue_conflict.PEOPLE},
    cue_conflict.PEOPLE_EDGES,
    cue_conflict.PEOPLE_SILHOUETTES,
)


def percent(right: int, images: int) -> float | None:
    return 100 * right / images if images else None


def choices_of(observer: Observer, stimuli: Stimuli) -> list[Choices]:
    """What it may answer, for each of its tasks."""
    categories, allowed = cue_conflict.categories_of(observer.classes), {*cue_conflict.IMAGENET, *stimuli.categories}
    found: list[Choices] = [defaultdict(list) for _ in observer.choices]
    for choices, outputs in zip(found, observer.choices, strict=True):
        for output in outputs:
            if categories[output] in allowed:
                choices[categories[output]].append(output)
    return found


def can_be_shown(observer: Observer, stimuli: Stimuli) -> bool:
    return any(_among(stimuli.conflicts, choices) for choices in choices_of(observer, stimuli))


def require_conflicts(observer: Observer, stimuli: Stimuli) -> None:
    if not can_be_shown(observer, stimuli):
        learned = [observer.classes[output] for outputs in observer.choices for output in outputs]
        raise UserError(
            f"{observer.run or observer.name} has not learned both classes of any conflict"
            f"{' in one task' if observer.choices[1:] else ''}. It knows {some(learned, 10)}, and the stimuli show "
            f"{some(sorted(stimuli.categories), 16)}. Reliance tests a run on its own classes."
        )


def measure(
    observer: Observer,
    stimuli: Stimuli,
    progress: Callable[[int, int], None] = lambda done, total: None,
    threads: int | None = None,
) -> ShapeBias:
    require_conflicts(observer, stimuli)
    tasks = choices_of(observer, stimuli)
    sets = (stimuli.conflicts, stimuli.edges, stimuli.silhouettes)
    done, total = 0, sum(len(_among(shown, choices)) for shown in sets for choices in tasks)

    def trials(shown: Sequence[Stimulus]) -> Iterator[tuple[Stimulus, str, int]]:
        """Each stimulus with the answer, and the number of answers that there were to choose from."""
        nonlocal done
        for task, choices in enumerate(tasks):
            known = _among(shown, choices)
            for batch in (known[start : start + BATCH] for start in range(0, len(known), BATCH)):
                answers = decide(observer.logits(pixels(batch, observer.recipe), task), choices)
                yield from ((one, answer, len(choices)) for one, answer in zip(batch, answers, strict=True))
                progress(done := done + len(batch), total)

    with devices.using(observer.device, threads or devices.cores()):
        conflicts, *drawn = (list(trials(shown)) for shown in sets)
    hits = defaultdict(list)
    for one, answer, _ in conflicts:
        hits[one.shape].append((1, answer == one.shape, answer == one.texture))
    edges, silhouettes = ((sum(one.shape == answer for one, answer, _ in found), len(found)) for found in drawn)
    return ShapeBias(
        observer.name,
        {name: Counts(*map(sum, zip(*hits[name], strict=True))) for name in sorted(hits)},
        {
            name: [observer.classes[output] for output in outputs]
            for choices in tasks
            for name, outputs in sorted(choices.items())
            if len(choices) > 1
        },
        edges,
        silhouettes,
        sum(2 / options for *_, options in conflicts),
        observer.run,
        observer.network,
    )


def decide(logits: torch.Tensor, choices: Choices) -> list[str]:
    """The category whose outputs have the highest mean probability. In logarithms, since all of them may be tiny."""
    if logits.isnan().any():
        raise UserError("The model's outputs are not numbers. Its weights have probably diverged.")
    means = [logits[:, outputs].double().logsumexp(1) - math.log(len(outputs)) for outputs in choices.values()]
    return [list(choices)[place] for place in torch.stack(means).argmax(0).tolist()]


def pixels(shown: Iterable[Stimulus], recipe: Recipe) -> Images:
    images = []
    for one in shown:
        try:
            images.append(read_input(io.BytesIO(one.file), recipe))
        except UserError as error:
            raise UserError(f"The stimulus {one.path} cannot be used ({error.__cause__}). Replace it.") from error
    return np.stack(images)


def _among(shown: Sequence[Stimulus], choices: Choices) -> list[Stimulus]:
    if len(choices) < 2:
        return []
    return [one for one in shown if one.shape in choices and (one.texture is None or one.texture in choices)]

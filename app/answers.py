"""A table of test images, with what each network answers for them."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

import numpy as np

from app.pictures import picture
from ccl.analysis.palette import task_colour
from ccl.data.dataset import Images
from ccl.data.scenario import Scenario
from ccl.training.evaluation import spread_rows
from ccl.vision.corruptions import corrupt

COLUMNS = 10


@dataclass(frozen=True)
class Sample:
    images: Images
    labels: list[int]
    tasks: list[int]
    outputs: tuple[str, ...]

    def every(self, stride: int) -> "Sample":
        return Sample(self.images[::stride], self.labels[::stride], self.tasks[::stride], self.outputs)


def sample(scenario: Scenario, corruption: str = "", severity: int = 0) -> Sample:
    """The same few test images every time, spread over the tasks and their classes."""
    tested = [number for number, task in enumerate(scenario.tasks) if len(task.test_rows)]
    tasks = [tested[place * len(tested) // COLUMNS] for place in range(COLUMNS)]
    shares_classes = len(set(scenario.task_outputs)) == 1
    picks = []
    for place, task in enumerate(tasks):
        spread, turn = (COLUMNS, place) if shares_classes else (tasks.count(task), place - tasks.index(task))
        rows = spread_rows(len(scenario.tasks[task].test_rows), spread)
        picks.append(scenario.test_set(task, rows[[turn % len(rows)]]))
    images = np.concatenate([pick.images for pick in picks])
    damaged = corrupt(images, corruption, severity) if corruption else images
    return Sample(damaged, [int(pick.labels[0]) for pick in picks], tasks, scenario.outputs)


def image_row(label: str, images: Images, shown: Sample, key: str = "") -> str:
    """`key` explains the totals below it."""
    names = (f"{label}: {shown.outputs[truth]}" for truth in shown.labels)
    cells = [f"<td>{picture(image, name, 'cell')}</td>" for image, name in zip(images, names, strict=True)]
    if key:
        cells.append(f'<td class="key">{escape(key)}</td>')
    return f"<tr><th>{escape(label)}</th>{''.join(cells)}</tr>"


def answer_row(label: str, answers: Sequence[int], shown: Sample, last_taught: int, total: str = "") -> str:
    cells = []
    for answer, truth, task in zip(answers, shown.labels, shown.tasks, strict=True):
        kind, mark = ("right", "✓") if answer == truth else ("wrong", "✗")
        name = escape(shown.outputs[answer])
        cells.append(f'<td class="{"untaught" if task > last_taught else kind}" title="{name}">{mark} {name}</td>')
    if total:
        cells.append(f'<td class="total">{escape(total)}</td>')
    return f"<tr><th>{escape(label)}</th>{''.join(cells)}</tr>"


def answers_table(shown: Sample, rows: Sequence[str], total_title: str = "") -> str:
    truths = [
        f'<td style="border-bottom-color:{task_colour(task)}"><b>{escape(shown.outputs[truth])}</b></td>'
        for truth, task in zip(shown.labels, shown.tasks, strict=True)
    ]
    if total_title:
        truths.append(f'<td class="total">{total_title}</td>')
    head = f"<tr><th>True class</th>{''.join(truths)}</tr>"
    return f'<div class="scroll"><table class="answers">{head}{"".join(rows)}</table></div>'

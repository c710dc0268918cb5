"""What the Teach page shows, as plain data."""

import base64
import threading
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
from cachetools import LRUCache, cached
from PIL import Image

from ccl.analysis.palette import task_colour
from ccl.data.dataset import Images, Recipe
from ccl.data.own.inputs import as_input
from ccl.errors import UserError
from ccl.hosting.teach import record as stored
from ccl.hosting.teach.record import Record
from ccl.hosting.teach.tutor import IMAGE_SIZE, Tutor, placeholders
from ccl.methods import METHODS
from ccl.methods.registry import stand_in
from ccl.networks import catalog
from ccl.store.labeller import Labeller
from ccl.store.run import Run
from ccl.training.evaluation import spread_rows
from ccl.vision.shape import sobel

SHOWN_FROM_BUFFER = 24
CACHE_BYTES, LEAST_BYTES = 2**30, 2**22  # of restored learners, and what the smallest counts for

Facts = dict[str, Any]


def _size(labeller: Labeller) -> int:
    held = sum(tensor.nbytes for tensor in (*labeller.method.parameters(), *labeller.method.buffers()))
    return min(max(held, LEAST_BYTES), CACHE_BYTES // 2)


@cached(LRUCache(CACHE_BYTES, _size), lambda tutor, run: (tutor.owner, run), condition=threading.Condition())
def _labeller(tutor: Tutor, run: str) -> Labeller:
    return Labeller.of(tutor.user.open(run))


def state(tutor: Tutor) -> Facts:
    record = tutor.record()
    training = tutor.training(record)  # first, or a round that ends just now would look as if it had stopped
    learned, unnamed = tutor.learned(record), placeholders(record)
    runs, problem = tutor.runs(record.rounds[learned - 1]) if learned else [], None
    if learned < len(record.rounds) and not training:
        errors = (run.read_status().error for run in tutor.runs(record.rounds[learned]))
        problem = next(filter(None, errors), None)
    try:
        kept = [_kept(_labeller(tutor, run.id)) for run in runs]
    except UserError as error:
        kept, problem = [None] * len(runs), str(error)
    learners = list(map(partial(_learner, record), record.learners.methods))
    for learner, run, shelf in zip(learners, runs, kept, strict=False):
        learner |= {"run": run.id, "classes": run.manifest.classes, "accuracy": run.accuracy, "kept": shelf}
    return {
        "chosen": record.learners.model_dump(),
        "learners": learners,
        "learned": learned,
        "rounds": [{"dataset": one.dataset, "names": one.names} for one in record.rounds],
        "colours": list(map(task_colour, range(len(record.rounds) + 1))),
        "things": [one.model_dump() | {"tested": one.tested, "placeholder": unnamed[one.id]} for one in record.things],
        "training": _progress(tutor, training) if training else None,
        "problem": problem,
    }


def choices(tutor: Tutor) -> Facts:
    titles = {"mlp": "A small MLP, from scratch", "cnn": "A small CNN, from scratch"}
    return {
        "methods": {name: METHODS[name].title for name in tutor.methods()},
        "backbones": {name: titles.get(name, f"{catalog.title(name)}, pretrained") for name in tutor.backbones()},
    }


def answer(tutor: Tutor, number: int, frame: Images) -> Facts:
    """What the learners of a round, counted from 1, make of a frame. It is not stored."""
    picture, rounds = Image.fromarray(frame), tutor.record().rounds
    runs = rounds[number - 1].runs if 0 < number <= len(rounds) else []
    labellers = [_labeller(tutor, run) for run in runs]
    recipe = labellers[0].recipe if labellers else Recipe((IMAGE_SIZE, IMAGE_SIZE), 3)
    inputs = as_input(picture, recipe)[None]  # the learners share a backbone, and so a recipe
    return {
        "runs": runs,
        "probabilities": [one.probabilities(inputs)[0].astype(float).round(3).tolist() for one in labellers],
        "sobel": _source(sobel(inputs)[..., None]),
    }


def _learner(record: Record, name: str) -> Facts:
    method = METHODS.get(name) or stand_in(name, False)
    buffer_size = record.learners.buffer_size if method.buffer_use else 0
    return {"title": method.title, "summary": method.summary, "colour": method.colour, "buffer_size": buffer_size}


def _kept(labeller: Labeller) -> Facts | None:
    """Some pictures of the buffer, with the round that each came from."""
    if not labeller.method.buffer_use or not len(contents := labeller.method.buffer.contents):
        return None
    images, tasks, labels = (column.cpu().numpy() for column in (contents.images, contents.tasks, contents.labels))
    rows = np.lexsort((labels, tasks))[spread_rows(len(tasks), SHOWN_FROM_BUFFER)]
    return {"count": len(tasks), "strip": _source(images[rows]), "rounds": tasks[rows].tolist()}


def _progress(tutor: Tutor, runs: list[Run]) -> Facts:
    def done(run: Run) -> float:
        steps = run.manifest.task_steps[-1]
        return max(1 - (run.manifest.steps - run.history().step) / steps, 0)

    places = [job.place for run in runs if (job := tutor.user.status(run.id))]
    return {"done": fmean(map(done, runs)), "place": places[0] if places and all(places) else None}


def _source(frames: Images) -> str:
    return f"data:image/png;base64,{base64.b64encode(stored.as_strip(frames)).decode()}"

"""What only the weights can tell of CCL at one moment: its buffer, and what each network makes of one test image.

A recording has no weights, so it keeps these for every frame.
"""

import base64
import io
import zlib
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Literal

import torch
from PIL import Image
from pydantic import BaseModel

from ccl.data.dataset import Images
from ccl.errors import UserError
from ccl.inspection.snapshot import Snapshot
from ccl.randomness import stream
from ccl.store.manifest import Manifest
from ccl.store.restore import resumable
from ccl.store.run import Run
from ccl.training import devices
from ccl.training.loop import PROBE_IMAGES, Trainer
from ccl.vision.shape import shape_view

FILE = "insides.json"
FRAMES_PER_TASK = 10
STORED_SHOWN, IMAGES_PER_TASK, LARGEST_SIDE = 18, 3, 96


class Insides(BaseModel):
    step: int
    pictures: list[str]  # PNG files in base64: the test image, the shape learner's view of it, and some stored images
    truth: str
    answers: dict[str, str]  # by network
    accuracy: dict[str, float]  # by network, on a sample of the test images
    stored: int
    stored_tasks: list[int]  # of the stored images that are shown
    memory: int  # a checksum of the semantic memory's weights, which changes only when it is updated


class _Recorded(BaseModel):
    format: Literal[1] = 1
    pictures: list[str]  # each one once; a frame names its own by their places here
    frames: list[Insides]


@lru_cache(maxsize=16)
def of(learner: Snapshot) -> Insides:
    method, scenario, about = learner.method, learner.scenario, learner.run.manifest
    tests = learner.test_sets(PROBE_IMAGES)
    # The image changes a few times in a task, and is of any task so far.
    draw = stream(0, "shown", IMAGES_PER_TASK * len(about.tasks) * learner.step // max(about.steps, 1))
    task = int(draw.choice([task for task, test in enumerate(tests) if len(test)]))
    test = scenario.test_set(task, draw.integers(len(scenario.tasks[task].test_rows), size=1))
    view = method.second_view or "sobel"
    images, tasks = learner.stored()
    semantic = list(method.get_submodule("semantic").parameters()) if "semantic" in method.networks else []
    pictures = [test.images[0], test.images[0] if view == "rgb" else shape_view(test.images, view)[0]]
    return Insides(
        step=learner.step,
        pictures=[_png(image) for image in (*pictures, *images[:STORED_SHOWN])],  # a reservoir's order is random
        truth=scenario.outputs[test.labels[0]],
        answers={n: scenario.outputs[learner.probabilities(test.images, task, n).argmax()] for n in method.networks},
        accuracy={n: round(learner.accuracy(tests, n), 1) for n in method.networks if n != method.predictor},
        stored=len(images),
        stored_tasks=tasks[:STORED_SHOWN].tolist(),
        memory=zlib.crc32(b"".join(weight.detach().float().cpu().numpy().tobytes() for weight in semantic[-2:])),
    )


def _png(image: Images) -> str:
    picture, encoded = Image.fromarray(image[..., 0] if image.shape[2:] == (1,) else image), io.BytesIO()
    picture.thumbnail((LARGEST_SIDE, LARGEST_SIDE))
    picture.save(encoded, "png")
    return base64.b64encode(encoded.getvalue()).decode()


def position(about: Manifest, frame: int) -> tuple[int, int]:
    """The step and the task that a frame of a played run shows."""
    if None in about.task_ends:  # all tasks at once
        return about.steps * frame // (FRAMES_PER_TASK * len(about.tasks)), len(about.tasks) - 1
    task = max(frame - 1, 0) // FRAMES_PER_TASK
    start, end = list(pairwise([0, *filter(None, about.task_ends)]))[task]
    return start + (end - start) * (frame - task * FRAMES_PER_TASK) // FRAMES_PER_TASK, task


def save(run: Run, folder: Path) -> None:
    """A run keeps no weights from within its tasks, so it is trained once more. Here that repeats it exactly."""
    about, history, device = run.manifest, run.history(), torch.device("cpu")
    wanted = {position(about, frame)[0] for frame in range(FRAMES_PER_TASK * len(about.tasks) + 1)}
    frames: dict[int, Insides] = {}
    with devices.using(device, history.environment["threads"]):
        experiment = resumable(run)
        trainer = Trainer(experiment.method(device), experiment.scenario, watched=False)
        for event in trainer.run():
            if event and event["event"] == "task":
                again, first = event["networks"], history.results[event["task"]]["networks"]
                if any(again[network]["accuracy"] != first[network]["accuracy"] for network in first):
                    raise UserError(f"Run {run.id} was trained on another kind of processor, so it does not repeat.")
            step = trainer.clock.total_steps
            if step in wanted and step not in frames and (event is None or event["event"] == "task"):
                frames[step] = of(Snapshot(run, trainer.state_dict()))
    places: dict[str, str] = {}
    short = [
        frame.model_copy(update={"pictures": [places.setdefault(one, str(len(places))) for one in frame.pictures]})
        for frame in frames.values()
    ]
    (folder / FILE).write_text(_Recorded(pictures=list(places), frames=short).model_dump_json(), "utf-8")


def recorded(run: Run, step: int) -> Insides | None:
    """The last frame up to `step`, if the run is a recording that keeps them."""
    if not (run.path / FILE).exists():
        return None
    kept = _read(run)
    frame = [frame for frame in kept.frames if frame.step <= step][-1]
    return frame.model_copy(update={"pictures": [kept.pictures[int(place)] for place in frame.pictures]})


@lru_cache(maxsize=8)
def _read(run: Run) -> _Recorded:
    return _Recorded.model_validate_json((run.path / FILE).read_bytes())

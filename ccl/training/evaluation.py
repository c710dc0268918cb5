"""Scoring a method's networks on the test images of its tasks."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ccl.analysis.calibration import reliability
from ccl.data.dataset import Indices
from ccl.data.scenario import Scenario
from ccl.errors import Diverged
from ccl.events import Score
from ccl.methods import METHODS, global_generators
from ccl.methods.base import MASKED, Method
from ccl.methods.parts.batch import Batch, Examples
from ccl.methods.setup import Setup
from ccl.randomness import stream

CPU_CHUNK, GPU_CHUNK = 128, 1024  # a small chunk stays in the processor's cache
CHUNK_SIDE = 64  # of larger images, fewer go in a chunk


def seeded(method: Method, purpose: str) -> AbstractContextManager[None]:
    """Seeds the global generators for a user's method. A built-in one draws from `method.dice` alone."""
    if METHODS.is_built_in(type(method)):
        return nullcontext()
    rng = stream(method.setup.seed, f"global {purpose}", method.clock.task, method.clock.task_steps)
    return global_generators.seeded(rng, method.setup.device)


@contextmanager
def evaluating(method: Method) -> Iterator[None]:
    """Each module goes back to the mode that it had, since a teacher may be kept in evaluation mode."""
    modes = [(module, module.training) for module in method.modules()]
    method.eval()
    try:
        with torch.no_grad(), seeded(method, "scoring"):
            yield
    finally:
        for module, mode in modes:
            module.training = mode


def spread_rows(available: int, wanted: int) -> Indices:
    """Evenly spaced rows. Test sets are sorted by class, so these keep the classes' shares."""
    count = min(available, wanted)
    return (np.arange(count) * available + available // 2) // max(count, 1)


def evaluation_rows(scenario: Scenario, task: int) -> Indices:
    """The task's share of the images that the evaluations during training use, and at least one."""
    ends = np.cumsum([0, *(len(one.test_rows) for one in scenario.tasks)])
    wanted = np.diff(ends * scenario.eval_images // ends[-1])[task]
    return spread_rows(len(scenario.tasks[task].test_rows), max(int(wanted), 1))


def chunk_size(setup: Setup, from_pixels: bool) -> int:
    """How many images are scored at once."""
    side = setup.transfer.side if setup.transfer else max(setup.image_shape[:2])
    share = min(CHUNK_SIDE / side, 1) ** 2 if from_pixels else 1
    return round(share * (CPU_CHUNK if setup.device.type == "cpu" else GPU_CHUNK))


def logits_of(method: Method, network: str, examples: Examples, task: int) -> Tensor:
    """Call inside `evaluating`. Where the task is known, the other tasks' outputs are ruled out."""
    if not len(examples):
        return method.task_masks[:0]
    known = task if method.setup.scenario == "task" else None
    chunk = chunk_size(method.setup, examples.features is None)
    starts = range(0, len(examples), chunk)
    logits = torch.cat([method.predict(Batch(examples[row : row + chunk]), network, known) for row in starts])
    if not logits.amax(1).isfinite().all():
        raise Diverged(method.clock.task, method.clock.total_steps)
    if missing := method.setup.outputs - logits.shape[1]:  # a head that grows has no outputs for later classes
        logits = F.pad(logits, (0, missing), value=MASKED / 2)
    return logits if known is None else logits + method.task_masks[known]


def score(
    method: Method, network: str, scenario: Scenario, test_sets: Sequence[Examples], first: int = 0, final: bool = False
) -> Score:
    """Score `network` on the test sets of consecutive tasks, the first of which is task `first`."""
    tasks = range(first, first + len(test_sets))
    with evaluating(method):
        logits = [logits_of(method, network, data, task).cpu() for task, data in zip(tasks, test_sets, strict=True)]
    labels, masks = [data.labels.cpu() for data in test_sets], method.task_masks[first : tasks.stop].cpu()

    def hits(answers: Sequence[Tensor]) -> Indices:
        return np.array([int((z.argmax(1) == y).sum()) for z, y in zip(answers, labels, strict=True)])

    def percent(correct: Indices, sizes: Indices) -> list[float | None]:
        return [float(100 * right / size) if size else None for right, size in zip(correct, sizes, strict=True)]

    correct, sizes = hits(logits), np.array([len(data) for data in test_sets])
    accuracy = percent(correct.cumsum(), sizes.cumsum()) if scenario.nested_tests else percent(correct, sizes)
    # Without an old task's test images, a figure over all tasks would be that of the newest alone.
    is_whole = None not in accuracy
    task_il = probabilities = None
    if scenario.disjoint_outputs:
        task_il = percent(hits([z + mask for z, mask in zip(logits, masks, strict=True)]), sizes)
    if scenario.kind == "class" and is_whole:
        brings = (masks == 0) & ((masks == 0).cumsum(0) == 1)  # a class that comes again counts for its first task
        probabilities = (brings.double() @ torch.cat(logits).double().softmax(1).mean(0)).tolist()
    pooled = float(100 * correct.sum() / sizes.sum()) if is_whole else None
    found = Score(accuracy=accuracy, task_il=task_il, task_probabilities=probabilities, pooled_accuracy=pooled)
    if final and is_whole:
        answers = torch.cat(logits).double()
        found["reliability"] = reliability(answers.softmax(1).amax(1), answers.argmax(1) == torch.cat(labels))
    return found

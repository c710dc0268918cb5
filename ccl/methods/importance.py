"""How much a task's answers depend on each weight, measured on single images."""

from collections.abc import Iterator

import torch
from torch import Tensor

from ccl.methods.base import Learner
from ccl.methods.parts.batch import Batch, Examples
from ccl.methods.parts.optimisers import flat, trainable
from ccl.methods.setup import ExtraWork, Setup


def single_answers(method: Learner, data: Examples, count: int) -> Iterator[tuple[Tensor, int]]:
    """The working network's logits for each of `count` random images, and the image's label."""
    sample = data[method.dice.roll(lambda rng: rng.choice(len(data), min(count, len(data)), replace=False))]
    method.working.eval()  # single images would ruin the batch-norm statistics
    for row, label in enumerate(sample.labels.tolist()):
        yield method.working(Batch(sample[row : row + 1]).inputs)[0], label
    method.working.train()


def open_outputs(method: Learner) -> Tensor:
    """A mask that leaves the outputs which the task just learned is judged among."""
    task = method.clock.task
    return method.task_masks[task] if method.setup.scenario == "task" else method.seen_mask(task + 1)


def flat_gradient(value: Tensor, method: Learner) -> Tensor:
    return flat(torch.autograd.grad(value, trainable(method.working), retain_graph=True, materialize_grads=True))


def fisher(method: Learner, data: Examples, count: int, true_label: bool = False) -> Tensor:
    """The mean over images of Σ_y p(y|x) (∇ log p(y|x))², or of that sum's term for the true label."""
    mask = open_outputs(method)
    active = (mask == 0).nonzero()[:, 0].tolist()
    total = torch.zeros_like(flat(trainable(method.working)))
    for logits, label in single_answers(method, data, count):
        log_p = (logits + mask).log_softmax(0)
        for output in [label] if true_label else active:
            total += log_p[output].detach().exp() * flat_gradient(log_p[output], method).square()
    return total / min(count, len(data))


def fisher_work(task: int, count: int, setup: Setup) -> ExtraWork:
    """`fisher` takes a gradient for each image and each open output."""
    tasks = setup.task_outputs[task if setup.scenario == "task" else 0 : task + 1]
    return ExtraWork(gradients=min(count, setup.task_sizes[task]) * len(set().union(*tasks)))

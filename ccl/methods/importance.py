"""How much a task's answers depend on each weight, measured on single images."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from ccl.methods.base import Learner
from ccl.methods.parts.batch import Batch, Examples
from ccl.methods.parts.optimisers import flat, trainable
from ccl.methods.setup import ExtraWork, Setup
from ccl.networks.network import Network

CHUNK = 256  # images that pass through a dense network together

# From logits and labels to the values that are differentiated: a row for each image.
Values = Callable[[Tensor, Tensor], Tensor]


def is_dense(setup: Setup) -> bool:
    """Whether only linear layers learn."""
    return setup.backbone == "mlp" or setup.reads_features


def open_outputs(method: Learner) -> Tensor:
    """A mask that leaves the outputs which the task just learned is judged among."""
    task = method.clock.task
    return method.task_masks[task] if method.setup.scenario == "task" else method.seen_mask(task + 1)


def flat_gradient(value: Tensor, method: Learner) -> Tensor:
    return flat(torch.autograd.grad(value, trainable(method.working), retain_graph=True, materialize_grads=True))


def mean_gradient_size(method: Learner, data: Examples, count: int, values: Values, power: int) -> Tensor:
    """For each weight, the mean over `count` random images of |∇ value| ** power, summed over an image's values."""
    rows = method.dice.roll(lambda rng: rng.choice(len(data), min(count, len(data)), replace=False))
    # A plug-in may have brought a network of its own, or frozen some of ours.
    is_ours = type(method.working) is Network and all(weight.requires_grad for weight in method.working.parameters())
    add, chunk = (_add_dense_batch, CHUNK) if is_dense(method.setup) and is_ours else (_add_one_image, 1)
    total = torch.zeros_like(flat(trainable(method.working)))
    method.working.eval()  # single images would ruin the batch-norm statistics
    for some in rows.split(chunk):
        add(total, method, Batch(data[some]), values, power)
    method.working.train()
    return total / len(rows)


def _add_one_image(total: Tensor, method: Learner, batch: Batch, values: Values, power: int) -> None:
    for value in values(method.working(batch.inputs), batch.labels)[0]:
        total += flat_gradient(value, method).abs_().pow_(power)


def _add_dense_batch(total: Tensor, method: Learner, batch: Batch, values: Values, power: int) -> None:
    """An image's gradient in a linear layer is the outer product of its output's gradient and its input. So the sizes
    of a whole batch add up in one matrix product (Goodfellow, 2015), and no image needs a pass of its own.
    """
    inputs, outputs = list[Tensor](), list[Tensor]()

    def keep(layer: nn.Module, given: tuple[Tensor], output: Tensor) -> Tensor:
        inputs.append(given[0].detach().float().abs().pow_(power))
        outputs.append(output)
        return output.clone()  # the ReLU that follows works in place

    hooks = [layer.register_forward_hook(keep) for layer in method.working.modules() if isinstance(layer, nn.Linear)]
    try:
        columns = values(method.working(batch.inputs), batch.labels).sum(0)
    finally:
        for hook in hooks:
            hook.remove()
    by_value = [torch.autograd.grad(column, outputs, retain_graph=True) for column in columns]
    slopes = [torch.stack(layer).float().abs_().pow_(power).sum(0) for layer in zip(*by_value, strict=True)]
    total += flat(part for slope, given in zip(slopes, inputs, strict=True) for part in (slope.T @ given, slope.sum(0)))


def fisher(method: Learner, data: Examples, count: int, true_label: bool = False) -> Tensor:
    """The mean over images of Σ_y p(y|x) (∇ log p(y|x))², or of that sum's term for the true label."""
    mask = open_outputs(method)

    def weighted(logits: Tensor, labels: Tensor) -> Tensor:
        log_p = (logits + mask).log_softmax(1)
        log_p = log_p.gather(1, labels[:, None]) if true_label else log_p[:, mask == 0]
        return (log_p.detach() / 2).exp() * log_p  # √p, since the gradient is squared

    return mean_gradient_size(method, data, count, weighted, power=2)


def gradient_work(gradients: int, setup: Setup) -> ExtraWork:
    return ExtraWork(images=2 * gradients) if is_dense(setup) else ExtraWork(gradients=gradients)


def fisher_work(task: int, count: int, setup: Setup) -> ExtraWork:
    """`fisher` takes a gradient for each image and each open output."""
    tasks = setup.task_outputs[task if setup.scenario == "task" else 0 : task + 1]
    return gradient_work(min(count, setup.task_sizes[task]) * len(set().union(*tasks)), setup)

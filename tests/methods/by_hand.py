"""The plain PyTorch that a method's steps are compared with."""

import copy

import torch
from torch.testing import assert_close

from tests.methods.bench import advance, batch_of


def pixels(images):
    return images.permute(0, 3, 1, 2) / 255


def ce(logits, labels):
    return (logits.logsumexp(1) - logits[torch.arange(len(labels)), labels]).mean()


def mse(first, second):
    return (first - second).square().sum() / first.numel()


def vector(tensors):
    return torch.cat([tensor.detach().flatten() for tensor in tensors])


def gradient(loss, weights):
    weights = list(weights)
    return vector(torch.autograd.grad(loss, weights, retain_graph=True, materialize_grads=True))


def twin(method):
    """A copy of the method as it is before a step, for the reference computation."""
    return copy.deepcopy(method)


def assert_losses(reported, expected):
    assert_close(reported, {name: term.detach() for name, term in expected.items()}, rtol=1e-4, atol=1e-7)


def assert_moved(after, before, move):
    """The weights of `after` are those of `before` plus `move`, to a thousandth of its length."""
    actual = vector(after.parameters()) - vector(before.parameters())
    assert (actual - move).norm() < 1e-3 * move.norm()


def assert_step(method, before, reported, expected):
    """The method reported these terms, and its working network went one step down their sum."""
    assert_losses(reported, expected)
    down = -method.params.lr * gradient(sum(expected.values()), before.working.parameters())
    assert_moved(method.working, before.working, down)


def differences(first, second):
    """The names under which two states differ by so much as a bit."""
    assert first.keys() == second.keys()
    return [name for name in first if not torch.equal(torch.as_tensor(first[name]), torch.as_tensor(second[name]))]


def assert_penalised(trainer, task, penalty):
    """A step within `task` goes down the new images' loss plus `penalty(method, the weights' move in this task)`."""
    ended = vector(advance(trainer, task, steps=0).working.parameters())
    method = advance(trainer, task, steps=2)
    before, new = twin(method), batch_of(method, task)
    moved = torch.cat([weight.flatten() for weight in before.working.parameters()]) - ended
    loss = ce(before.working(pixels(new.examples.images)), new.labels)
    assert_step(method, before, method.observe(new), {"new images": loss, "penalty": penalty(before, moved)})

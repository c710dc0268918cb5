"""What learning costs, in arithmetic and in storage."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

from ccl.methods.base import Method


@dataclass
class Tally:
    flops: int = 0


@contextmanager
def counting_flops(module: nn.Module) -> Iterator[Tally]:
    """Count the operations of convolutions and linear layers. A backward pass counts as two forward ones."""
    tally, hooks = Tally(), list[RemovableHandle]()

    def count(layer: nn.Module, inputs: object, output: Tensor) -> None:
        if not hooks:  # a copy of the layer, made while counting, has kept this hook
            return
        assert isinstance(layer.weight, Tensor)
        flops = 2 * output.numel() * layer.weight[0].numel()
        tally.flops += flops

        def count_backward(gradient: Tensor) -> None:
            tally.flops += 2 * flops

        if output.requires_grad:
            output.register_hook(count_backward)

    layers = [layer for layer in module.modules() if isinstance(layer, nn.Conv2d | nn.Linear)]
    hooks += [layer.register_forward_hook(count) for layer in layers]
    try:
        yield tally
    finally:
        while hooks:
            hooks.pop().remove()


def stored_bytes(method: Method) -> int:
    """The size of the stored images and logits. Shape views can be recomputed, so they do not count."""
    if not method.buffer_use:
        return 0
    stored = method.buffer.contents
    return stored.images.nbytes + (0 if stored.logits is None else stored.logits.nbytes)

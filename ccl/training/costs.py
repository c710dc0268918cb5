"""What learning costs in arithmetic."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle


@dataclass
class FlopCount:
    flops: int = 0


@contextmanager
def counting_flops(module: nn.Module) -> Iterator[FlopCount]:
    """Count the operations of convolutions and linear layers. A backward pass counts as two forward ones."""
    counted, hooks = FlopCount(), list[RemovableHandle]()

    def count(layer: nn.Module, inputs: object, output: Tensor) -> None:
        if not hooks:  # a copy of the layer, made while counting, has kept this hook
            return
        assert isinstance(layer.weight, Tensor)
        flops = 2 * output.numel() * layer.weight[0].numel()
        counted.flops += flops

        def count_backward(gradient: Tensor) -> None:
            counted.flops += 2 * flops

        if output.requires_grad:
            output.register_hook(count_backward)

    layers = [layer for layer in module.modules() if isinstance(layer, nn.Conv2d | nn.Linear)]
    hooks += [layer.register_forward_hook(count) for layer in layers]
    try:
        yield counted
    finally:
        while hooks:
            hooks.pop().remove()

"""For the methods that share out a network: which weights join which units, and holding some weights still."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from ccl.networks import taps
from ccl.networks.backbones import ResidualBlock
from ccl.networks.network import Network

FREE = torch.iinfo(torch.int16).max  # the owner of a part that no task has: later than any task


@contextmanager
def masked_update(weights: Sequence[Tensor], shares: Sequence[Tensor]) -> Iterator[None]:
    """Each weight keeps its share, from 0 to 1, of the move that it makes within the block.

    Masking the gradient would not do: momentum and weight decay move a weight whose gradient is zero.
    """
    before = [weight.detach().clone() for weight in weights]
    yield
    with torch.no_grad():
        for weight, old, share in zip(weights, before, shares, strict=True):
            weight.copy_(old.lerp_(weight, share))


def between(network: Network, units: Sequence[Tensor], outputs: Tensor) -> list[Tensor]:
    """For each of the network's parameters, the smaller of the marks at its two ends.

    `units` marks each stage's units or channels, and `outputs` the outputs. The image counts as marked with 1.
    """
    marks = []
    for depth, stage in enumerate(network.stages):
        blocks = _blocks(stage)
        inner = {weight for part in (blocks[0].second, *blocks[1:]) for weight in part.parameters()} if blocks else ()
        for weight in stage.parameters():
            below = units[depth] if weight in inner else units[depth - 1] if depth else None
            marks.append(_joining(weight, units[depth], below))
    features = units[-1].repeat(network.head.in_features // len(units[-1]))  # a channel comes once for each position
    return marks + [_joining(weight, outputs, features) for weight in network.head.parameters()]


def _joining(weight: Tensor, above: Tensor, below: Tensor | None) -> Tensor:
    if weight.dim() == 1:
        return above
    mark = above[:, None] if below is None else torch.minimum(above[:, None], below)
    return mark[..., None, None] if weight.dim() == 4 else mark


def gated_logits(network: Network, inputs: Tensor, gates: Sequence[Tensor]) -> Tensor:
    """Every layer of a stage is gated, also those inside a residual block."""

    def gated(maps: Tensor, gate: Tensor) -> Tensor:
        return (maps.relu().movedim(1, -1) * gate).movedim(-1, 1)

    with network.precision(inputs):
        inputs = network.entry(inputs)
        for depth, (stage, gate) in enumerate(zip(network.stages, gates, strict=True), 1):
            blocks = _blocks(stage)
            for block in blocks:
                inputs = gated(block.second(gated(block.first(inputs), gate)) + block.shortcut(inputs), gate)
            if not blocks:
                inputs = gated(stage(inputs), gate)
            taps.note(f"stage {depth}", inputs)
    return network.head(taps.note(taps.FEATURES, network.pool(inputs).float()))


def _blocks(stage: nn.Module) -> list[ResidualBlock]:
    return [part for part in stage.children() if isinstance(part, ResidualBlock)]

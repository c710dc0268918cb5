"""One column of a progressive network: a backbone that also reads the columns before it."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ccl.networks import taps
from ccl.networks.network import Architecture, Network


class Adapter(nn.Module):
    """ReLU(V(a ⊙ old activations)): squeezes the earlier columns to the width of one."""

    def __init__(self, columns: int, width: int, convolutional: bool) -> None:
        super().__init__()
        inputs = columns * width
        self.gain = nn.Parameter(torch.empty((inputs, 1, 1) if convolutional else (inputs,)))
        self.squeeze = nn.Conv2d(inputs, width, 1) if convolutional else nn.Linear(inputs, width)

    def forward(self, activations: Sequence[Tensor]) -> Tensor:
        return self.squeeze(self.gain * torch.cat(list(activations), dim=1)).relu()


class Column(Network):
    def __init__(self, architecture: Architecture, outputs: int, bf16: bool, earlier: int) -> None:
        super().__init__(architecture, outputs, bf16)
        widths = architecture.widths if earlier else ()
        self.adapters = nn.ModuleList(Adapter(earlier, width, architecture.convolutional) for width in widths)
        self.laterals = nn.ModuleList(make() for make in architecture.stages[1:] if earlier)
        self.lateral_head = nn.Linear(architecture.features, outputs) if earlier else None

    def activations(self, inputs: Tensor, earlier: Sequence[list[Tensor]]) -> list[Tensor]:
        """This column's output at every stage, given those of the earlier columns."""
        outputs = []
        with self.precision(inputs):
            inputs = self.entry(inputs)
            for depth, stage in enumerate(self.stages):
                inputs = stage(inputs)
                if earlier and depth:
                    old = self.adapters[depth - 1]([column[depth - 1] for column in earlier])
                    inputs = inputs + self.laterals[depth - 1](old)
                inputs = taps.note(f"stage {depth + 1}", inputs.relu())
                outputs.append(inputs)
        return outputs

    def logits(self, own: list[Tensor], earlier: Sequence[list[Tensor]]) -> Tensor:
        logits = self.head(taps.note(taps.FEATURES, self.pool(own[-1]).float()))
        if self.lateral_head is None:
            return logits
        return logits + self.lateral_head(self.pool(self.adapters[-1]([column[-1] for column in earlier])))

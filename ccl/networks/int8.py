"""A frozen transformer's linear layers in 8-bit integers, which an x86 processor multiplies quicker than floats."""

import copy

import torch
from torch import Tensor, nn

from ccl.networks.network import AnyModule

INPUT_LEVELS = 255
WEIGHT_LEVELS = 63  # without VNNI, a processor adds two products in 16 bits, which larger weights would overflow
USUAL_TOKENS = 1024  # oneDNN lays the weights out for a size of batch, and otherwise does so again in every call
SMALLEST_STEP = 1e-12


def is_available(device: torch.device) -> bool:
    has_kernels = torch.backends.mkldnn.is_available() and torch.cpu.get_capabilities().get("avx2")
    return device.type == "cpu" and bool(has_kernels)


def quantized(model: AnyModule) -> AnyModule:
    """A copy for inference."""
    model = copy.deepcopy(model)
    for parent in list(model.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, nn.Linear):
                setattr(parent, name, Int8Linear(layer))
    return model


class Int8Linear(nn.Module):
    """Each token is rounded on a scale of its own. With one scale for the batch, an image would affect the others."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight = layer.weight.detach()  # some of timm's blocks read it
        self.bias = torch.zeros(layer.out_features) if layer.bias is None else layer.bias.detach()
        self.steps = self.weight.abs().amax(1).clamp_min(SMALLEST_STEP) / WEIGHT_LEVELS
        levels = (self.weight / self.steps[:, None]).round()
        self.packed = torch.ops.onednn.qlinear_prepack(levels.to(torch.int8), [USUAL_TOKENS, layer.in_features])
        self.sums, self.zeros = levels.sum(1) * self.steps, torch.zeros(layer.out_features, dtype=torch.int64)

    def forward(self, tokens: Tensor) -> Tensor:
        lowest = tokens.amin(-1, keepdim=True)
        step = (tokens.amax(-1, keepdim=True) - lowest).clamp_min(SMALLEST_STEP) / INPUT_LEVELS
        levels = (tokens - lowest).div_(step).round_().int().byte()  # from float to byte directly is slower
        products = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 0, self.packed, self.steps, self.zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return products.mul_(step).add_(self.bias).addcmul_(lowest, self.sums)

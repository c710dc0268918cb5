"""A timm model as a module from our inputs to features. Importing this imports timm, which takes seconds."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, Self

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ccl.errors import UserError
from ccl.networks import taps
from ccl.networks.catalog import Pretrained
from ccl.networks.network import KeepsWeights
from ccl.networks.weights import read_state


class Body(KeepsWeights):
    """Frozen weights become buffers that are not saved, so that no optimiser, penalty or checkpoint sees them."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, about: Pretrained, file: Path | None, side: int) -> None:
        super().__init__()
        self.model: Any = _create(about, file, side)
        self.side = side
        for name, key in (("mean", "mean"), ("deviation", "std")):
            self.register_buffer(name, torch.tensor(self.model.pretrained_cfg[key]).view(-1, 1, 1), persistent=False)
        channels_last = getattr(self.model, "output_fmt", None) == "NHWC"
        for number, stage in enumerate(getattr(self.model, "feature_info", ()), 1):
            arrange = partial(_as_maps, side // stage["reduction"], channels_last)
            self.model.get_submodule(stage["module"]).register_forward_hook(partial(_note, number, arrange))
        for layer in self.model.modules():
            if type(layer) is nn.Linear:
                layer.__class__ = TokenLinear
        self.eval()

    def prepared(self, inputs: Tensor) -> Tensor:
        """Our inputs at the size, in the colours and on the scale that the model was trained for."""
        if inputs.shape[2:] != (self.side, self.side):
            shrinks = max(inputs.shape[2:]) > self.side
            inputs = F.interpolate(inputs, (self.side, self.side), mode="bicubic", antialias=shrinks).clamp(0, 1)
        return ((inputs - self.mean) / self.deviation).contiguous(memory_format=torch.channels_last)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.model(self.prepared(inputs))

    def prompted(self, inputs: Tensor, prompts: Tensor) -> Tensor:
        """A vision transformer's outputs at `prompts`, which are put before the image's own tokens."""
        model = self.model
        tokens = torch.cat([prompts, model._pos_embed(model.patch_embed(self.prepared(inputs)))], dim=1)
        return model.norm(model.blocks(model.norm_pre(tokens)))[:, : prompts.shape[1]]

    def train(self, mode: bool = True) -> Self:
        """Only a batch norm that learns may gather statistics. Dropout stays off: its chances are not the run's."""
        super().train(False)
        for layer in self.modules():
            if isinstance(layer, nn.BatchNorm2d) and isinstance(layer.weight, nn.Parameter):
                layer.training = mode
        return self

    def tuned_from(self, stage: int | None) -> Self:
        """Freeze what comes before `stage`, counted from 1, or everything."""
        weights = list(self.parameters())
        if stage is None:
            return self._freeze(weights)
        with torch.enable_grad(), taps.tapped() as layers:
            features = self(torch.zeros(1, 3, self.side, self.side))
            learning = _reaching(features, weights)
            if stage > 1:
                learning -= _reaching(list(layers.values())[stage - 2].output, weights)
        return self._freeze(set(weights) - learning)

    def _freeze(self, weights: Iterable[nn.Parameter]) -> Self:
        frozen = set(weights)
        for layer in self.modules():
            own = {name: weight for name, weight in layer.named_parameters(recurse=False) if weight in frozen}
            for name in own:
                delattr(layer, name)
            fixed = {**own, **dict(layer.named_buffers(recurse=False))} if own else {}
            for name, tensor in fixed.items():
                layer.register_buffer(name, tensor.detach(), persistent=False)
        return self


class TokenLinear(nn.Linear):
    """In fp32 on a CPU, computed as a 1×1 convolution: oneDNN is a quarter faster than MKL on AMD's processors."""

    def forward(self, input: Tensor) -> Tensor:
        if torch.compiler.is_dynamo_compiling():  # the compiler picks its own kernels
            return super().forward(input)
        gains = input.is_cpu and torch.backends.mkldnn.is_available() and not torch.is_autocast_enabled("cpu")
        if input.ndim != 3 or not gains:
            return super().forward(input)
        maps = input[:, :, None].permute(0, 3, 1, 2)
        return F.conv2d(maps, self.weight[:, :, None, None], self.bias).permute(0, 2, 3, 1)[:, :, 0]


def _note(stage: int, arrange: Callable[[Tensor], Tensor], layer: nn.Module, inputs: object, output: Tensor) -> None:
    taps.note(f"backbone {stage}", output, arrange)


def _as_maps(rows: int, channels_last: bool, output: Tensor) -> Tensor:
    if output.ndim == 3:  # tokens, of which the last are the patches
        return output[:, -rows * rows :].unflatten(1, (rows, rows)).movedim(3, 1)
    return output.movedim(3, 1) if channels_last else output


def _reaching(output: Tensor, weights: list[nn.Parameter]) -> set[nn.Parameter]:
    """The weights that `output` depends on."""
    slopes = torch.autograd.grad(output.sum(), weights, allow_unused=True, retain_graph=True)
    return {weight for weight, slope in zip(weights, slopes, strict=True) if slope is not None}


def _create(about: Pretrained, file: Path | None, side: int) -> Any:
    usual = timm.models.get_pretrained_cfg(about.model)
    assert usual is not None
    options: dict[str, Any] = {"num_classes": 0, "img_size": side if usual.fixed_input_size or about.patch else None}
    if file is None:
        return timm.create_model(about.model, **options)
    state = read_state(file)
    # Told that there is no classifier, timm insists on every other weight. Otherwise it passes over missing ones.
    classifiers = [usual.classifier] if isinstance(usual.classifier, str) else usual.classifier or ()
    state = {name: tensor for name, tensor in state.items() if name.rpartition(".")[0] not in classifiers}
    overlay = {"state_dict": state, "num_classes": 0, "label_offset": 0, "custom_load": False}
    try:
        model: Any = timm.create_model(about.model, pretrained=True, pretrained_cfg_overlay=overlay, **options)
    except (RuntimeError, KeyError, ValueError, AssertionError) as error:
        raise UserError(
            f"The weights in {file.name} do not fit {about.model}: {str(error).splitlines()[-1].strip()[:160]} "
            "Name the architecture that they were saved from, as in --backbone timm:resnet34."
        ) from error
    del model.pretrained_cfg["state_dict"]
    return model

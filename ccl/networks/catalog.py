"""Every backbone by name, with what it declares: its size, its input and its cost."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from ccl.errors import UserError, unknown

Head = Literal["linear", "mlp"]

FROM_SCRATCH = ("mlp", "cnn", "cnn-wide", "resnet18", "resnet18-narrow")  # backbones.py builds them
TIMM = "timm:"
LARGEST_SIDE = 224


@dataclass(frozen=True)
class Pretrained:
    """What is known of a timm model without loading it."""

    title: str
    model: str  # timm's name, with the tag of its weights
    repository: str | None  # on the Hugging Face hub
    pretrained_on: str
    parameters: int
    features: int
    stages: int
    side: int  # of its input, unless the run says otherwise
    flops: float  # for one image of that side
    patch: int | None = None  # a vision transformer's, which divides its input's side
    int8: bool = False  # whether its frozen features were measured to be as good in int8, which is then the default

    def fitted_side(self, side: int) -> int:
        """The nearest side that the model can take whole."""
        patch = self.patch or 1
        return min(max(round(side / patch), 1), LARGEST_SIDE // patch) * patch


PRETRAINED = {
    "resnet18-imagenet": Pretrained(
        title="ResNet-18",
        model="resnet18.a1_in1k",
        repository="timm/resnet18.a1_in1k",
        pretrained_on="ImageNet-1k, with labels",
        parameters=11_176_512,
        features=512,
        stages=5,
        side=160,
        flops=1.85e9,
    ),
    "resnet50-imagenet": Pretrained(
        title="ResNet-50",
        model="resnet50.a1_in1k",
        repository="timm/resnet50.a1_in1k",
        pretrained_on="ImageNet-1k, with labels",
        parameters=23_508_032,
        features=2048,
        stages=5,
        side=160,
        flops=4.17e9,
    ),
    "dinov2-small": Pretrained(
        title="DINOv2-S",
        model="vit_small_patch14_dinov2.lvd142m",
        repository="timm/vit_small_patch14_dinov2.lvd142m",
        pretrained_on="LVD-142M, without labels",
        parameters=22_056_192,
        features=384,
        stages=12,
        side=140,
        flops=4.52e9,
        patch=14,
        int8=True,
    ),
}
NAMES = (*FROM_SCRATCH, *PRETRAINED)
NAME_PATTERN = f"^({'|'.join(NAMES)}|{TIMM}[A-Za-z0-9_.-]{{1,100}})$"
SMALL = ("mlp", "cnn")


def is_pretrained(name: str) -> bool:
    return name not in FROM_SCRATCH


def title(name: str) -> str:
    return PRETRAINED[name].title if name in PRETRAINED else name.removeprefix(TIMM)


def is_large(name: str) -> bool:
    """Whether it gains from more threads, from bf16 and from a GPU."""
    return name not in SMALL


def pretrained(name: str) -> Pretrained:
    if name in PRETRAINED:
        return PRETRAINED[name]
    if not name.startswith(TIMM):
        raise UserError(
            f"{unknown('backbone', name, NAMES)} Or name a timm model, as in timm:convnext_tiny. "
            "A file of weights goes with its architecture: --backbone timm:resnet34 --set weights=FILE."
        )
    return describe_timm(name.removeprefix(TIMM))


@lru_cache(maxsize=16)
def describe_timm(name: str) -> Pretrained:
    import timm
    import torch
    from timm.models import VisionTransformer
    from torch.utils.flop_counter import FlopCounterMode

    architecture = name.partition(".")[0]
    if not re.fullmatch(r"[\w.-]+", name) or not timm.is_model(architecture):  # no hub address, and no path
        raise UserError(f"timm has no model '{name}'. timm.list_models(pretrained=True) lists them.")
    try:
        about = timm.models.get_pretrained_cfg(name)
    except RuntimeError:
        tags = ", ".join(timm.list_pretrained(f"{architecture}.*"))
        raise UserError(f"timm has no weights '{name}'. For {architecture} it has: {tags or 'none'}.") from None
    about = about or timm.models.PretrainedCfg()
    with torch.device("meta"):
        # The counter fails on a view of a weight that wants a gradient and, under `no_grad`, has no graph.
        model = timm.create_model(name, num_classes=0).eval().requires_grad_(False)
        with FlopCounterMode(display=False) as counter:
            output = model(torch.empty(1, *about.input_size))
    if output.ndim != 2:
        raise UserError(f"timm's {name} gives no single feature vector for an image. Choose another model.")
    patch = model.patch_embed.patch_size[0] if isinstance(model, VisionTransformer) else None
    native = about.input_size[-1]
    side = min(native, LARGEST_SIDE) // (patch or 1) * (patch or 1)
    return Pretrained(
        title=name,
        model=f"{architecture}.{about.tag}" if about.tag else architecture,
        repository=about.hf_hub_id or None,
        pretrained_on="the data that its page on the hub names",
        parameters=sum(weight.numel() for weight in model.parameters()),
        features=output.shape[1],
        stages=len(getattr(model, "feature_info", ())),
        side=side,
        flops=counter.get_total_flops() * (side / native) ** 2,
        patch=patch,
    )

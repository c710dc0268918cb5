"""How a run uses a pretrained backbone: frozen under a head that learns, or fine-tuned."""

import copy
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from ccl.errors import UserError
from ccl.networks import catalog, int8
from ccl.networks.backbones import mlp
from ccl.networks.catalog import Head, Pretrained
from ccl.networks.network import Architecture
from ccl.networks.weights import RANDOM, Weights

if TYPE_CHECKING:
    from ccl.networks.body import Body

Use = Literal[Head, "prompted", "tuned"]

USES: dict[Use, str] = {
    "linear": "frozen",
    "mlp": "frozen, under an MLP",
    "prompted": "frozen, with prompts",
    "tuned": "fine-tuned",
}
HIDDEN_UNITS = 256
FEATURE_LENGTH = 10.0  # every backbone's features are scaled to this, so that one learning rate suits them all


@dataclass(frozen=True)
class Transfer:
    weights: Weights
    side: int  # of the images that the backbone is fed
    use: Use = "linear"
    tune_from: int | None = None  # where it is tuned, the first stage that learns, from 1
    owner: str | None = None  # of the images, if they are an upload

    @property
    def about(self) -> Pretrained:
        return catalog.pretrained(self.weights.backbone)

    @property
    def gives_features(self) -> bool:
        """Whether the backbone's output never changes, so that it is computed once and kept."""
        return self.use in ("linear", "mlp")

    @property
    def words(self) -> str:
        stage = f" from stage {self.tune_from}" if (self.tune_from or 1) > 1 else ""
        origin = "random weights" if self.weights.given == RANDOM else "pretrained"
        return f"{catalog.title(self.weights.backbone)}, {origin}, {USES[self.use]}{stage}"

    @property
    def note(self) -> str:
        """What a reader must know beside a result."""
        once = " Its features are computed once, so there is no augmentation." if self.gives_features else ""
        return f"{self.words}, at {self.side} pixels.{once}"

    @property
    def flops(self) -> float:
        """Of one image's pass through the backbone."""
        return self.about.flops * (self.side / self.about.side) ** 2

    def architecture(self, width: int = HIDDEN_UNITS) -> Architecture:
        """`width` is that of the hidden layers, if the head has any."""
        features = self.about.features
        if not self.gives_features:
            return Architecture((self.own_body,), (features,), scaled, features, convolutional=False, rectified=False)
        head = mlp((features,), width) if self.use == "mlp" else Architecture((), (), lambda units: units, features)
        return replace(head, entry=self.features, convolutional=False)

    def features(self, inputs: Tensor) -> Tensor:
        """The frozen backbone's features of images. Features that were computed before are only scaled."""
        return scaled(inputs if inputs.ndim == 2 else self.body(inputs.device)(inputs))

    def body(self, device: torch.device) -> "Body":
        """The backbone with its first weights. It is shared, so it must not be changed."""
        return _load(replace(self, use="linear", owner=None), self.weights.checksum(), device)

    def int8_body(self) -> "Body":
        return _quantized(self.body(torch.device("cpu")))

    def own_body(self) -> "Body":
        return copy.deepcopy(self.body(torch.device("cpu"))).train()


def scaled(features: Tensor) -> Tensor:
    return FEATURE_LENGTH * F.normalize(features.float())


_quantized = lru_cache(maxsize=1)(int8.quantized)


@lru_cache(maxsize=3)
def _load(transfer: Transfer, checksum: str, device: torch.device) -> "Body":
    from ccl.networks.body import Body

    make = partial(Body, transfer.about, transfer.weights.file(), transfer.side)
    with torch.random.fork_rng(devices=[]), torch.inference_mode(False):
        torch.manual_seed(0)
        body = make()
        try:
            with torch.no_grad():
                body(torch.zeros(1, 3, transfer.side, transfer.side))
        except (RuntimeError, AssertionError) as error:
            usual = transfer.about.side
            raise UserError(
                f"{transfer.about.title} cannot take {transfer.side} pixels. Its own are {usual}."
            ) from error
        return body.tuned_from(transfer.tune_from).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

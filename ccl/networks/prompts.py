"""A frozen vision transformer that is steered by learned tokens."""

from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ccl.networks import taps
from ccl.networks.transfer import Transfer

FIRST_SCALE = 0.01  # prompts and keys start uniform between 0 and this


class Prompted(nn.Module):
    def __init__(
        self, transfer: Transfer, outputs: int, pool: tuple[int, int], chosen: int, bf16: bool, rng: np.random.Generator
    ) -> None:
        """`pool` is the number of prompts, and of the tokens in each."""
        super().__init__()
        width = transfer.about.features
        self.body, self.chosen, self.bf16 = transfer.own_body(), chosen, bf16
        self.prompts = nn.Parameter(torch.from_numpy(FIRST_SCALE * rng.random((*pool, width), np.float32)))
        self.keys = nn.Parameter(torch.from_numpy(FIRST_SCALE * rng.random((pool[0], width), np.float32)))
        self.head = nn.Linear(width, outputs)

    def features_and_matches(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The mean output of each image's prompts, and the cosine between its query and each of their keys."""
        with torch.autocast(inputs.device.type, torch.bfloat16, cache_enabled=False) if self.bf16 else nullcontext():
            with torch.no_grad():
                query = self.body(inputs).float()
            matches, picked = (F.normalize(query) @ F.normalize(self.keys).T).topk(self.chosen)
            # As a product, since the gradient of an index is summed in no fixed order on a GPU.
            choice = (picked[..., None] == torch.arange(len(self.keys), device=picked.device)).float()
            prompts = (choice @ self.prompts.flatten(1)).view(inputs.shape[0], -1, self.prompts.shape[2])
            features = self.body.prompted(inputs, prompts).mean(1)
        return taps.note(taps.FEATURES, features.float()), matches.float()

    def forward(self, inputs: Tensor) -> Tensor:
        return self.head(self.features_and_matches(inputs)[0])

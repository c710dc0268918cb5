"""The generative half of brain-inspired replay: a latent layer with one mode for each class, and a gated decoder."""

import torch
from torch import Tensor, nn


class ConditionalDecoder(nn.Module):
    """The prior is a learned Gaussian for each mode. Each mode also switches off its own fixed set of hidden units."""

    gates: Tensor

    def __init__(self, features: int, means: Tensor, gates: Tensor, outputs: int) -> None:
        """`means` is (modes, latents) and `gates` (modes, layers, hidden units)."""
        super().__init__()
        latents, hidden = means.shape[1], gates.shape[2]
        self.to_latent = nn.Linear(features, 2 * latents)
        self.means, self.log_variances = nn.Parameter(means), nn.Parameter(torch.zeros_like(means))
        self.layers = nn.ModuleList([nn.Linear(latents, hidden), nn.Linear(hidden, hidden)])
        self.output = nn.Linear(hidden, outputs)
        self.register_buffer("gates", gates)

    def decode(self, latents: Tensor, modes: Tensor) -> Tensor:
        for layer, gate in zip(self.layers, self.gates[modes].unbind(1), strict=True):
            latents = layer(latents).relu() * gate
        return self.output(latents)

    def sample(self, modes: Tensor, noise: Tensor) -> Tensor:
        return self.decode(self.means[modes] + noise * (self.log_variances[modes] / 2).exp(), modes)

    def forward(self, features: Tensor, modes: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's reconstruction, and the KL divergence of its latents from its mode."""
        mean, log_variance = self.to_latent(features).chunk(2, dim=1)
        prior_mean, prior_log_variance = self.means.index_select(0, modes), self.log_variances.index_select(0, modes)
        ratio = log_variance - prior_log_variance
        divergence = ((mean - prior_mean).square() / prior_log_variance.exp() + ratio.exp() - ratio - 1).sum(1) / 2
        return self.decode(mean + noise * (log_variance / 2).exp(), modes), divergence

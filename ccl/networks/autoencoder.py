"""A variational autoencoder (Kingma and Welling, 2014) with two dense layers each way."""

import math

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from ccl.networks.backbones import ImageShape


def _dense(inputs: int, hidden: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, outputs)
    )


def _pixels(inputs: Tensor) -> Tensor:
    return inputs.movedim(1, -1).flatten(1)


class VAE(nn.Module):
    """Its latents are normal and its pixels Bernoulli. The caller brings the standard normal `noise`.

    With a `shape` of one number it models features, which are normal with unit variance.
    """

    def __init__(self, shape: ImageShape, hidden: int, latents: int) -> None:
        super().__init__()
        self.shape, self.latents, self.of_features = shape, latents, len(shape) == 1
        self.encoder = _dense(math.prod(shape), hidden, 2 * latents)
        self.decoder = _dense(latents, hidden, math.prod(shape))

    def loss(self, inputs: Tensor, noise: Tensor) -> Tensor:
        """Each image's negative evidence bound, per pixel."""
        pixels = _pixels(inputs)
        mean, log_variance = self.encoder(pixels).chunk(2, dim=1)
        logits = self.decoder(mean + noise * (log_variance / 2).exp())
        if self.of_features:
            reconstruction = (logits - pixels).square().sum(1) / 2
        else:
            reconstruction = F.binary_cross_entropy_with_logits(logits, pixels, reduction="none").sum(1)
        divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum(1) / 2
        return (reconstruction + divergence) / pixels.shape[1]

    def log_likelihood(self, inputs: Tensor, noise: Tensor) -> Tensor:
        """Each image's log p(x), up to a constant, by importance sampling with one latent for each row of `noise`.

        As in van de Ven et al. (2021), p(x|z) is here a Gaussian of unit variance around the decoded image.
        """
        pixels, noise = _pixels(inputs), noise[:, None]
        mean, log_variance = self.encoder(pixels).chunk(2, dim=1)
        latents = mean + noise * (log_variance / 2).exp()
        error = (self.decoded(latents) - pixels).square().sum(2)
        prior_over_posterior = (noise.square() + log_variance - latents.square()).sum(2)
        return ((prior_over_posterior - error) / 2).logsumexp(0) - math.log(len(noise))

    def decoded(self, latents: Tensor) -> Tensor:
        return self.decoder(latents) if self.of_features else self.decoder(latents).sigmoid()

    def generate(self, noise: Tensor) -> Tensor:
        """Images, or features, as a network takes them."""
        return self.decoded(noise).unflatten(1, self.shape).movedim(-1, 1)

    def draw_noise(self, rng: np.random.Generator, count: int) -> NDArray[np.float32]:
        return rng.standard_normal((count, self.latents), np.float32)

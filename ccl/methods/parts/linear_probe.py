"""Working with a frozen encoder: reading its features, and fitting a linear layer on them."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ccl.methods.parts.batch import Batch, Examples
from ccl.methods.parts.optimisers import Optimizer
from ccl.networks.network import KeepsWeights, Network

CHUNK, PRETRAINED_CHUNK = 256, 32


@torch.no_grad()
def features_of(network: Network, examples: Examples) -> Tensor:
    """Features of the unaugmented images, with batch-norm statistics left alone."""
    was_training = network.training
    network.eval()
    size = PRETRAINED_CHUNK if any(isinstance(stage, KeepsWeights) for stage in network.stages) else CHUNK
    chunks = [network.features(Batch(examples[row : row + size]).inputs) for row in range(0, len(examples), size)]
    network.train(was_training)
    return torch.cat(chunks)


def fit_head(
    head: nn.Linear,
    features: Tensor,
    labels: Tensor,
    mask: Tensor,
    steps: Iterable[tuple[Tensor, float]],
    momentum: float = 0,
) -> None:
    """Train the outputs that `mask` leaves open. Each step gives its rows and its learning rate."""
    optimiser = Optimizer(head.parameters(), lr=0, momentum=momentum)
    for rows, optimiser.lr in steps:
        optimiser.minimise(F.cross_entropy(head(features[rows]) + mask, labels[rows]))

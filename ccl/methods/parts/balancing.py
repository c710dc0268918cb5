"""Logit adjustment (Menon et al., 2021): the loss accounts for the classes' shares, so the network need not."""

import torch
from torch import Tensor

from ccl.methods.parts.batch import Batch

ABSENT_SHARE = 1e-3  # above zero, so that classes which are not in a batch are still pushed down a little


def log_shares(outputs: int, *weighted: tuple[float, Batch | None]) -> Tensor:
    """The log of each class's share in a loss that sums these batches' mean cross-entropies, with these weights.

    Add it to the logits in training, and leave it out at prediction.
    """
    parts = [(weight, batch.labels) for weight, batch in weighted if batch]
    classes, total = torch.arange(outputs, device=parts[0][1].device), sum(weight for weight, _ in parts)
    shares = [weight / total * (labels[:, None] == classes).float().mean(0) for weight, labels in parts]
    return torch.stack(shares).sum(0).clamp_min(ABSENT_SHARE).log()

"""Test images' features on one plane, whose axes hold for every task of a run."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from ccl.data.dataset import Indices
from ccl.inspection.layers import activations
from ccl.inspection.snapshot import Snapshot
from ccl.networks.taps import FEATURES

IMAGES = 600
COMPONENTS = 24  # of each state's features; the rest are too weak to show


@dataclass(frozen=True)
class FeatureMap:
    labels: Indices
    tasks: Indices
    places: dict[int, NDArray[np.float64]]  # (N, 2), after each task


def feature_map(final: Snapshot, states: Iterable[Snapshot], network: str, images: int = IMAGES) -> FeatureMap | None:
    """None if the network shows no features."""
    sets = {task: split for task, split in enumerate(final.test_sets(images)) if len(split)}
    clouds = {}
    for state in states:
        # Where the task is told, a network may have nothing yet to answer a later one with.
        asked = [{min(task, state.task): split} for task, split in sets.items()]
        found = [activations(state, one, network).get(FEATURES) for one in asked]
        if len({None if part is None else part.shape[1] for part in found}) > 1 or found[0] is None:
            return None
        clouds[state.task] = torch.cat([part for part in found if part is not None])
    labels = np.concatenate([split.labels for split in sets.values()])
    tasks = np.concatenate([np.full(len(split), task) for task, split in sets.items()])
    return FeatureMap(labels, tasks, dict(zip(clouds, on_one_plane(list(clouds.values())), strict=True)))


def on_one_plane(clouds: list[Tensor]) -> list[NDArray[np.float64]]:
    """The same images at several times, on the two main axes of all times together.

    Each cloud is first turned to fit the one before it. A rotation of the features loses nothing, and would
    otherwise look like a collapse.
    """
    aligned: list[Tensor] = []
    for cloud in map(_main_components, clouds):
        if aligned:
            left, _, right = torch.linalg.svd(cloud.T @ aligned[-1])
            cloud = cloud @ left @ right
        aligned.append(cloud)
    axes = torch.linalg.svd(torch.cat(aligned), full_matrices=False).Vh[:2].T
    return [(cloud @ axes).numpy() for cloud in aligned]


def _main_components(cloud: Tensor) -> Tensor:
    """Centred, and scaled to a mean squared length of 1."""
    cloud = cloud.double() - cloud.double().mean(0)
    strengths, directions = torch.linalg.eigh(cloud @ cloud.T)
    scores = (directions * strengths.clamp_min(0).sqrt())[:, -COMPONENTS:]
    return F.pad(scores, (0, COMPONENTS - scores.shape[1])) * len(cloud) ** 0.5 / cloud.norm().clamp_min(1e-12)

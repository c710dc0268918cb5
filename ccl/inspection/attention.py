"""Where in one image a network finds its answer."""

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ccl.data.dataset import Images, Split
from ccl.inspection.snapshot import Snapshot
from ccl.methods.parts.batch import Batch
from ccl.networks import taps

Heat = NDArray[np.float32]  # (H, W), from 0 to 1
Share = tuple[Tensor, Tensor, dict[str, taps.Tap]]


def regions(state: Snapshot, image: Images, task: int, network: str) -> Heat | None:
    """Activation times gradient, summed over the channels of the last layer that has places. None without one.

    This is HiResCAM (Draelos and Carin, 2020). Under average pooling, as in a ResNet, it equals Grad-CAM. It also
    holds for a head that reads each place apart, and for a transformer's tokens.
    """
    maps = []
    for logit, _, layers in _shares(state, image, task, network):
        if (evidence := _evidence(logit, layers)) is None:
            return None
        maps.append(evidence)
    return _scaled(cv2.resize(torch.stack(maps).sum(0).relu().cpu().numpy(), image.shape[1::-1]))


def _evidence(logit: Tensor, layers: dict[str, taps.Tap]) -> Tensor | None:
    for tap in reversed(layers.values()):
        if tap.output.ndim < 3 or not tap.output.requires_grad:
            continue
        (slope,) = torch.autograd.grad(logit, tap.output, retain_graph=True, materialize_grads=True)
        evidence = tap.arrange(slope * tap.output)[0].sum(0).detach().float()
        if evidence.any():  # a transformer's head reads none of the last block's patches
            return evidence
    return None


def pixels(state: Snapshot, image: Images, task: int, network: str) -> Heat:
    """How much each pixel of the network's own view, or of a vote's views together, moves its answer's logit."""
    strength = np.zeros(image.shape[:2], np.float32)
    for logit, view, _ in _shares(state, image, task, network):
        if logit.requires_grad:
            (slope,) = torch.autograd.grad(logit, view, materialize_grads=True)
            strength += slope[0].abs().sum(0).cpu().numpy()
    return _scaled(strength)


def _shares(state: Snapshot, image: Images, task: int, network: str) -> list[Share]:
    """For each voter: its logit for the common answer, the input that this can be differentiated by, and its layers."""
    method, known = state.method, task if state.method.setup.scenario == "task" else None
    batch = Batch(state.examples(Split(image[None], np.zeros(1, np.int64)), task, network, from_pixels=True))
    passes = []
    for voter in method.voters(network):
        view = (batch.shapes if voter in method.second_view_networks else batch.inputs).requires_grad_()
        with taps.tapped() as layers:
            passes.append((method.predict(batch, voter, known)[0], view, layers))
    summed = torch.stack([logits for logits, _, _ in passes]).sum(0)
    answer = (summed if known is None else summed + method.task_masks[known]).argmax()
    return [(logits[answer], view, layers) for logits, view, layers in passes]


def _scaled(strength: NDArray[np.generic]) -> Heat:
    heat = strength.astype(np.float32)
    return heat / max(heat.max(), 1e-12)

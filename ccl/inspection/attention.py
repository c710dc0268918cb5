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


def regions(state: Snapshot, image: Images, task: int, network: str) -> Heat | None:
    """Activation times gradient, summed over the channels of the last layer that has places. None without one.

    This is HiResCAM (Draelos and Carin, 2020). Under average pooling, as in a ResNet, it equals Grad-CAM. It also
    holds for a head that reads each place apart, and for a transformer's tokens.
    """
    with taps.tapped() as layers:
        answer, _ = _answer(state, image, task, network)
    for tap in reversed(layers.values()):
        if tap.output.ndim < 3 or not tap.output.requires_grad:
            continue
        (slope,) = torch.autograd.grad(answer, tap.output, retain_graph=True, materialize_grads=True)
        evidence = tap.arrange(slope * tap.output)[0].sum(0).detach().float()
        if evidence.any():  # a transformer's head reads none of the last block's patches
            return _scaled(cv2.resize(evidence.relu().cpu().numpy(), image.shape[1::-1]))
    return None


def pixels(state: Snapshot, image: Images, task: int, network: str) -> Heat:
    """How much each pixel of the network's own view moves its answer's logit."""
    answer, view = _answer(state, image, task, network)
    if not answer.requires_grad:
        return np.zeros(image.shape[:2], np.float32)
    (slope,) = torch.autograd.grad(answer, view, materialize_grads=True)
    return _scaled(slope[0].abs().sum(0).cpu().numpy())


def _answer(state: Snapshot, image: Images, task: int, network: str) -> tuple[Tensor, Tensor]:
    """The highest logit, and the input that it can be differentiated by."""
    batch = Batch(state.examples(Split(image[None], np.zeros(1, np.int64)), task, network, from_pixels=True))
    view = (batch.shapes if network in state.method.second_view_networks else batch.inputs).requires_grad_()
    known = task if state.scenario.task_known else None
    logits = state.method.predict(batch, network, known)[0]
    return (logits if known is None else logits + state.method.task_masks[known]).max(), view


def _scaled(strength: NDArray[np.generic]) -> Heat:
    heat = strength.astype(np.float32)
    return heat / max(heat.max(), 1e-12)

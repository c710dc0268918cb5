"""Boiling a method's tensors down to a report that is small enough for the event file."""

import base64
import io
from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from ccl.mechanisms import MAX_CLASSES, MAX_LAYERS, MAX_POINTS, Angles, Dream, Dreams, Importance, Ownership
from ccl.methods.parts.rng import Rng
from ccl.methods.setup import Clock
from ccl.randomness import stream

SAMPLED = 5000  # of a large layer or network, before they are sorted
KEPT_IN_PLACE = 20  # so few parts can be told apart, and are not sorted
DREAM_SIDE = 32


def _spread(count: int, most: int) -> list[int]:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()


def _sample(count: int) -> Tensor:
    """Always the same rows. Evenly spaced ones could all fall on one pixel's weights."""
    return torch.from_numpy(np.sort(stream(0, "reported").choice(count, min(count, SAMPLED), replace=False)))


def ownership(of: Literal["units", "weights", "modules"], uses: Sequence[Tensor]) -> Ownership:
    """`uses` has a boolean tensor for each layer, with a row for each task so far and a column for each part."""
    layers = []
    for depth in _spread(len(uses), MAX_LAYERS):
        used = uses[depth].cpu()[:, _sample(uses[depth].shape[1])].numpy()
        if used.shape[1] > KEPT_IN_PLACE:
            used = used[:, np.lexsort(~used[::-1])][:, _spread(used.shape[1], MAX_POINTS)]
        layers.append(["".join(map(str, row)) for row in used.astype(int).tolist()])
    taken = torch.cat(list(uses), 1).cummax(0).values.sum(1).cpu().numpy() / sum(layer.shape[1] for layer in uses)
    return {"kind": "ownership", "of": of, "layers": layers, "owned": np.diff(taken, prepend=0).round(4).tolist()}


def importance(importances: Tensor, moves: Tensor) -> Importance:
    """Weights of no importance at all, such as those of a dead unit, are left out."""
    rows = _sample(len(importances))
    held, moved = importances.cpu()[rows], moves.detach().cpu()[rows].abs()
    order = held.argsort(stable=True)[int((held <= 0).sum()) :]
    shown = order[_spread(len(order), MAX_POINTS)]
    sizes, distances = ([float(f"{value:.2g}") for value in values[shown].tolist()] for values in (held, moved))
    return {"kind": "importance", "importance": sizes, "distance": distances}


def dreams(inputs: Tensor, labels: Tensor, outputs: Sequence[int]) -> Dreams:
    """`inputs` are generated images as a network takes them, and `labels` the outputs that they stand for."""
    images = (255 * inputs.clamp(0, 1)).round().byte().permute(0, 2, 3, 1).cpu().numpy()
    classes: list[Dream] = []
    for output in outputs[:MAX_CLASSES]:
        own = images[labels.cpu().numpy() == output]
        picture = _png(own[0]) if len(own) else ""
        classes.append({"output": output, "share": round(len(own) / len(images), 3), "picture": picture})
    return {"kind": "dreams", "classes": classes}


def _png(image: np.typing.NDArray[np.uint8]) -> str:
    picture, encoded = Image.fromarray(image[..., 0] if image.shape[2] == 1 else image), io.BytesIO()
    picture.thumbnail((DREAM_SIDE, DREAM_SIDE))
    picture.save(encoded, "png")
    return base64.b64encode(encoded.getvalue()).decode()


class AngleLog(nn.Module):
    """Keeps the cosines of evenly spaced steps on the device, so that a step need not wait to report one."""

    cosines: Tensor

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self.register_buffer("cosines", torch.full((MAX_POINTS,), torch.nan, device=device), persistent=False)

    def clear(self) -> None:
        self.cosines.fill_(torch.nan)

    def note(self, cosine: Tensor, clock: Clock, dice: Rng) -> None:
        slot = dice.roll(lambda rng: np.array([min(clock.task_steps // _stride(clock), MAX_POINTS - 1)]))
        self.cosines.index_copy_(0, slot, cosine.detach().reshape(1))

    def report(self, clock: Clock) -> Angles | None:
        """A slot holds the last step that fell into it. Only the slots that are complete are reported."""
        stride, start = _stride(clock), clock.total_steps - clock.task_steps
        degrees = self.cosines[: clock.task_steps // stride].clamp(-1, 1).acos().rad2deg().ceil().tolist()
        known = {start + (slot + 1) * stride: int(angle) for slot, angle in enumerate(degrees) if not np.isnan(angle)}
        return {"kind": "angles", "steps": list(known), "degrees": list(known.values())} if known else None


def _stride(clock: Clock) -> int:
    return clock.task_length // MAX_POINTS + 1

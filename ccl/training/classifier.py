"""One of a method's networks, as a module that takes images."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from ccl.data.dataset import Images
from ccl.errors import UserError
from ccl.methods.base import Method
from ccl.methods.parts.batch import Batch, Examples
from ccl.vision.shape import shape_view

Edges = Callable[[Tensor, str], Tensor]


def _opencv_edges(images: Tensor, edges: str) -> Tensor:
    return torch.as_tensor(shape_view(images.cpu().numpy(), edges)[..., None], device=images.device)


class Classifier(nn.Module):
    """From uint8 (N, H, W, C) images to logits. In Task-IL it also takes each image's task, counted from 0."""

    def __init__(self, method: Method, network: str, outputs: tuple[str, ...]) -> None:
        super().__init__()
        self.outputs, self.name = outputs, network
        voters = [method.get_submodule(voter) for voter in method.voters(network)]
        self.network = nn.ModuleList(voters) if network in method.votes else voters[0]
        # Not a submodule, so that neither the other networks nor the buffer with the user's images are part of it.
        self.method = (method,)

    def forward(self, images: Tensor | Images, tasks: Tensor | int | None = None) -> Tensor:
        (method,) = self.method
        images = torch.as_tensor(images)
        images = images[..., None] if images.ndim == 3 and method.setup.image_shape[2] == 1 else images
        if images.dtype != torch.uint8 or images.shape[1:] != method.setup.image_shape:
            raise UserError(
                f"The network takes uint8 images of shape {('N', *method.setup.image_shape)}, "
                f"but got {images.dtype} of shape {tuple(images.shape)}."
            )
        if method.setup.scenario != "task":
            return self.logits(images, None)
        if tasks is None:
            raise UserError("In Task-IL the network must be told each image's task: network(images, tasks), from 0.")
        tasks = torch.as_tensor(tasks, device=images.device).expand(len(images))
        logits = method.task_masks.to(images.device)[tasks]
        for task in tasks.unique().tolist():
            logits[tasks == task] += self.logits(images[tasks == task], task)
        return logits

    def logits(self, images: Tensor, task: int | None, edges: Edges = _opencv_edges) -> Tensor:
        (method,) = self.method
        blank, view = images.new_zeros(images.shape[0], dtype=torch.int64), method.view_for(self.name)
        shapes = None if view is None else images if view == "rgb" else edges(images, view)
        return method.predict(Batch(Examples(images, blank, blank, shapes)), self.name, task)

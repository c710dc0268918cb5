"""A run's predicting network as a program that plain PyTorch can load."""

import io
import json
import threading

import torch
from torch import Tensor, nn

from ccl.errors import UserError
from ccl.inspection.restore import scenario_again
from ccl.methods.base import Method
from ccl.methods.parts.batch import Batch, Examples
from ccl.settings import assembly
from ccl.store import checkpoints
from ccl.store.run import Run

SUFFIX = ".pt2"
EXAMPLE = '''\
"""Load an exported network. It needs PyTorch alone: python load_network.py FILE.pt2"""

import json
import sys

import torch

extra = {"about.json": ""}
network = torch.export.load(sys.argv[1], extra_files=extra).module()
about = json.loads(extra["about.json"])

images = torch.zeros(2, *about["image_shape"], dtype=torch.uint8)  # yours: (N, height, width, channels), 0 to 255
tasks = torch.zeros(len(images), dtype=torch.int64)  # in Task-IL, each image's task, from 0
logits = network(images, tasks) if about["needs_tasks"] else network(images)
print([about["outputs"][best] for best in logits.argmax(1)])
'''
_tracing = threading.Lock()  # the exporter has global state


class _Predictor(nn.Module):
    def __init__(self, method: Method, example: Tensor) -> None:
        super().__init__()
        # Not a submodule, so that only what it reads is exported, and not the buffer with the user's images.
        self.method = (method,)
        tasks = range(len(method.task_masks)) if method.setup.scenario == "task" else ()
        self.one_pass = all(torch.equal(self.logits(example, task), self.logits(example, 0)) for task in tasks)

    def logits(self, images: Tensor, task: int | None) -> Tensor:
        (method,) = self.method
        blank = images.new_zeros(images.shape[0], dtype=torch.int64)
        return method.predict(Batch(Examples(images, blank, blank)), method.predictor, task)

    def forward(self, images: Tensor, tasks: Tensor | None = None) -> Tensor:
        if tasks is None:
            return self.logits(images, None)
        masks = self.method[0].task_masks
        logits = self.logits(images, 0)
        for task in () if self.one_pass else range(1, len(masks)):
            logits = torch.where(tasks[:, None] == task, self.logits(images, task), logits)
        return logits + masks.index_select(0, tasks)


def export_network(run: Run) -> bytes:
    """A torch.export program from uint8 (N, H, W, C) images to logits. EXAMPLE loads it."""
    final = run.checkpoints.after(len(run.manifest.tasks) - 1)
    if not final.exists():
        raise UserError(f"Run {run.id} has no final weights: it is {run.status}.")
    scenario, state = scenario_again(run), checkpoints.load(final)
    method = assembly.method_of(run.config.model_copy(update={"precision": "fp32"}), scenario, torch.device("cpu"))
    method.eval().requires_grad_(False).load_state_dict(state["method"])
    vars(method.clock).update(state["clock"])

    shape = method.setup.image_shape
    images = torch.randint(256, (3, *shape), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    inputs = (images, torch.zeros(3, dtype=torch.int64)) if scenario.task_known else (images,)
    about = {"run": run.id, "image_shape": shape, "outputs": scenario.outputs, "needs_tasks": scenario.task_known}
    out = io.BytesIO()
    with _tracing, torch.no_grad():
        any_count = [{0: torch.export.Dim.DYNAMIC}] * len(inputs)
        program = torch.export.export(_Predictor(method, images), inputs, dynamic_shapes=tuple(any_count))
        torch.export.save(program, out, extra_files={"about.json": json.dumps(about)})
    return out.getvalue()

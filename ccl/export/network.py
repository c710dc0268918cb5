"""A run's networks for use elsewhere: the predicting one as a program, and all of them as weights."""

import io
import json
import threading
from collections.abc import Mapping
from functools import partial

import torch
from safetensors.torch import save
from torch import Tensor, nn

from ccl.errors import UserError
from ccl.store.restore import final_state, restore_classifier
from ccl.store.run import Run
from ccl.training.classifier import Classifier
from ccl.vision.shape_program import traceable_shape_view

SUFFIX, WEIGHTS_SUFFIX = ".pt2", ".safetensors"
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


class _Traceable(nn.Module):
    """Answers for every task and then picks, since a traced program cannot branch on the tasks that it is given."""

    def __init__(self, classifier: Classifier, example: Tensor) -> None:
        super().__init__()
        (method,) = classifier.method
        self.logits, self.masks = partial(classifier.logits, edges=traceable_shape_view), method.task_masks
        tasks = range(len(self.masks)) if method.setup.scenario == "task" else ()
        self.one_pass = all(torch.equal(self.logits(example, task), self.logits(example, 0)) for task in tasks)

    def forward(self, images: Tensor, tasks: Tensor | None = None) -> Tensor:
        if tasks is None:
            return self.logits(images, None)
        logits = self.logits(images, 0)
        for task in () if self.one_pass else range(1, len(self.masks)):
            logits = torch.where(tasks[:, None] == task, self.logits(images, task), logits)
        return logits + self.masks.index_select(0, tasks)


def export_network(run: Run) -> bytes:
    """A torch.export program from uint8 (N, H, W, C) images to logits. EXAMPLE loads it."""
    classifier = restore_classifier(run)
    shape, needs_tasks = classifier.method[0].setup.image_shape, run.config.scenario == "task"
    images = torch.randint(256, (3, *shape), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    inputs = (images, torch.zeros(3, dtype=torch.int64)) if needs_tasks else (images,)
    about = {"run": run.id, "image_shape": shape, "outputs": classifier.outputs, "needs_tasks": needs_tasks}
    out = io.BytesIO()
    with _tracing, torch.no_grad():
        classifier(*inputs)  # a frozen backbone loads at its first use, which must not be traced
        any_count = [{0: torch.export.Dim.DYNAMIC}] * len(inputs)
        try:
            program = torch.export.export(_Traceable(classifier, images), inputs, dynamic_shapes=tuple(any_count))
        except RuntimeError as error:
            raise UserError("PyTorch cannot trace how this method predicts. Export its weights instead.") from error
        graphs = (part.graph for part in program.graph_module.modules() if isinstance(part, torch.fx.GraphModule))
        for node in (node for graph in graphs for node in graph.nodes):
            node.meta.pop("stack_trace", None)  # it names this machine's files
        torch.export.save(program, out, extra_files={"about.json": json.dumps(about)})
    return out.getvalue()


def export_weights(run: Run) -> bytes:
    """The final weights of all the run's networks as safetensors, without its buffer. This needs no code or data."""
    prefixes = tuple(f"{network}." for network in run.manifest.networks)
    weights = {name: value for name, value in final_state(run)["method"].items() if name.startswith(prefixes)}
    return as_safetensors(weights, {"run": run.id, "predictor": run.manifest.predictor})


def as_safetensors(state: Mapping[str, object], about: dict[str, str] | None = None) -> bytes:
    """The format takes neither channels-last memory nor two names for one tensor, so each is copied."""
    tensors = {name: value for name, value in state.items() if isinstance(value, Tensor)}
    return save({name: value.clone(memory_format=torch.contiguous_format) for name, value in tensors.items()}, about)

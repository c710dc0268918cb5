"""A run's networks for use elsewhere: the predicting one as a program or in ONNX, and all of them as weights."""

import io
import json
import logging
import threading
import warnings
from collections.abc import Mapping
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save
from torch import Tensor, nn

from ccl.data.dataset import Recipe
from ccl.errors import UserError
from ccl.export.fitting import fitted
from ccl.store.restore import data_summary, final_state, restore_classifier
from ccl.store.run import Run
from ccl.training.classifier import Classifier
from ccl.version import __version__
from ccl.vision.shape_program import traceable_shape_view

SUFFIX, WEIGHTS_SUFFIX, ONNX_SUFFIX = ".pt2", ".safetensors", ".onnx"
PRODUCER = "CCL Lab"
OTHER_WAY = "Export its weights instead."
EXAMPLE = '''\
"""Label photos with an exported network. It needs only PyTorch and Pillow.

python load_network.py FILE.pt2 PHOTO... [--task N]
"""

import argparse
import io
import json

import torch
from PIL import Image, ImageCms, ImageOps

parser = argparse.ArgumentParser()
parser.add_argument("file")
parser.add_argument("photos", nargs="*")
parser.add_argument("--task", type=int, help="in Task-IL, the photos' task, from 1")
given = parser.parse_args()

extra = {"about.json": ""}
network = torch.export.load(given.file, extra_files=extra).module()
about = json.loads(extra["about.json"])
if not given.photos:
    print("Name some photos. Each gets one of", about["outputs"])
elif about["needs_tasks"] and not given.task:
    parser.error("this network must be told the task, as --task N")

channels = about["image_shape"][2]
for path in given.photos:
    photo = ImageOps.exif_transpose(Image.open(path))
    if photo.mode == "RGB" and (profile := photo.info.get("icc_profile")):  # a phone's colours are often not sRGB
        photo = ImageCms.profileToProfile(photo, io.BytesIO(profile), ImageCms.createProfile("sRGB"))
    photo = photo.convert("RGB" if channels == 3 else "L")
    # uint8 (N, height, width, channels). Do not resize: the network does that as its training did.
    images = torch.frombuffer(bytearray(photo.tobytes()), dtype=torch.uint8).view(1, photo.height, photo.width, -1)
    logits = network(images, torch.tensor([given.task - 1])) if about["needs_tasks"] else network(images)
    probability, best = logits[0].softmax(0).max(0)
    print(f"{path}: {about['outputs'][best]} ({probability:.0%})")
'''
_tracing = threading.Lock()  # the exporter has global state


class _Traceable(nn.Module):
    """Answers for every task and then picks, since a traced program cannot branch on the tasks that it is given."""

    def __init__(self, classifier: Classifier, recipe: Recipe, example: Tensor) -> None:
        super().__init__()
        (method,) = classifier.method
        self.logits, self.masks = partial(classifier.logits, edges=traceable_shape_view), method.task_masks
        self.recipe, example = recipe, fitted(example, recipe)
        self.logits(example, 0 if method.setup.scenario == "task" else None)  # a frozen backbone loads at first use
        tasks = range(len(self.masks)) if method.setup.scenario == "task" else ()
        self.one_pass = all(torch.equal(self.logits(example, task), self.logits(example, 0)) for task in tasks)

    def forward(self, images: Tensor, tasks: Tensor | None = None) -> Tensor:
        images = fitted(images, self.recipe)
        if tasks is None:
            return self.logits(images, None)
        logits = self.logits(images, 0)
        for task in () if self.one_pass else range(1, len(self.masks)):
            logits = torch.where(tasks[:, None] == task, self.logits(images, task), logits)
        return logits + self.masks.index_select(0, tasks)


def export_network(run: Run) -> bytes:
    """A torch.export program from uint8 (N, H, W, C) images of any size to logits. EXAMPLE loads it."""
    out = io.BytesIO()
    with _tracing, torch.no_grad():
        program, about = _traced(run)
        torch.export.save(program, out, extra_files={"about.json": json.dumps(about)})
    return out.getvalue()


def export_onnx(run: Run) -> bytes:
    """An ONNX model from uint8 (N, H, W, 3) photos of any size to logits, with their names under "classes"."""
    if not has_onnx():
        raise UserError('Writing ONNX needs onnxscript. Install it with: pip install ".[onnx]"')
    import onnx

    for name in ("torch.onnx", "onnxscript"):  # their warnings are about their own insides
        logging.getLogger(name).setLevel(logging.ERROR)
    with _tracing, torch.no_grad(), warnings.catch_warnings(action="ignore"):
        program, about = _traced(run, channels=3)
        names = ["images", "tasks"][: 1 + about["needs_tasks"]]
        try:
            converted = torch.onnx.export(program, input_names=names, output_names=["logits"], verbose=False)
        except torch.onnx.OnnxExporterError as error:
            raise UserError(f"ONNX cannot express how this method predicts. {OTHER_WAY}") from error
    assert converted is not None
    converted.rename_axes(dict(zip(converted.model.graph.inputs[0].shape or (), "NHW", strict=False)))  # type: ignore[arg-type]
    model = converted.model_proto
    for part in (model.graph, *model.graph.node, *model.graph.input, *model.graph.output, *model.graph.value_info):
        del part.metadata_props[:]  # the exporter's notes on where each part came from
    model.producer_name, model.producer_version = PRODUCER, __version__
    tasks = {"tasks": json.dumps(run.manifest.task_names)} if about["needs_tasks"] else {}
    onnx.helper.set_model_props(model, {"classes": json.dumps(about["outputs"]), "run": run.id} | tasks)
    return model.SerializeToString()


def has_onnx() -> bool:
    return find_spec("onnxscript") is not None


def is_onnx_file(path: Path) -> bool:
    """Whether `export_onnx` wrote it. A model's first fields name its producer."""
    with path.open("rb") as file:
        return PRODUCER.encode() in file.read(16)


def _traced(run: Run, channels: int | None = None) -> tuple[torch.export.ExportedProgram, dict[str, Any]]:
    """The program, for images with the network's own channels unless others are given, and what its user must know."""
    classifier, recipe = restore_classifier(run), data_summary(run, final_state(run)).recipe
    shape, needs_tasks = classifier.method[0].setup.image_shape, run.config.scenario == "task"
    about = {"run": run.id, "image_shape": shape, "outputs": classifier.outputs, "needs_tasks": needs_tasks}
    seeded, free = torch.Generator().manual_seed(0), torch.export.Dim.DYNAMIC
    images = torch.randint(256, (5, 23, 37, channels or shape[2]), dtype=torch.uint8, generator=seeded)
    inputs = (images, torch.zeros(len(images), dtype=torch.int64))[: 1 + needs_tasks]
    axes = ({0: free, 1: free, 2: free}, {0: free})[: len(inputs)]
    try:
        program = torch.export.export(_Traceable(classifier, recipe, images).eval(), inputs, dynamic_shapes=axes)
    except RuntimeError as error:
        raise UserError(f"PyTorch cannot trace how this method predicts. {OTHER_WAY}") from error
    graphs = (part.graph for part in program.graph_module.modules() if isinstance(part, torch.fx.GraphModule))
    for node in (node for graph in graphs for node in graph.nodes):
        node.meta.pop("stack_trace", None)  # it names this machine's files
    return program, about


def export_weights(run: Run) -> bytes:
    """The final weights of all the run's networks as safetensors, without its buffer. This needs no code or data."""
    prefixes = tuple(f"{network}." for network in run.manifest.networks)
    weights = {name: value for name, value in final_state(run)["method"].items() if name.startswith(prefixes)}
    return as_safetensors(weights, {"run": run.id, "predictor": run.manifest.predictor})


def as_safetensors(state: Mapping[str, object], about: dict[str, str] | None = None) -> bytes:
    """The format takes neither channels-last memory nor two names for one tensor, so each is copied."""
    tensors = {name: value for name, value in state.items() if isinstance(value, Tensor)}
    return save({name: value.clone(memory_format=torch.contiguous_format) for name, value in tensors.items()}, about)

"""Bringing what earlier releases stored up to today's formats. No other module knows that they existed.

Stored files stay as they are, and are migrated each time that they are read.
"""

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ccl.errors import UserError

Document = dict[str, Any]
Shape = tuple[int, ...]

RUN_FORMAT, ROOM_FORMAT = 3, 2
RETIRED = 0  # the revision of a run that was trained under a rule that is gone. No method has it
_SAFETENSORS_DTYPES = {
    **{"torch.float32": "F32", "torch.float64": "F64", "torch.bfloat16": "BF16", "torch.bool": "BOOL"},
    **{"torch.int64": "I64", "torch.int32": "I32", "torch.uint8": "U8"},
}
_SQUARES = [(side, side, channels) for side in range(8, 225) for channels in (1, 3)]
_FIRST_LAYER = re.compile(r"^working\.(\d+\.)?(stages\.|encoder\.)?0\.(\d+\.)*weight")
_NAMED_SHAPES: dict[str, Shape] = {
    **dict.fromkeys(["fashion", "fashion-full", "fashion-permuted", "fashion-rotated"], (28, 28, 1)),
    **dict.fromkeys(["mnist", "mnist-permuted", "mnist-rotated"], (28, 28, 1)),
    **dict.fromkeys(["fashion-colour", "fashion-domains"], (28, 28, 3)),
    **dict.fromkeys(["cifar10", "cifar100"], (32, 32, 3)),
    "dn4il": (64, 64, 3),
}


def manifest(stored: Document, subject: str = "It") -> Document:
    """A run.json of any format, in today's."""
    if stored["format"] > RUN_FORMAT:
        raise UserError(f"{subject} was made by a newer CCL Lab. Upgrade to open it.")
    for version, step in enumerate((_run_from_1, _run_from_2), 1):
        if stored["format"] == version:
            stored = step(stored) | {"format": version + 1}
    return stored


def run_file(stored: Document) -> Document:
    """The document in a .cclrun file of any version. Before version 3, it was of a finished run's last state."""
    if stored["version"] > RUN_FORMAT:
        raise UserError("It was made by a newer CCL Lab. Upgrade to open it.")
    if stored["version"] == RUN_FORMAT:
        return stored
    ends = stored["manifest"]["task_ends"]
    clock = {"task": len(ends) - 1, "task_steps": 0, "task_length": 1, "total_steps": ends[-1], "epoch_length": 1}
    progress = {"finished_stages": sum(map(bool, ends)), "stage_flops": 0, "seconds": stored["events"][-1]["seconds"]}
    last = stored | {"after_task": len(ends) - 1, "progress": progress | {"clock": clock | {"phase": "train"}}}
    return {"reference": None, "robustness": [], "status": {"status": "finished"}, **stored, "states": [last]}


def final_state(entry: Document, read: Callable[[str], bytes], load: Callable[[bytes], Document]) -> Document:
    """That last state. `read` gives a member of the zip, and `load` the tensors in safetensors."""
    if entry["version"] == 1:  # each tensor's plain bytes
        tensors: Document = {}
        for place, (name, dtype, shape) in enumerate(entry["tensors"]):
            raw = read(f"tensors/{place}")
            about = {"dtype": _SAFETENSORS_DTYPES[dtype], "shape": shape, "data_offsets": [0, len(raw)]}
            header = json.dumps({name: about}).encode()
            tensors |= load(len(header).to_bytes(8, "little") + header + raw)
    else:
        tensors = load(read("weights.safetensors"))
    found = dict(entry["progress"])
    if entry.get("objects"):
        found |= {"objects": str(entry["objects"]), "loose": {key: tensors.pop(key) for key in entry["loose"]}}
    return found | {"method": dict(entry["counters"]) | tensors}


def settings(stored: Document) -> Document:
    """Settings that were stored before format 3, with the defaults that they had."""
    kept = {key: value for key, value in stored.items() if key != "reader"}
    if kept["dataset"] in _NAMED_SHAPES:
        return kept
    first_reader = {"fourth_band": "opacity"} if stored.get("reader", 1) == 1 else {}
    return kept | {"fit": "stretch", "group": "none"} | first_reader


def tuning(stored: Document) -> Document:
    """A file of tuned values, in today's format."""
    return stored | {"format": 2, "settings": settings(stored["settings"])} if stored["format"] == 1 else stored


def room(stored: Document) -> Document:
    """A room's file, in today's format. In format 1 a question had one `answer`, or none yet."""
    if stored["format"] != 1:
        return stored
    questions = {
        name: question | {"right": [question["answer"]] if question["answer"] else []}
        for name, question in stored["questions"].items()
    }
    return stored | {"format": 2, "questions": questions}


def _run_from_1(run: Document) -> Document:
    """Format 1 dropped the short last batch of an epoch. CLS-ER's revision 1 differed from 2 in Task-IL alone."""
    config, revision = run["config"], run["revision"]
    if config["method"] == "cls-er" and config["scenario"] != "task":
        revision = 2
    shapes = [_NAMED_SHAPES[config["dataset"]]] if config["dataset"] in _NAMED_SHAPES else _SQUARES
    has_whole_batches = any(_images_in_batches(run) * math.prod(shape) == run["stream_bytes"] for shape in shapes)
    return run | {"revision": revision if has_whole_batches else RETIRED}


def _run_from_2(run: Document) -> Document:
    return {key: value for key, value in run.items() if key not in ("key", "protocol")} | {
        "config": settings(run["config"])
    }


def unsettled_references(runs: Path) -> Iterator[Path]:
    """The JOINT runs of format 1, which did not tell other runs to measure their Ω scores against them."""
    for path in runs.glob("joint-*"):
        with suppress(OSError, ValueError, KeyError, TypeError):
            if not (path / "reference.json").exists() and json.loads((path / "run.json").read_bytes())["format"] == 1:
                yield path


def data_summary(run: Document, state: Mapping[str, Any], from_images: Callable[[], Document]) -> Document:
    """What a run before format 3 did not keep of its data. Without its images, the tasks are taken as equally large."""
    config, classes, tasks = run["config"], run["classes"], run["tasks"]
    if not (shape := _NAMED_SHAPES.get(config["dataset"])):
        try:
            return from_images()
        except UserError:
            if not (shape := _image_shape(run, state["method"])):
                raise
    each, rest = divmod(run["stream_bytes"] // math.prod(shape), len(tasks))
    if config["scenario"] == "domain" and any(task != list(range(len(classes))) for task in tasks):
        classes = [f"Class {place + 1} of its task" for place in range(max(map(len, tasks)))]
        tasks = [range(len(task)) for task in tasks]
    fit = "crop" if config["dataset"] in _NAMED_SHAPES else config["fit"]
    recipe = {"size": shape[1::-1], "channels": shape[2], "fit": fit, "fourth_band": config.get("fourth_band")}
    with suppress(AttributeError, ValueError):
        black, white = map(float, config.get("pixel_range").split(","))
        recipe["pixel_range"] = black, white
    sizes = [each + (task < rest) for task in range(len(tasks))]
    return {"recipe": recipe, "outputs": classes, "task_outputs": tasks, "task_sizes": sizes}


def _image_shape(run: Document, tensors: Mapping[str, Any]) -> Shape | None:
    """That of the buffer's images or, without any, the square that fits the first weights and the steps."""
    stored = tuple(tensors["buffer.images"].shape[1:]) if "buffer.images" in tensors else ()
    if stored and not run["config"].get("head"):  # beside features, a buffer holds thumbnails
        return stored
    layers = {name: tuple(tensor.shape) for name, tensor in tensors.items() if getattr(tensor, "ndim", 0) > 1}
    first = next((layers[name] for name in layers if _FIRST_LAYER.search(name)), next(iter(layers.values()), (0, 0)))
    inputs = (stored or (3,))[-1] if run["weights"] else first[1]
    fitting = [s for s in _SQUARES if run["stream_bytes"] % math.prod(s) == 0 and inputs in (s[2], math.prod(s))]
    if run["config"]["backbone"] == "cnn" and len(first) == 4:  # its head reads each patch of 8×8 pixels
        widths = {layer[1] for layer in layers.values() if len(layer) == 2}
        channels = 4 * first[0]
        fitting = [s for s in fitting if not widths or channels * math.ceil(s[0] / 8) ** 2 in widths]
    image_bytes = run["stream_bytes"] / _images_in_batches(run)
    return min(fitting, key=lambda shape: abs(math.log(math.prod(shape) / image_bytes)), default=None)


def _images_in_batches(run: Document) -> float:
    """The training images, if every batch was full."""
    return run["task_ends"][-1] * run["config"]["batch_size"] / run["config"]["epochs"]


# What the built-in methods of format 2 kept in a description of their attributes, and now keep in their state_dict.
_EXTRA_STATE = {
    "ccl.methods.gem.GEM": (),
    "ccl.methods.gdumb.GDumb": (),
    "ccl.methods.pathnet.PathNet": ("paths", "population", "rivals", "totals"),
    "ccl.methods.ncm.NCM": ("counts", "sums", "is_solved"),
    "ccl.methods.slda.SLDA": ("counts", "sums", "is_solved", "products"),
    "ccl.methods.ranpac.RanPAC": ("counts", "sums", "is_solved", "ridge"),
}


def state(stored: Document) -> Document:
    """A saved state of any format, in today's."""
    if "objects" not in stored:
        return stored
    described: dict[int | None, Document] = {}
    method = json.loads(
        stored["objects"], object_hook=lambda node: described.setdefault(node.get("number"), node) and node
    )
    if method["class"] not in _EXTRA_STATE:
        return stored | {"objects": stored["objects"].replace('optimisers.Descent"', 'optimisers.Optimizer"')}

    def value(node: Any) -> Any:
        node = described[node["as"]] if isinstance(node, dict) and node["kind"] == "same" else node
        if not isinstance(node, dict):
            return node
        return stored["loose"][node["key"]] if node["kind"] == "tensor" else list(map(value, node["items"]))

    extra = {name: value(node) for name, node in method["items"] if name in _EXTRA_STATE[method["class"]]}
    kept = {key: item for key, item in stored.items() if key not in ("objects", "loose")}
    return kept | {"method": stored["method"] | extra}

"""Whatever can be shown a stimulus: one of a run's networks, a timm classifier, or a user's checkpoint."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ccl.data.dataset import Images, Recipe
from ccl.errors import UserError
from ccl.inspection.snapshot import Snapshot, network_name
from ccl.networks.catalog import TIMM, pretrained
from ccl.networks.weights import Weights, read_state
from ccl.training import devices
from ccl.vision.augment import as_inputs

LARGEST_LIST = 2**24  # bytes of class names
AT_ONCE = 8  # of large images, few at a time stay in the processor's cache


@dataclass(frozen=True)
class Observer:
    name: str
    classes: Sequence[str]  # of its outputs
    choices: Sequence[Sequence[int]]  # the outputs that it has learned. In Task-IL, those of each task apart
    recipe: Recipe
    logits: Callable[[Images, int], Tensor]  # of images, given a place in `choices`
    device: torch.device
    run: str | None = None
    network: str | None = None


def of_run(learner: Snapshot) -> list[Observer]:
    """One for each network."""
    run, setup = learner.run, learner.method.setup
    learned: Sequence[Sequence[int]] = setup.task_outputs[: learner.task + 1]
    choices = learned if setup.scenario == "task" else [sorted({output for task in learned for output in task})]
    return [
        Observer(
            network_name(run, network),
            learner.outputs,
            choices,
            learner.labeller.recipe,
            partial(learner.logits, network=network),
            learner.device,
            run.id,
            network,
        )
        for network in learner.method.networks
    ]


def of_timm(name: str, weights: Path | None = None, classes: Path | None = None, side: int | None = None) -> Observer:
    """`name` is timm:NAME. Without `weights`, the hub's must be on this machine."""
    import timm

    architecture, file = pretrained(name).model, Weights(name, str(weights) if weights else None).file()
    usual = timm.models.get_pretrained_cfg(architecture)
    assert usual and file
    state = _without_prefix(read_state(file))
    heads = [usual.classifier] if isinstance(usual.classifier, str) else usual.classifier or ()
    outputs = next((len(state[key]) for head in heads if (key := f"{head}.weight") in state), usual.num_classes)
    if not outputs:
        raise UserError(
            f"{name} has no classifier. Give it one, and score that run: ccl train --backbone {name} --method slda"
        )
    size = (side, side) if side else usual.input_size[1:]
    overlay = {"state_dict": state, "num_classes": outputs, "label_offset": 0, "custom_load": False}
    try:
        model: Any = timm.create_model(
            architecture,
            pretrained=True,
            pretrained_cfg_overlay=overlay,
            img_size=side if usual.fixed_input_size else None,
        )
    except (RuntimeError, KeyError, ValueError, AssertionError) as error:
        raise UserError(
            f"The weights in {file.name} do not fit {architecture}: {str(error).splitlines()[-1].strip()[:160]} "
            "Name the architecture that they were saved from, as in timm:resnet34."
        ) from error
    names = read_classes(classes) if classes else _usual_classes(usual, outputs, is_own=weights is not None)
    if len(names) != outputs:
        raise UserError(
            f"{weights.name if weights else name} has {outputs:,} outputs, but {len(names):,} classes are named. "
            "Give a file of classes (--classes), with one name a line, in the order of the outputs."
        )
    device = devices.for_viewing("auto", name)
    model.eval().to(device, memory_format=torch.channels_last)
    mean, deviation = (torch.tensor(values, device=device).view(-1, 1, 1) for values in (usual.mean, usual.std))

    @torch.inference_mode()
    def logits(images: Images, task: int) -> Tensor:
        inputs = (as_inputs(torch.as_tensor(images, device=device)) - mean) / deviation
        return torch.cat(list(map(model, inputs.contiguous(memory_format=torch.channels_last).split(AT_ONCE)))).cpu()

    title = f"{weights.name} ({name.removeprefix(TIMM)})" if weights else name
    recipe = Recipe((size[1], size[0]), usual.input_size[0], "crop")  # a square picture is only resized
    return Observer(title, names, [range(outputs)], recipe, logits, device)


def read_classes(file: Path) -> list[str]:
    """One name a line, a JSON list, or a JSON object from name to output or from output to name."""
    if not file.is_file() or file.stat().st_size > LARGEST_LIST:
        raise UserError(f"There is no list of classes at '{file}'. Check the path.")
    content = file.read_bytes()
    try:
        text = content.decode(json.detect_encoding(content)).strip()
    except UnicodeDecodeError:
        raise UserError(f"{file.name} is not Unicode text. Save it as UTF-8, with one class a line.") from None
    if not text.startswith(("[", "{")):
        return [line.strip() for line in text.splitlines() if line.strip()]
    with suppress(ValueError, KeyError, TypeError):
        found = json.loads(text)
        if isinstance(found, dict):
            is_by_name = all(isinstance(value, int) for value in found.values())
            by_output = {int(v if is_by_name else k): k if is_by_name else v for k, v in found.items()}
            found = [by_output[output] for output in range(len(found))]
        return [" ".join(name) if isinstance(name, list) else str(name) for name in found]
    raise UserError(f"{file.name} does not name each output from 0 on. Give one class a line, or a JSON list.")


def _without_prefix(state: dict[str, Tensor]) -> dict[str, Tensor]:
    while len({key.partition(".")[0] for key in state}) == 1 and all(key.count(".") > 1 for key in state):
        state = {key.partition(".")[2]: tensor for key, tensor in state.items()}  # as Lightning's `model.`
    return state


def _usual_classes(usual: Any, outputs: int, is_own: bool) -> list[str]:
    """A user's own head is taken for ImageNet's only if it has 1,000 outputs."""
    from timm.data.imagenet_info import ImageNetInfo, infer_imagenet_subset

    if usual.label_names and not is_own:
        return list(usual.label_names)
    offset = 0 if is_own else max(outputs - usual.num_classes, 0)  # TensorFlow's models begin with a background
    subset = infer_imagenet_subset({"num_classes": outputs - offset}) if outputs == 1000 or not is_own else None
    return [""] * offset + ImageNetInfo(subset).label_names() if subset else []

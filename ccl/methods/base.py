"""What every method is, and the two common kinds: one network, and one network with a reservoir."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ccl.data.dataset import Split
from ccl.data.scenario import Kind
from ccl.methods.params import Params, ReplayParams
from ccl.methods.parts.batch import Batch, Examples, SecondView
from ccl.methods.parts.buffers import Buffer, Reservoir
from ccl.methods.parts.dice import Dice
from ccl.methods.parts.optimisers import Descent
from ccl.methods.setup import Clock, Setup

Losses = dict[str, Tensor]
Family = Literal["baseline", "replay", "regularisation", "structure"]

ALL_SCENARIOS: tuple[Kind, ...] = ("class", "task", "domain", "gcil-uniform", "gcil-longtail")
CLEAR_TASKS: tuple[Kind, ...] = ("class", "task", "domain")
NEEDS_BOUNDARIES = "it acts at the boundaries between distinct tasks, which GCIL does not provide"
MASKED = -1e9  # added to a logit to rule it out; finite, so that 0 · log p stays 0


class Method(nn.Module, ABC):
    """A continual learner. It owns its update, and all that it has learned is in its `state_dict`."""

    name: ClassVar[str]
    title: ClassVar[str]
    family: ClassVar[Family]
    summary: ClassVar[str]
    citation: ClassVar[str]
    equations: ClassVar[tuple[str, ...]]  # LaTeX, in the notation that docs/methods.md gives
    # Its CLEVA-Compass axes, where the mechanism is supervised (1) or unsupervised (2).
    compass: ClassVar[Mapping[str, int]] = {}
    revision: ClassVar[int] = 1  # raise it when a change alters results, so that old runs are not reused
    scenarios: ClassVar[tuple[Kind, ...]] = ALL_SCENARIOS
    limitation: ClassVar[str] = ""  # why it cannot serve the other scenarios
    parameters_type: ClassVar[type[Params]] = Params
    # "replayed" draws a second batch from the buffer; "merged" has the loop add it to the task's data.
    buffer_use: ClassVar[Literal["replayed", "merged"] | None] = None
    pools_tasks: ClassVar[bool] = False

    networks: tuple[str, ...] = ("working",)
    predictor: str = "working"
    second_view: SecondView | None = None
    buffer: Buffer
    task_masks: Tensor

    def __init__(self, params: Params, setup: Setup) -> None:
        super().__init__()
        self.params, self.setup = params, setup
        self.clock, self.dice = Clock(), Dice(setup.device)
        masks = torch.full((len(setup.task_outputs), setup.outputs), MASKED)
        for task, outputs in enumerate(setup.task_outputs):
            masks[task, list(outputs)] = 0
        self.register_buffer("task_masks", masks.to(setup.device), persistent=False)

    @classmethod
    def epochs_on(cls, task: int, epochs: int, params: Params) -> int:
        return epochs

    def begin_task(self, data: Examples) -> None:
        """Called before a task's first step, with its training images."""

    @abstractmethod
    def observe(self, batch: Batch) -> Losses:
        """Learn from one batch, and return the named terms of the loss.

        It reads no tensor on the host and makes no shape that depends on the data, so it can be captured.
        """

    def end_task(self, data: Examples) -> None:
        """Called after a task's last step, before it is scored."""

    def predict(self, batch: Batch, network: str, task: int | None) -> Tensor:
        """One network's logits for all outputs. `task` is given only where the scenario allows it."""
        return self.get_submodule(network)(batch.inputs)

    def parameters_in_use(self) -> int:
        return sum(weight.numel() for weight in self.parameters())

    def seen_mask(self, tasks: int) -> Tensor:
        """Rules out the outputs that the first `tasks` tasks do not have."""
        return self.task_masks[:tasks].amax(0)

    def cross_entropy(self, logits: Tensor, batch: Batch) -> Tensor:
        """Over all outputs or, where the task is known, over those of each image's task."""
        if self.setup.scenario == "task":
            logits = logits + self.task_masks.index_select(0, batch.examples.tasks)
        return F.cross_entropy(logits, batch.labels)

    def template(self) -> Examples:
        """One blank example, of the kind that this method is fed."""
        blank = Split(np.zeros((1, *self.setup.image_shape), np.uint8), np.zeros(1, np.int64))
        return Examples.of(blank, 0, self.second_view, self.setup.device)


class Learner(Method):
    """A method with a working network that gradient descent trains."""

    def __init__(self, params: Params, setup: Setup) -> None:
        super().__init__(params, setup)
        self.working = setup.network()
        self.optimiser = Descent(self.working.parameters(), params.lr)

    def descend(self, losses: Losses, scale: Tensor | None = None) -> Losses:
        """Take one step down the sum of `losses`."""
        first, *rest = losses.values()
        self.optimiser.step(self.optimiser.gradients(sum(rest, first)), scale)
        return {name: term.detach() for name, term in losses.items()}


class ReplayLearner(Learner):
    """A learner that keeps a reservoir of past images."""

    family = "replay"
    buffer_use = "replayed"
    parameters_type: ClassVar[type[Params]] = ReplayParams
    compass: ClassVar[Mapping[str, int]] = {"episodic_memory": 2}
    stores_logits: ClassVar[bool] = False
    params: ReplayParams
    buffer: Reservoir

    def __init__(self, params: ReplayParams, setup: Setup) -> None:
        super().__init__(params, setup)
        logits = torch.zeros(1, setup.outputs, device=setup.device) if self.stores_logits else None
        capacity = min(setup.buffer_size, setup.epochs * sum(setup.task_sizes))  # no more is ever offered
        self.buffer = Reservoir(capacity, replace(self.template(), logits=logits))

    def recall(self) -> Batch | None:
        """A freshly augmented batch from the buffer, or None while that is empty."""
        if not len(self.buffer):
            return None
        examples = self.buffer.sample(self.params.replay_batch_size, self.dice)
        count, augmentation = len(examples), self.setup.augmentation
        return Batch(examples, self.dice.roll(lambda rng: augmentation.draw(rng, count)), augmentation)

    def remember(self, batch: Batch, logits: Tensor | None = None) -> None:
        self.buffer.offer(replace(batch.examples, logits=logits), self.dice)

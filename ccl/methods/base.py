"""What every method is, and the two common kinds: one network, and one network with a reservoir."""

import copy
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ccl.data.dataset import Split
from ccl.data.scenario import Kind
from ccl.mechanisms import Report
from ccl.methods import global_generators
from ccl.methods.paper import Published
from ccl.methods.params import Params, ReplayParams
from ccl.methods.parts.batch import Batch, Examples, SecondView
from ccl.methods.parts.buffers import Buffer, Reservoir
from ccl.methods.parts.optimisers import Optimizer
from ccl.methods.parts.rng import Rng
from ccl.methods.setup import Clock, ExtraWork, Phase, Setup
from ccl.networks.transfer import Use
from ccl.randomness import stream

Losses = dict[str, Tensor]
Family = Literal["baseline", "replay", "regularisation", "structure", "statistics"]

ALL_SCENARIOS: tuple[Kind, ...] = ("class", "task", "domain", "gcil-uniform", "gcil-longtail", "blurry")
CLEAR_TASKS: tuple[Kind, ...] = ("class", "task", "domain")
NEEDS_BOUNDARIES = "it acts at the boundaries between distinct tasks, which GCIL and blurry tasks do not provide"
MASKED = -1e9  # added to a logit to rule it out; finite, so that 0 · log p stays 0
SPARE_COLOURS = ("#B22222", "#2E8B8B", "#8B5A2B", "#9932CC", "#6B8E23", "#C71585")  # for a method that names none


class Method(nn.Module, ABC):
    """A continual learner. It needs a `name` and an `observe`; all else that it declares has a default."""

    name: ClassVar[str]
    title: ClassVar[str]
    summary: ClassVar[str]
    colour: ClassVar[str] = "#7F7F7F"
    family: ClassVar[Family] = "baseline"
    citation: ClassVar[str] = "Unpublished"
    equations: ClassVar[tuple[str, ...]] = ()  # LaTeX, in the notation that docs/methods.md gives
    # Its CLEVA-Compass axes, where the mechanism is supervised (1) or unsupervised (2).
    compass: ClassVar[Mapping[str, int]] = {}
    paper: ClassVar[tuple[Published, ...]] = ()
    # Raise it when a change alters results, so that old runs are not reused.
    revision: ClassVar[int] = 1
    # A promise that lets a GPU replay the step as a graph. `observe` reads no tensor on the host, makes no shape
    # that depends on the data, takes one path throughout a phase, and gets all host values through `self.dice`.
    # All that the method learns is in its `state_dict`, in shapes that never change. It is not inherited, and it
    # changes nothing but speed.
    capturable: ClassVar[bool] = False
    # Whether a finished run can go on with new classes, through `take_over`. It is not inherited.
    can_grow: ClassVar[bool] = False
    growth_limitation: ClassVar[str] = "what it keeps is laid out for the tasks and classes that it began with"
    scenarios: ClassVar[tuple[Kind, ...]] = ALL_SCENARIOS
    limitation: ClassVar[str] = ""  # why it cannot serve the other scenarios
    refused_backbones: ClassVar[Mapping[str, str]] = {}  # each with the reason
    # How it can use a pretrained backbone, its usual way first, and why in no other. See docs/pretrained.md.
    transfers: ClassVar[tuple[Use, ...]] = ("linear", "mlp", "tuned")
    transfer_limitation: ClassVar[str] = ""
    from_scratch: ClassVar[bool] = True  # whether it also works without one
    parameters_type: ClassVar[type[Params]] = Params
    # "replayed" draws a second batch from the buffer; "merged" has the loop add it to the task's data.
    buffer_use: ClassVar[Literal["replayed", "merged"] | None] = None
    pools_tasks: ClassVar[bool] = False
    # What a table's caption says in place of the run's "network" (from scratch), "training" or "augmentation", where
    # the method goes its own way. {} stands for the usual words.
    own_protocol: ClassVar[Mapping[str, str]] = {}

    unsaved: ClassVar[tuple[str, ...]] = ("params", "setup", "clock", "dice")
    extra_state: ClassVar[tuple[str, ...]] = ()  # plain attributes that belong in the `state_dict`
    not_data: ClassVar[tuple[str, ...]] = ("task_masks", "rate_share")  # left out of the stored bytes; these add up

    networks: tuple[str, ...] = ("working",)
    predictor: str = "working"
    second_view: SecondView | None = None
    second_view_networks: tuple[str, ...] = ()  # those that are fed `batch.shapes`
    votes: ClassVar[Mapping[str, tuple[str, ...]]] = {}  # names in `networks` that stand for a sum of others' logits
    buffer: Buffer
    task_masks: Tensor
    rate_share: Tensor  # of the learning rate; the loop sets it from the schedule

    def __init_subclass__(cls) -> None:
        own = vars(cls)
        cls.capturable, cls.can_grow = own.get("capturable", False), own.get("can_grow", False)
        if "name" in own:
            cls.title = own.get("title", cls.name)
            cls.summary = own.get("summary", " ".join((cls.__doc__ or "").split("\n\n")[0].split()))
            cls.colour = own.get("colour", SPARE_COLOURS[zlib.crc32(str(cls.name).encode()) % len(SPARE_COLOURS)])
            cls.citation, cls.equations = own.get("citation", Method.citation), own.get("equations", ())

    def __init__(self, params: Params, setup: Setup) -> None:
        super().__init__()
        self.params, self.setup = params, setup
        self.clock, self.dice = Clock(), Rng(setup.device)
        masks = torch.full((len(setup.task_outputs), setup.outputs), MASKED)
        for task, outputs in enumerate(setup.task_outputs):
            masks[task, list(outputs)] = 0
        self.register_buffer("task_masks", masks.to(setup.device), persistent=False)
        self.register_buffer("rate_share", torch.ones((), device=setup.device), persistent=False)

    @classmethod
    def build(cls, params: Params, setup: Setup) -> Self:
        """The method, ready to train. Layers that it makes without `setup` get their weights from the seed too."""
        with global_generators.seeded(stream(setup.seed, "global weights"), setup.device):
            method = cls(params, setup).to(setup.device)
            if isinstance(method, Learner):
                method.optimiser  # noqa: B018  # it is part of the state, so it must exist from the start
        return method

    @classmethod
    def phases(cls, task: int, epochs: int, params: Params) -> Sequence[Phase]:
        """The stretches of a task, such as train, prune and retrain. `clock.phase` names the present one."""
        return [Phase("train", epochs)]

    @classmethod
    def published_as(cls, params: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
        """The title under which a paper would list it with these parameters, and the switches that make it so."""
        return cls.title, {}

    @classmethod
    def extra_work(cls, task: int, params: Params, setup: Setup) -> ExtraWork:
        """What the three hooks below do in a task, for the time estimate. A plug-in's hooks are timed instead."""
        return ExtraWork()

    def take_over(self, earlier: Self) -> None:
        """Go on from the same method with fewer outputs. What belongs to the new ones stays as it was built."""
        state = self.state_dict()
        for key, value in earlier.state_dict().items():
            if isinstance(value, Tensor):
                grown = state[key].clone()
                grown[tuple(map(slice, value.shape))] = value
                value = grown
            state[key] = value
        self.load_state_dict(state)

    def begin_task(self, data: Examples) -> None:
        """Called before a task's first step, with its training images."""

    def begin_phase(self, name: str, data: Examples) -> None:
        """Called before each phase, with the task's training images."""

    @abstractmethod
    def observe(self, batch: Batch) -> Losses:
        """Learn from one batch, and return the named terms of the loss."""

    def end_task(self, data: Examples) -> None:
        """Called after a task's last step, before it is scored."""

    def predict(self, batch: Batch, network: str, task: int | None) -> Tensor:
        """One network's logits for all outputs. `task` is given only where the scenario allows it."""
        if network in self.votes:
            return torch.stack([self.predict(batch, voter, task) for voter in self.votes[network]]).sum(0)
        return self.get_submodule(network)(batch.shapes if network in self.second_view_networks else batch.inputs)

    def voters(self, network: str) -> tuple[str, ...]:
        """The networks whose logits make up this one's: itself, unless it is a vote."""
        return self.votes.get(network, (network,))

    def view_for(self, network: str) -> SecondView | None:
        """The second view, if `network` needs it to answer."""
        return self.second_view if set(self.voters(network)) & set(self.second_view_networks) else None

    def mechanism(self) -> Report | None:
        """What the Mechanism view shows. It is asked a few times in a task, the last before `end_task`."""
        return None

    def optimiser_for(self, weights: Iterable[Tensor]) -> Optimizer:
        """An optimiser for `weights` that follows the run's learning rate, momentum, weight decay and schedule."""
        p = self.params
        share = None if p.schedule == "constant" else self.rate_share
        return Optimizer(weights, p.lr, p.momentum, p.weight_decay, p.optimiser, share)

    def not_begun(self) -> list[nn.Module]:
        """The parts that wait for later tasks. They are as they were built, so they are neither counted nor saved."""
        return []

    def parameters_in_use(self) -> int:
        waiting = sum(weight.numel() for part in self.not_begun() for weight in part.parameters())
        return sum(weight.numel() for weight in self.parameters()) - waiting

    def _save_to_state_dict(self, state: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(state, prefix, keep_vars)
        state |= {prefix + name: getattr(self, name) for name in self.extra_state}

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *arguments: Any) -> None:
        saved = [name for name in self.extra_state if prefix + name in state]
        vars(self).update({name: copy.deepcopy(state.pop(prefix + name)) for name in saved})
        super()._load_from_state_dict(state, prefix, *arguments)

    def seen_mask(self, tasks: int) -> Tensor:
        """Rules out the outputs that the first `tasks` tasks do not have."""
        return self.task_masks[:tasks].amax(0)

    def within_task(self, logits: Tensor, batch: Batch) -> Tensor:
        """Where the task is known, rules out the outputs that are not of each image's task."""
        if self.setup.scenario != "task":
            return logits
        return logits + self.task_masks.index_select(0, batch.examples.tasks)

    def cross_entropy(self, logits: Tensor, batch: Batch) -> Tensor:
        return F.cross_entropy(self.within_task(logits, batch), batch.labels)

    def template(self) -> Examples:
        """One blank example, of the kind that this method is fed."""
        setup, view = self.setup, self.second_view
        blank = Split(np.zeros((1, *setup.stored_shape), np.uint8), np.zeros(1, np.int64))
        if not setup.reads_features:
            return Examples.of(blank, 0, view, setup.device)
        features = torch.zeros(1, *setup.input_shape, device=setup.device)
        shapes = features if view else None
        return replace(Examples.of(blank, 0, None, setup.device), features=features, shape_features=shapes)


class Learner(Method):
    """A method with a working network that gradient descent trains."""

    optimiser: Optimizer

    def __init__(self, params: Params, setup: Setup) -> None:
        super().__init__(params, setup)
        self.working = setup.network()

    def __getattr__(self, name: str) -> Any:
        if name == "optimiser" and name not in self._modules:  # made at first use, so after the networks
            self.optimiser = optimiser = self.make_optimiser()
            return optimiser
        return super().__getattr__(name)

    def make_optimiser(self) -> Any:
        """A method that is not capturable may use `torch.optim`."""
        return self.optimiser_for(self.working.parameters())

    def take_over(self, earlier: Self) -> None:
        super().take_over(earlier)
        self.optimiser.reset()  # Adam keeps its moments as one vector, in which the weights have moved

    def descend(self, losses: Losses, scale: Tensor | None = None) -> Losses:
        """Take one step down the sum of `losses`."""
        first, *rest = losses.values()
        total = sum(rest, first)
        if isinstance(optimiser := cast("Optimizer | torch.optim.Optimizer", self.optimiser), Optimizer):
            optimiser.step(optimiser.gradients(total), scale)
        else:
            optimiser.zero_grad()
            total.backward()
            optimiser.step()
        return {name: term.detach() for name, term in losses.items()}


class ReplayLearner(Learner):
    """A learner that keeps a reservoir of past images."""

    family = "replay"
    buffer_use = "replayed"
    parameters_type: ClassVar[type[Params]] = ReplayParams
    compass: ClassVar[Mapping[str, int]] = {"episodic_memory": 2}
    stores_logits: bool = False
    params: ReplayParams
    buffer: Reservoir

    def __init__(self, params: ReplayParams, setup: Setup) -> None:
        super().__init__(params, setup)
        logits = self.blank_logits() if self.stores_logits else None
        most_offered = sum(setup.budget) * (setup.batch_size + 1) or sum(
            size * phase.epochs
            for task, size in enumerate(setup.task_sizes)
            for phase in self.phases(task, setup.epochs, params)
        )
        capacity = min(setup.buffer_size, most_offered)
        self.buffer = Reservoir(capacity, replace(self.template(), logits=logits))

    def blank_logits(self) -> Tensor:
        """In the shape that is stored with one image."""
        return torch.zeros(1, self.setup.outputs, device=self.setup.device)

    def take_over(self, earlier: Self) -> None:
        super().take_over(earlier)
        if (logits := self.buffer.slots.logits) is not None:  # a stored image is of none of the new classes
            known = earlier.setup.outputs
            logits[:, known:] = logits[:, :known].amin(1, keepdim=True)

    def recall(self) -> Batch | None:
        """A freshly augmented batch from the buffer, or None while that is empty."""
        if not len(self.buffer):
            return None
        return self.augmented(self.buffer.sample(self.params.replay_batch_size, self.dice))

    def augmented(self, examples: Examples) -> Batch:
        count, augmentation = len(examples), self.setup.augmentation
        return Batch(examples, self.dice.roll(lambda rng: augmentation.draw(rng, count)), augmentation)

    def remember(self, batch: Batch, logits: Tensor | None = None) -> None:
        examples = batch.examples
        if logits is not None or examples.logits is not None:
            examples = replace(examples, logits=None if logits is None else logits.detach())
        self.buffer.offer(examples, self.dice)

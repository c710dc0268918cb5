import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ccl.methods.base import CLEAR_TASKS, MASKED, NEEDS_BOUNDARIES, Learner, Losses
from ccl.methods.paper import Published
from ccl.methods.params import Params, Schedule, param, recipe, weight
from ccl.methods.parts.batch import Batch, Examples
from ccl.methods.parts.buffers import BalancedBuffer
from ccl.methods.parts.linear_probe import features_of, fit_head
from ccl.methods.setup import ExtraWork, Phase, Setup
from ccl.networks.network import Network
from ccl.vision.augment import as_inputs
from ccl.vision.contrastive import distort, draw_colours, draw_crops

BASE_TEMPERATURE = 0.07  # the authors' code scales the contrastive term by τ over this
PROBE_MOMENTUM, PROBE_BATCH = 0.9, 256


class Co2LParams(Params):
    SEARCH = {("temperature",): 3, ("probe_lr",): 3, ("distillation",): 3, ("min_area",): 3}

    momentum: float = recipe(0.9, "Momentum of SGD.", ge=0, lt=1)
    weight_decay: float = recipe(1e-4, "Weight decay.", ge=0, le=1)
    schedule: Schedule = recipe("cosine", "How the learning rate falls within each task.")
    temperature: float = param(0.5, "Temperature of the contrastive term.", "τ", gt=0, le=10)
    distillation: float = weight(1, "Weight of keeping the old similarities between images.", "λ")
    student_temperature: float = param(0.2, "Temperature of the current similarities.", "κ", gt=0, le=10)
    teacher_temperature: float = param(0.01, "Temperature of the old similarities.", "κ*", gt=0, le=10)
    min_area: float = param(0.2, "The smallest share of an image that a view shows.", gt=0, le=1)
    first_task_factor: int = param(1, "How many times longer the first task is trained.", ge=1, le=10)
    warm_up: float = param(0.1, "Steps over which the learning rate rises, as a share of a task.", ge=0, lt=1)
    probe_epochs: int = param(100, "Epochs of the linear probe.", ge=1, le=1000)
    probe_lr: float = param(1.0, "Learning rate of the linear probe.", gt=0, le=10)


class Co2L(Learner):
    """The working network's head is the linear probe. It is fitted after each task, and its last epoch counts.

    Departures: the probe sees unaugmented images, so that features are computed once, and colour jitter is
    one linear map. In Domain-IL, stored images of a class count as positives for its new images.
    """

    name = "co2l"
    title = "Co²L"
    colour = "#882255"
    family = "replay"
    summary = "Learns features by contrast, keeps their old similarities, and fits a linear probe after each task."
    citation = "Cha et al., 2021"
    equations = (
        r"p_{ij}(\tau) = \mathrm{softmax}_{j \ne i}(z_i \cdot z_j / \tau)",
        r"L_\text{contrast} = -\sum_{i \text{ new}} \mathrm{mean}_{j:\, y_j = y_i} \log p_{ij}(\tau)",
        r"L_\text{old} = -\lambda \sum_{i, j} p^\text{old}_{ij}(\kappa^*) \log p_{ij}(\kappa)",
    )
    paper = (
        Published(
            {
                "lr": 0.5,
                "batch_size": 512,
                "epochs": 100,
                "first_task_factor": 5,
                "warm_up": 0.1,
                "temperature": 0.5,
                "student_temperature": 0.2,
                "teacher_temperature": 0.01,
                "distillation": 1.0,
                "min_area": 0.2,
                "probe_epochs": 100,
                "probe_lr": 1.0,
            }
        ),
    )
    capturable = True
    compass = {"episodic_memory": 1}
    scenarios = CLEAR_TASKS
    limitation = NEEDS_BOUNDARIES
    transfers = ("tuned",)
    transfer_limitation = "it learns the features themselves, from augmented views"
    own_protocol = {"augmentation": "its own resized crops and colour changes"}
    parameters_type = Co2LParams
    buffer_use = "merged"
    params: Co2LParams
    buffer: BalancedBuffer

    def __init__(self, params: Co2LParams, setup: Setup) -> None:
        super().__init__(params, setup)
        self.buffer = BalancedBuffer(min(setup.buffer_size, sum(setup.task_sizes)), self.template())
        self.projector = self._projector()
        self.teacher = setup.network().requires_grad_(False)
        self.teacher_projector = self._projector().requires_grad_(False)
        trained = [*self.working.stages.parameters(), *self.projector.parameters()]
        self.optimiser = self.optimiser_for(trained)

    def _projector(self) -> nn.Module:
        features = self.setup.architecture.features
        hidden = self.setup.architecture.widths[-1]
        layers = lambda: nn.Sequential(nn.Linear(features, hidden), nn.ReLU(), nn.Linear(hidden, 128))  # noqa: E731
        return self.setup.build(layers, "projector")

    @classmethod
    def phases(cls, task: int, epochs: int, params: Params) -> Sequence[Phase]:
        assert isinstance(params, Co2LParams)
        return [Phase("train", epochs if task else epochs * params.first_task_factor)]

    def observe(self, batch: Batch) -> Losses:
        p = self.params
        views = self.two_views(batch.examples)
        labels, is_new = batch.labels.repeat(2), batch.examples.tasks.repeat(2) == self.clock.task
        similarity = self.similarity(self.working, self.projector, views)

        positives = (labels[:, None] == labels).float().fill_diagonal_(0)
        per_anchor = -(positives * log_neighbours(similarity, p.temperature)).sum(1) / positives.sum(1)
        losses = {"contrast": p.temperature / BASE_TEMPERATURE * (per_anchor * is_new).mean()}
        if self.clock.task:
            old = log_neighbours(self.similarity(self.teacher, self.teacher_projector, views), p.teacher_temperature)
            new = log_neighbours(similarity, p.student_temperature)
            losses["old similarities"] = -p.distillation * (old.exp() * new).sum(1).mean()
        return self.descend(losses, self.dice.roll(lambda _: np.array(self.warmth(), np.float32)))

    def two_views(self, examples: Examples) -> Tensor:
        count, channels, flip = 2 * len(examples), self.setup.image_shape[2], self.setup.augmentation.flip
        crops = self.dice.roll(lambda rng: draw_crops(rng, count, self.params.min_area, flip))
        colours = self.dice.roll(lambda rng: draw_colours(rng, count, channels))
        return distort(as_inputs(examples.images.repeat(2, 1, 1, 1)), crops, colours)

    @staticmethod
    def similarity(encoder: Network, projector: nn.Module, views: Tensor) -> Tensor:
        directions = F.normalize(projector(encoder.features(views)))
        return directions @ directions.T

    def warmth(self) -> float:
        """The share of the learning rate during the linear warm-up."""
        step, length = self.clock.task_steps, self.clock.task_length
        warm_up = self.params.warm_up * length / (1 if self.clock.task else self.params.first_task_factor)
        return min((step + 1) / max(warm_up, 1), 1)

    @classmethod
    def extra_work(cls, task: int, params: Params, setup: Setup) -> ExtraWork:
        assert isinstance(params, Co2LParams)
        size = setup.task_sizes[task] + min(setup.buffer_size, sum(setup.task_sizes[:task]))
        flops = (
            4 * params.probe_epochs * size * setup.architecture.features * (setup.outputs + 25)
        )  # picking rows takes time too
        return ExtraWork(images=size, updates=params.probe_epochs * math.ceil(size / PROBE_BATCH), flops=flops)

    def end_task(self, data: Examples) -> None:
        known = Examples.join([data, self.buffer.contents])
        head, features = self.working.head, features_of(self.working, known)
        for tensor in head.parameters():
            tensor.data.zero_()
        steps = self.probe_steps(known.labels)
        fit_head(head, features, known.labels, self.seen_mask(self.clock.task + 1), steps, PROBE_MOMENTUM)

        self.buffer.rebuild(data[self.dice.roll(lambda rng: rng.permutation(len(data)))])
        self.teacher.load_state_dict(self.working.state_dict())
        self.teacher_projector.load_state_dict(self.projector.state_dict())

    def probe_steps(self, labels: Tensor) -> Iterator[tuple[Tensor, float]]:
        """Class-balanced batches, with the learning rate cut to a fifth at 60, 75 and 90% of the way."""
        chances = 1 / torch.bincount(labels)[labels].cpu().double().numpy()
        for epoch in range(self.params.probe_epochs):
            cuts = sum(epoch >= share * self.params.probe_epochs for share in (0.6, 0.75, 0.9))
            rows = self.dice.roll(lambda rng: rng.choice(len(chances), len(chances), p=chances / chances.sum()))
            for batch in rows.split(PROBE_BATCH):
                yield batch, self.params.probe_lr * 0.2**cuts


def log_neighbours(similarity: Tensor, temperature: float) -> Tensor:
    """log p_ij: how likely view i is to pick view j, among all views but itself."""
    itself = torch.eye(len(similarity), dtype=torch.bool, device=similarity.device)
    return (similarity / temperature).masked_fill(itself, MASKED).log_softmax(1)

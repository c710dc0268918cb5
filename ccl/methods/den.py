import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ccl.mechanisms import Report
from ccl.methods.base import Learner, Losses
from ccl.methods.by_task import ByTask
from ccl.methods.paper import MNIST, Published
from ccl.methods.params import Params, param, weight
from ccl.methods.parts import reports
from ccl.methods.parts.anchor import Anchor
from ccl.methods.parts.batch import Batch, Examples
from ccl.methods.parts.linear_probe import CHUNK
from ccl.methods.parts.optimisers import flat, unflat
from ccl.methods.parts.units import FREE, between, masked_update
from ccl.methods.setup import ExtraWork, Phase, Setup


class DENParams(Params):
    SEARCH = {("strength",): 10, ("sparsity",): 3}

    strength: float = weight(0.5, "How firmly the earlier tasks' weights are held.", "λ")
    sparsity: float = weight(0.001, "Weight of the L1 penalty, which sets weights to zero.", "μ")
    group_sparsity: float = weight(0.1, "Weight of the group lasso, which removes added units.", "γ")
    loss_threshold: float = param(0.02, "A task whose loss stays above this gets more units.", "τ", ge=0, le=100)
    drift_threshold: float = param(0.05, "A unit whose weights move further than this is split.", "σ", ge=0, le=100)
    first_share: float = param(0.5, "Share of the backbone's units that the first task starts with.", gt=0, le=1)
    growth: float = param(0.05, "Most units that expanding or splitting adds, as a share of a layer.", "k", gt=0, le=1)


class DEN(ByTask, Learner):
    """As in its authors' code, both sparsity penalties act by shrinking, and all retraining is held to the old weights.

    Departures: the backbone is the most that it can grow to. A task that needs no more units goes on with selective
    retraining in that time. Batch norm's statistics are the first task's.
    """

    name = "den"
    title = "DEN"
    colour = "#2A9D5C"
    summary = (
        "Dynamically expandable networks: retrains the units that a task needs, and adds units if they fall short."
    )
    citation = "Yoon et al., 2018"
    equations = (
        r"L = \text{CE}(f_t(c)) + \mu \lVert \theta \rVert_1 + \lambda \lVert \theta - \theta^{t-1} \rVert^2",
        r"\text{if } L > \tau, \text{ add } k \text{ units, under } \gamma \sum_\text{new} \lVert w_i \rVert_2",
        r"\text{split unit } i \text{ if } \lVert w_i - w^{t-1}_i \rVert > \sigma",
        r"f_t \text{ uses the units that there were after task } t",
    )
    paper = (
        Published(
            {"lr": 0.03, "backbone": "cnn"},
            stand_in="DEN has no published setting for SGD. PNN's learning rate stands in, and the CNN for ResNet-18.",
        ),
        Published({"backbone": "mlp"}, on=MNIST),
    )
    capturable = True
    limitation = "it must be told an image's task to pick the units"
    refused_backbones = dict.fromkeys(
        ("resnet18", "resnet18-narrow"), "a shortcut ties each channel to one in the next layer, so none can be split"
    )
    transfer_limitation = "it adds and splits units, and cannot do so inside a pretrained network"
    parameters_type = DENParams
    params: DENParams
    born: Tensor  # the task that added each unit
    moving: Tensor  # 1 for each weight that this phase trains
    not_data = ("born",)

    def __init__(self, params: DENParams, setup: Setup) -> None:
        super().__init__(params, setup)
        self.widths = list(setup.architecture.widths)
        first = torch.cat([torch.arange(width) < math.ceil(params.first_share * width) for width in self.widths])
        self.anchor = Anchor(self.working, params.strength, params)
        self.register_buffer("born", torch.where(first, 0, FREE).to(setup.device))
        self.register_buffer("moving", torch.zeros_like(self.anchor.position))

    @classmethod
    def phases(cls, task: int, epochs: int, params: Params) -> Sequence[Phase]:
        if task == 0:
            return [Phase("train", epochs)]
        shares = {"select": 0.25, "retrain": 1, "expand": 0.5, "split": 0.5}
        return [Phase(name, math.ceil(share * epochs)) for name, share in shares.items()]

    @classmethod
    def extra_work(cls, task: int, params: Params, setup: Setup) -> ExtraWork:
        return ExtraWork(images=setup.task_sizes[task] if task else 0)

    @property
    def incoming(self) -> list[Tensor]:
        """Each stage's weights, with a row for each of its units."""
        return [next(stage.parameters()) for stage in self.working.stages]

    def joining(self, units: Tensor, with_head: bool = True) -> Tensor:
        """1 for the weights between these units, and for those from them to this task's outputs."""
        outputs = (self.task_masks[self.clock.task] == 0) & with_head
        marks = between(self.working, units.float().split(self.widths), outputs.float())
        return flat(mark.expand(weight.shape) for mark, weight in zip(marks, self.working.parameters(), strict=True))

    def observe(self, batch: Batch) -> Losses:
        p, task, weights = self.params, self.clock.task, self.optimiser.weights
        self.working.train(task == 0)
        losses = {"new images": self.cross_entropy(self.predict(batch, "working", task), batch)}
        if task:
            losses["drift"] = self.anchor(self.working)
        with masked_update(weights, unflat(self.moving, weights)):
            losses = self.descend(losses)
            for layer in (*self.incoming, self.working.head.weight):
                layer.detach().copy_(F.softshrink(layer.detach(), p.lr * p.sparsity))
            if self.clock.phase == "expand":
                added = (self.born == task).split(self.widths)
                for layer, new, length in zip(self.incoming, added, self.moving_lengths(), strict=True):
                    kept = (1 - new * p.lr * p.group_sparsity / length.clamp(min=1e-12)).clamp(min=0)
                    layer.detach().movedim(0, -1).mul_(kept)
        return losses

    @torch.no_grad()
    def begin_phase(self, name: str, data: Examples) -> None:
        task = self.clock.task
        old = self.joining(self.born < task, with_head=False)
        if name == "train":
            self.moving.copy_(self.joining(self.born <= task))
        elif name == "select":  # only the new head learns, from zero, so that L1 leaves it linked to few units
            self.anchor.position.copy_(flat(self.working.parameters()))
            self.anchor.importance.copy_(old)
            self.moving.copy_(self.joining(self.born < task) - old)
            self.working.head.weight.mul_(1 - self.by_weight(self.moving)[self.working.head.weight])
        elif name == "retrain":
            self.moving.copy_(self.joining(self.linked()))
        elif name == "expand" and self.loss_on(data) > self.params.loss_threshold:
            self.expand()
            self.moving.copy_(self.joining(self.born <= task) - old)
        elif name == "split":
            self.born[(self.born == task) & (torch.cat(self.moving_lengths()) == 0)] = FREE  # the lasso removed them
            self.split()
            self.moving.copy_(self.joining(self.born <= task))

    def by_weight(self, vector: Tensor) -> dict[Tensor, Tensor]:
        return dict(zip(self.optimiser.weights, unflat(vector, self.optimiser.weights), strict=True))

    def moving_lengths(self) -> list[Tensor]:
        """For each unit, the length of those of its incoming weights that this phase trains."""
        moving = self.by_weight(self.moving)
        return [_lengths(weight * moving[weight]) for weight in self.incoming]

    def linked(self) -> Tensor:
        """The units from which weights that are not zero lead to this task's outputs."""
        head = self.working.head.weight[self.task_masks[self.clock.task] == 0]
        exists = (self.born <= self.clock.task).split(self.widths)
        layers = [head.reshape(-1, self.widths[-1]).any(0) & exists[-1]]
        for above, below in zip(self.incoming[:0:-1], exists[-2::-1], strict=True):
            layers.insert(0, above[layers[0]].movedim(1, 0).flatten(1).any(1) & below)
        return torch.cat(layers)

    def loss_on(self, data: Examples) -> float:
        batches = [Batch(data[row : row + CHUNK]) for row in range(0, len(data), CHUNK)]
        self.working.eval()
        losses = [len(b) * self.cross_entropy(self.predict(b, "working", self.clock.task), b) for b in batches]
        return float(sum(losses)) / len(data)

    def spare(self, born: Tensor) -> Tensor:
        """The free units of a layer that may be added at once."""
        return (born == FREE).nonzero()[: math.ceil(self.params.growth * len(born)), 0]

    def expand(self) -> None:
        layers = self.working.stages, self.setup.network().stages, self.born.split(self.widths)
        for stage, fresh, born in zip(*layers, strict=True):
            added = self.spare(born)
            for own, first in zip(stage.parameters(), fresh.parameters(), strict=True):
                own[added] = first[added]  # one that the group lasso removed earlier has lost its weights
            born[added] = self.clock.task

    def split(self) -> None:
        """A copy takes over the new weights of each old unit that drifted, and the unit gets its old ones back."""
        anchored, held = self.by_weight(self.anchor.position), self.by_weight(self.anchor.importance)
        for stage, incoming, born in zip(self.working.stages, self.incoming, self.born.split(self.widths), strict=True):
            drift, copies = _lengths((incoming - anchored[incoming]) * held[incoming]), self.spare(born)
            drifted = drift.argsort(descending=True, stable=True)[: len(copies)]
            drifted = drifted[drift[drifted] > self.params.drift_threshold]
            copies = copies[: len(drifted)]
            for tensor in _by_unit(stage):
                tensor[copies] = tensor[drifted]
            for own in stage.parameters():
                own[drifted] = own.lerp(anchored[own], held[own])[drifted]
            born[copies] = self.clock.task

    def predict(self, batch: Batch, network: str, task: int | None) -> Tensor:
        assert task is not None
        return self.working.head(self.working.features(batch.inputs, (self.born <= task).float().split(self.widths)))

    def parameters_in_use(self) -> int:
        seen = (self.seen_mask(self.clock.task + 1) == 0).float()
        marks = between(self.working, (self.born != FREE).float().split(self.widths), seen)
        return sum(int(m.expand(w.shape).sum()) for m, w in zip(marks, self.working.parameters(), strict=True))

    def mechanism(self) -> Report:
        tasks = torch.arange(self.clock.task + 1, device=self.born.device)[:, None]
        return reports.ownership("units", (self.born <= tasks).split(self.widths, 1))


def _lengths(weight: Tensor) -> Tensor:
    return weight.detach().flatten(1).norm(dim=1)


def _by_unit(stage: nn.Module) -> list[Tensor]:
    return [tensor for tensor in (*stage.parameters(), *stage.buffers()) if tensor.dim()]

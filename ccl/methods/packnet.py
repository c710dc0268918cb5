import math
import threading
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.func import functional_call

from ccl.mechanisms import Report
from ccl.methods.base import Learner, Losses
from ccl.methods.by_task import ByTask
from ccl.methods.paper import Published
from ccl.methods.params import Params, param
from ccl.methods.parts import reports
from ccl.methods.parts.batch import Batch, Examples
from ccl.methods.parts.optimisers import trainable, unflat
from ccl.methods.parts.units import FREE, masked_update
from ccl.methods.setup import ExtraWork, Phase, Setup

SORTING_GRADIENTS = 20  # sorting the weights takes about as long as so many gradients
_swapping = threading.Lock()  # functional_call swaps weights into a network that other viewers may be asking too


class PackNetParams(Params):
    SEARCH = {("pruned",): 1.2}

    pruned: float = param(0.75, "Share of a task's weights that each layer gives back.", "p", ge=0, lt=1)
    retraining: float = param(0.5, "Epochs after pruning, as a share of those before it.", ge=0, le=10)


class PackNet(ByTask, Learner):
    """As in its authors' code, biases and batch norm learn in the first task only, and each task has its own head.

    Departure: unless a pretrained backbone is fine-tuned, the first task starts from random weights.
    """

    name = "packnet"
    title = "PackNet"
    colour = "#00798C"
    summary = "Trains all free weights, keeps the largest for this task, and frees the rest for the next."
    citation = "Mallya and Lazebnik, 2018"
    equations = (
        r"f_t(x) = f(x;\ \theta \odot [\text{owner} \le t])",
        r"\text{train the free weights, zero the smallest share } p \text{ of them, retrain and freeze the rest}",
    )
    paper = (
        Published(
            {"lr": 0.03, "pruned": 0.75, "retraining": 0.5},
            stand_in="PackNet has no published setting here. PNN's learning rate stands in, with the paper's pruning.",
        ),
    )
    capturable = True
    limitation = "it must be told an image's task to pick the weights"
    transfers = ("mlp", "tuned")
    transfer_limitation = "it shares out hidden weights, and a linear head has none"
    parameters_type = PackNetParams
    params: PackNetParams
    owner: Tensor
    not_data = ("owner",)

    def __init__(self, params: PackNetParams, setup: Setup) -> None:
        super().__init__(params, setup)
        named = self.working.stages.named_parameters("stages")
        self.layers: dict[str, Tensor] = {
            name: weight for name, weight in named if weight.dim() > 1 and weight.requires_grad
        }
        count = sum(weight.numel() for weight in self.layers.values())
        self.register_buffer("owner", torch.full((count,), FREE, dtype=torch.int16, device=setup.device))

    @classmethod
    def phases(cls, task: int, epochs: int, params: Params) -> Sequence[Phase]:
        assert isinstance(params, PackNetParams)
        return [Phase("train", epochs), Phase("prune", 0), Phase("retrain", math.ceil(params.retraining * epochs))]

    @classmethod
    def extra_work(cls, task: int, params: Params, setup: Setup) -> ExtraWork:
        return ExtraWork(gradients=SORTING_GRADIENTS)

    def owners(self) -> dict[str, Tensor]:
        """For each layer, the task that each weight belongs to."""
        return dict(zip(self.layers, unflat(self.owner, list(self.layers.values())), strict=True))

    @torch.no_grad()
    def begin_phase(self, name: str, data: Examples) -> None:
        task = self.clock.task
        if name == "train":
            self.owner.masked_fill_(self.owner == FREE, task)
        if name == "prune":
            for weight, owner in zip(self.layers.values(), self.owners().values(), strict=True):
                sizes = weight.abs().masked_fill(owner != task, torch.inf).flatten()
                smallest = sizes.argsort(stable=True)[: round(self.params.pruned * int((owner == task).sum()))]
                owner.view(-1)[smallest] = FREE
                weight.masked_fill_(owner == FREE, 0)

    def observe(self, batch: Batch) -> Losses:
        task = self.clock.task
        self.working.train(task == 0)  # batch norm's statistics are the first task's too
        own_outputs = (self.task_masks[task] == 0).float()
        shares = {self.layers[name]: (owner == task).float() for name, owner in self.owners().items()}
        shares |= {self.working.head.weight: own_outputs[:, None], self.working.head.bias: own_outputs}
        if task:
            shares = dict.fromkeys(trainable(self.working), own_outputs.new_zeros(())) | shares
        with masked_update(list(shares), list(shares.values())):
            return self.descend({"new images": self.cross_entropy(self.working(batch.inputs), batch)})

    def predict(self, batch: Batch, network: str, task: int | None) -> Tensor:
        assert task is not None
        # A task that has not begun would start from all weights, the free ones included.
        last = task if task < self.clock.task else FREE
        with _swapping:
            weights = {name: self.layers[name] * (owner <= last) for name, owner in self.owners().items()}
            return functional_call(self.working, weights, batch.inputs)

    def mechanism(self) -> Report | None:
        tasks = torch.arange(self.clock.task + 1, device=self.owner.device)[:, None]
        uses = [owner.flatten() <= tasks for owner in self.owners().values()]
        return reports.ownership("weights", uses) if uses else None

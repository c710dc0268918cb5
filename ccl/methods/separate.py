from bisect import bisect_right
from functools import partial

import torch
from torch import Tensor

from ccl.mechanisms import Report
from ccl.methods.by_task import NetworkPerTask
from ccl.methods.paper import MNIST, Published
from ccl.methods.params import Params, param
from ccl.methods.parts import reports
from ccl.methods.parts.batch import Batch
from ccl.methods.setup import Setup
from ccl.networks.network import Architecture, Network


class SeparateParams(Params):
    budget: float = param(1.0, "Size of all the networks together, as a multiple of the backbone's.", gt=0, le=100)


class SeparateNetworks(NetworkPerTask):
    """Each network is the backbone, as wide as the budget allows, with the outputs of its own task alone."""

    name = "separate"
    title = "Separate Networks"
    colour = "#6699CC"
    summary = "A narrow network of its own for each task: nothing is forgotten, and nothing is shared."
    citation = "van de Ven et al., 2022"
    equations = (r"L = \text{CE}(f_t(c)), \text{ with a network } f_t \text{ for each task}",)
    paper = (
        Published(
            {"lr": 0.03, "budget": 1.0},
            stand_in="Separate Networks has no published setting for SGD. PNN's learning rate stands in.",
        ),
        Published(
            {"lr": 0.1},
            on=MNIST,
            stand_in="Separate Networks has no published setting for SGD. PNN's learning rate stands in.",
        ),
    )
    capturable = True
    limitation = "it must be told an image's task to pick the network"
    transfer_limitation = "its networks are narrowed, and there are no pretrained weights for those"
    parameters_type = SeparateParams
    outputs: Tensor
    not_data = ("outputs",)

    def __init__(self, params: SeparateParams, setup: Setup) -> None:
        super().__init__(params, setup)
        self.heads = [len(outputs) for outputs in setup.task_outputs]
        make = partial(Network, self.narrowed(params.budget), bf16=setup.bf16)
        self.take(setup.build(partial(make, n), index=task) for task, n in enumerate(self.heads))
        self.register_buffer("outputs", torch.tensor(sum(setup.task_outputs, ()), device=setup.device))

    def narrowed(self, budget: float) -> Architecture:
        """The widest form of the backbone that fits the budget, but no wider than usual and no narrower than 1."""
        full, at_width = self.setup.architecture, self.setup.architecture_at
        allowed = budget * _size(full, self.setup.outputs) / len(self.heads)
        widths = range(1, full.widths[0] + 1)
        return at_width(
            max(bisect_right(widths, allowed, key=lambda width: _size(at_width(width), max(self.heads))), 1)
        )

    def predict(self, batch: Batch, network: str, task: int | None) -> Tensor:
        assert task is not None
        own = self.outputs.split(self.heads)[task]
        logits = self.working[task](batch.inputs)
        return self.task_masks[task].expand(logits.shape[0], -1).index_copy(1, own, logits)

    def mechanism(self) -> Report:
        uses = torch.eye(self.clock.task + 1, len(self.heads), dtype=torch.bool)
        return reports.ownership("units", [uses] * len(self.setup.architecture.widths))


def _size(architecture: Architecture, outputs: int) -> int:
    with torch.device("meta"):
        return sum(weight.numel() for weight in Network(architecture, outputs).parameters())

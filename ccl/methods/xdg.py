import numpy as np
import torch
from torch import Tensor

from ccl.mechanisms import Report
from ccl.methods.base import Learner, Losses
from ccl.methods.by_task import ByTask
from ccl.methods.paper import MNIST, Published
from ccl.methods.params import Params, param
from ccl.methods.parts import reports
from ccl.methods.parts.batch import Batch
from ccl.methods.setup import Setup
from ccl.randomness import stream


class XdGParams(Params):
    gated: float = param(0.8, "Share of a hidden layer's units that each task switches off.", "X", ge=0, lt=1)


class XdG(ByTask, Learner):
    """Gating alone, without the regulariser that its paper adds. At least one unit of a layer stays on.

    The convolutional backbones have no hidden dense layer, so the channels of their last stage are gated.
    """

    name = "xdg"
    title = "XdG"
    colour = "#BBAA44"
    summary = "Context-dependent gating: each task uses its own random subset of the hidden units."
    citation = "Masse et al., 2018"
    equations = (
        r"h_l = m^t_l \odot \mathrm{ReLU}(W_l h_{l-1})",
        r"m^t_l: \text{ fixed and random, with a share } X \text{ of zeros}",
    )
    paper = (
        Published(
            {"lr": 0.03, "gated": 0.85},
            stand_in="XdG has no published setting for SGD. PNN's learning rate stands in, with van de Ven's gated "
            "share for CIFAR-100.",
        ),
        Published(
            {"lr": 0.1, "gated": 0.9},
            on=MNIST,
            stand_in="XdG has no published setting for SGD. PNN's learning rate stands in, with van de Ven's gated "
            "share for Split-MNIST.",
        ),
    )
    capturable = True
    limitation = "it must be told an image's task to pick the gates"
    transfer_limitation = "it gates hidden layers, and cannot reach inside a pretrained network"
    parameters_type = XdGParams
    gates: Tensor
    not_data = ("gates",)

    def __init__(self, params: XdGParams, setup: Setup) -> None:
        super().__init__(params, setup)
        architecture, rng = setup.architecture, stream(setup.seed, "gates")
        self.widths = list(architecture.widths)
        layers = [np.ones((len(setup.task_sizes), width), np.float32) for width in self.widths]
        for layer in layers[-1:] if architecture.convolutional else layers:
            layer[:, : min(round(params.gated * layer.shape[1]), layer.shape[1] - 1)] = 0
            rng.permuted(layer, axis=1, out=layer)
        self.register_buffer("gates", torch.from_numpy(np.hstack(layers)).to(setup.device))

    def observe(self, batch: Batch) -> Losses:
        return self.descend({"new images": self.cross_entropy(self.predict(batch, "working", self.clock.task), batch)})

    def predict(self, batch: Batch, network: str, task: int | None) -> Tensor:
        assert task is not None
        return self.working.head(self.working.features(batch.inputs, self.gates[task].split(self.widths)))

    def mechanism(self) -> Report:
        layers = self.gates[: self.clock.task + 1].bool().split(self.widths, 1)
        return reports.ownership("units", layers[-1:] if self.setup.architecture.convolutional else layers)

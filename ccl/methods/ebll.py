from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ccl.methods.base import Losses
from ccl.methods.lwf import LwF, LwFParams
from ccl.methods.paper import Published
from ccl.methods.params import Params, param, weight
from ccl.methods.parts.batch import Examples
from ccl.methods.parts.linear_probe import features_of
from ccl.methods.parts.optimisers import Optimizer
from ccl.methods.setup import ExtraWork, Setup

AUTOENCODER_LR = 0.01


class EBLLParams(LwFParams):
    SEARCH = {("alpha",): 3, ("code_weight",): 10}

    code_weight: float = weight(1, "Weight of keeping the old tasks' codes.", "β")
    code_size: int = param(20, "Units in the code of a task's autoencoder.", ge=1, le=4096)
    reconstruction: float = weight(1, "Weight of reconstruction, against the task's loss, in an autoencoder.", "λ")


class EBLL(LwF):
    """LwF as it is here, plus the paper's code loss. The head is one linear layer, so no dense layer is shared.

    Departure: an autoencoder is trained by Adam for the run's number of epochs, on unaugmented images.
    """

    name = "ebll"
    title = "EBLL"
    colour = "#3F51B5"
    summary = "Encoder-based lifelong learning: LwF that also holds the features which an old task's autoencoder keeps."
    citation = "Rannen et al., 2017"
    equations = (
        r"L = L_\text{LwF} + \beta \sum_{k < t} \text{MSE}\big(\sigma(E_k\, \varphi(c)),"
        r" \sigma(E_k\, \varphi_\text{old}(c))\big)",
        r"L_{E, D} = \text{CE}(\text{head}(r)) + \lambda\, \text{MSE}(r, \varphi), \quad r = D\, \sigma(E\, \varphi)",
    )
    compass = {"multiple_models": 1}
    paper = (
        Published(
            {"lr": 0.01, "alpha": 3.0, "temperature": 2.0, "weight_decay": 0.001, "code_weight": 1, "code_size": 100},
            stand_in="EBLL has no published setting here. LwF's stands in, with the paper's smaller code.",
        ),
    )
    capturable = True
    parameters_type = EBLLParams
    params: EBLLParams

    def __init__(self, params: EBLLParams, setup: Setup) -> None:
        super().__init__(params, setup)
        make = partial(nn.Linear, setup.architecture.features, params.code_size)
        self.encoders = nn.ModuleList(setup.build(make, "encoder", task) for task in range(len(setup.task_sizes) - 1))
        self.encoders.requires_grad_(False)

    def feature_losses(self, features: Tensor, old_features: Tensor) -> Losses:
        encoders = self.encoders[: self.clock.task]
        drifts = [F.mse_loss(encode(features).sigmoid(), encode(old_features).sigmoid()) for encode in encoders]
        return {"old codes": self.params.code_weight * torch.stack(drifts).sum()}

    @classmethod
    def extra_work(cls, task: int, params: Params, setup: Setup) -> ExtraWork:
        size = setup.task_sizes[task] if task < len(setup.task_sizes) - 1 else 0
        updates = 3 * setup.epochs * size / setup.batch_size  # three layers, where a head has one
        return super().extra_work(task, params, setup) + ExtraWork(images=size, updates=updates)

    def end_task(self, data: Examples) -> None:
        p, task = self.params, self.clock.task
        if task == len(self.encoders):  # no task follows
            return
        features, encoder = features_of(self.working, data), self.encoders[task].requires_grad_(True)
        decoder = self.setup.build(partial(nn.Linear, p.code_size, features.shape[1]), "decoder", task)
        optimiser = Optimizer([*encoder.parameters(), *decoder.parameters()], AUTOENCODER_LR, rule="adam")
        for _ in range(self.setup.epochs):
            for rows in self.dice.roll(lambda rng: rng.permutation(len(data))).split(self.setup.batch_size):
                rebuilt = decoder(encoder(features[rows]).sigmoid())
                task_loss = F.cross_entropy(self.working.head(rebuilt) + self.task_masks[task], data.labels[rows])
                optimiser.minimise(task_loss + p.reconstruction * F.mse_loss(rebuilt, features[rows]))
        encoder.requires_grad_(False)

    def not_begun(self) -> list[nn.Module]:
        return list(self.encoders[self.clock.task + 1 :])

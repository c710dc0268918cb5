import numpy as np
import torch
from torch import Tensor, nn

from ccl.mechanisms import Report
from ccl.methods.base import Learner, Losses
from ccl.methods.by_task import ByTask
from ccl.methods.paper import Published
from ccl.methods.params import Params, param, weight
from ccl.methods.parts import reports
from ccl.methods.parts.batch import Batch, Examples
from ccl.methods.parts.optimisers import Optimizer
from ccl.methods.parts.units import between, gated_logits, masked_update
from ccl.methods.setup import Setup
from ccl.randomness import stream

MAX_EMBEDDING, MAX_COSH_ARGUMENT = 6, 50


class HATParams(Params):
    sparsity: float = weight(0.75, "The price of using a unit that is still free.", "c")
    max_slope: float = param(400, "Steepness of the gates at the end of an epoch, and in testing.", "s", ge=1, le=1e4)


class HAT(ByTask, Learner):
    """As in its authors' code. Their networks have no batch norm; here its statistics are the first task's.

    In ResNet-18, the four convolutions of a stage share one gate for each channel.
    """

    name = "hat"
    title = "HAT"
    colour = "#D1495B"
    summary = "Hard attention to the task: learns which units each task needs, and freezes the weights between them."
    citation = "Serrà et al., 2018"
    equations = (
        r"h_l = a^t_l \odot \mathrm{ReLU}(W_l h_{l-1}), \quad a^t_l = \sigma(s\, e^t_l), \quad m = \max_{k < t} a^k",
        r"L = \text{CE}(f_t(c)) + c \sum a^t (1 - m) \Big/ \sum (1 - m)",
        r"\Delta W_{l,ij} \leftarrow (1 - \min(m_{l,i},\ m_{l-1,j}))\, \Delta W_{l,ij}",
    )
    paper = (
        Published(
            {"lr": 0.05, "sparsity": 0.75, "max_slope": 400},
            stand_in="HAT has no published setting here. Its authors' for their AlexNet stands in.",
        ),
    )
    capturable = True
    limitation = "it must be told an image's task to pick the gates"
    transfer_limitation = "it must gate every layer, and cannot reach inside a pretrained network"
    parameters_type = HATParams
    params: HATParams
    taken: Tensor
    not_data = ("taken",)

    def __init__(self, params: HATParams, setup: Setup) -> None:
        super().__init__(params, setup)
        self.widths = list(setup.architecture.widths)
        drawn = stream(setup.seed, "embeddings").standard_normal((len(setup.task_sizes), sum(self.widths)), np.float32)
        self.embeddings = nn.Parameter(torch.from_numpy(drawn).to(setup.device))
        self.register_buffer("taken", torch.zeros(sum(self.widths), device=setup.device))

    def make_optimiser(self) -> Optimizer:
        return self.optimiser_for([*self.working.parameters(), self.embeddings])

    def observe(self, batch: Batch) -> Losses:
        p, task, slope = self.params, self.clock.task, self.dice.roll(self.draw_slope)
        self.working.train(task == 0)
        gates, free = (slope * self.embeddings[task]).sigmoid(), 1 - self.taken
        logits = gated_logits(self.working, batch.inputs, gates.split(self.widths))
        losses = {
            "new images": self.cross_entropy(logits, batch),
            "free units used": p.sparsity * (gates * free).sum() / free.sum().clamp(min=1),
        }
        *gradients, to_embeddings = self.optimiser.gradients(losses["new images"] + losses["free units used"])

        # A steep gate passes almost no gradient. This gives the embedding that of a gate of slope 1, times s_max.
        e = self.embeddings.detach()
        steep = (slope * e).clamp(-MAX_COSH_ARGUMENT, MAX_COSH_ARGUMENT).cosh() + 1
        to_embeddings = to_embeddings * p.max_slope / slope * steep / (e.cosh() + 1)

        own_outputs = (self.task_masks[task] == 0).float()
        shares = [1 - mark for mark in between(self.working, self.taken.split(self.widths), own_outputs)]
        shares[-2:] = own_outputs[:, None], own_outputs  # the head
        own_embedding = (torch.arange(len(e), device=e.device) == task).float()[:, None]
        with masked_update(self.optimiser.weights, [*shares, own_embedding]):
            self.optimiser.step([*gradients, to_embeddings])
        e.clamp_(-MAX_EMBEDDING, MAX_EMBEDDING)
        return {name: term.detach() for name, term in losses.items()}

    def draw_slope(self, rng: np.random.Generator) -> np.typing.NDArray[np.float32]:
        """In each epoch the gates harden from a slope of 1 / s_max to s_max."""
        steepest, length = self.params.max_slope, self.clock.epoch_length
        progress = (self.clock.task_steps % length) / (length - 1) if length > 1 else 1
        return np.array(1 / steepest + (steepest - 1 / steepest) * progress, np.float32)

    def hard_gates(self) -> Tensor:
        return (self.params.max_slope * self.embeddings.detach()).sigmoid()

    def end_task(self, data: Examples) -> None:
        self.taken.clamp_(min=self.hard_gates()[self.clock.task])

    def predict(self, batch: Batch, network: str, task: int | None) -> Tensor:
        assert task is not None
        return gated_logits(self.working, batch.inputs, self.hard_gates()[task].split(self.widths))

    def mechanism(self) -> Report:
        return reports.ownership("units", (self.hard_gates()[: self.clock.task + 1] > 0.5).split(self.widths, 1))

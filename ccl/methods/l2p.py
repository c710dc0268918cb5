import torch
from torch import nn
from torch.nn import functional as F

from ccl.errors import UserError
from ccl.methods.base import CLEAR_TASKS, NEEDS_BOUNDARIES, Losses, Method
from ccl.methods.paper import Published
from ccl.methods.params import Params, Rule, param, recipe, weight
from ccl.methods.parts.batch import Batch, Examples
from ccl.methods.parts.optimisers import flat
from ccl.methods.setup import Setup
from ccl.networks.prompts import Prompted
from ccl.randomness import stream

MAX_GRADIENT = 1.0


class L2PParams(Params):
    lr: float = param(0.003, "Learning rate.", "η", gt=0, le=10)
    optimiser: Rule = recipe("adam", "The update rule.")
    pool: int = param(10, "Prompts in the pool.", "M", ge=1, le=100)
    chosen: int = param(5, "Prompts that each image takes.", "N", ge=1, le=100)
    length: int = param(5, "Tokens in a prompt.", ge=1, le=100)
    pull: float = weight(1.0, "How strongly the chosen keys are drawn to the image's query.", "λ")


class L2P(Method):
    """As in its authors' code, the head starts at zero, training sees only the outputs of the image's own task,
    the gradient's norm is clipped to 1, and Adam starts afresh with each task.

    Departure: each image picks its own prompts, as in the paper. That code lets a batch vote, in testing too, and a
    test batch of one task gives that task away.
    """

    name = "l2p"
    title = "L2P"
    colour = "#B03A7A"
    family = "structure"
    summary = "Learning to prompt: a frozen vision transformer, steered by a few learned tokens that each image picks."
    citation = "Wang et al., 2022"
    equations = (
        r"S = \text{the } N \text{ keys } k_i \text{ nearest to the frozen query } q(x)",
        r"L = \text{CE}(f([P_S; x])) + \lambda \sum_{i \in S} (1 - \cos(q(x), k_i))",
    )
    # Its authors' code multiplies their rate, 0.03, by batch ÷ 256.
    paper = (
        Published({"pool": 10, "chosen": 4, "length": 10, "pull": 1.0, "lr": 0.00375, "batch_size": 32, "epochs": 5}),
    )
    capturable = True
    scenarios = CLEAR_TASKS
    limitation = NEEDS_BOUNDARIES
    transfers = ("prompted",)
    transfer_limitation = "it steers a frozen vision transformer"
    from_scratch = False
    parameters_type = L2PParams
    params: L2PParams

    def __init__(self, params: L2PParams, setup: Setup) -> None:
        super().__init__(params, setup)
        if params.chosen > params.pool:
            raise UserError(f"L2P cannot choose {params.chosen} prompts from a pool of {params.pool}.")
        assert setup.transfer is not None
        pool, rng = (params.pool, params.length), stream(setup.seed, "prompts")
        self.working = Prompted(setup.transfer, setup.outputs, pool, params.chosen, setup.bf16, rng).to(setup.device)
        for tensor in self.working.head.parameters():
            nn.init.zeros_(tensor)
        self.optimiser = self.optimiser_for(self.working.parameters())

    def begin_task(self, data: Examples) -> None:
        self.optimiser.reset()

    def observe(self, batch: Batch) -> Losses:
        features, matches = self.working.features_and_matches(batch.inputs)
        logits = self.working.head(features) + self.task_masks.index_select(0, batch.examples.tasks)
        labels, keys = F.cross_entropy(logits, batch.labels), self.params.pull * (1 - matches).sum(1).mean()
        gradients = self.optimiser.gradients(labels + keys)
        clip = torch.clamp(MAX_GRADIENT / flat(gradients).norm(), max=1)
        self.optimiser.step([gradient * clip for gradient in gradients])
        return {"new images": labels.detach(), "keys": keys.detach()}

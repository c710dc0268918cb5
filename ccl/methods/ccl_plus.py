from torch import Tensor

from ccl.methods.base import Losses
from ccl.methods.ccl import CCL, CCLParams
from ccl.methods.params import ReplayParams, param, recipe
from ccl.methods.parts.averaging import update_average
from ccl.methods.parts.balancing import log_shares
from ccl.methods.parts.batch import Batch
from ccl.methods.setup import Setup


class Additions(ReplayParams):
    """What any replay method could take over."""

    lr: float = param(0.01, "Learning rate.", "η", gt=0, le=10)
    momentum: float = recipe(0.9, "Momentum of SGD.", ge=0, lt=1)
    weight_decay: float = recipe(5e-4, "Weight decay.", ge=0, le=1)
    shift: float = param(1.0, "How far the logits are shifted by the classes' shares in training.", "τ", ge=0, le=10)


class CCLPlusParams(Additions, CCLParams):
    pass


class CCLPlus(CCL):
    """This is CCL Lab's own variant, and no published method. The shift is that of Menon et al. (2021).

    It trains with momentum and weight decay. Without the shape learner or the semantic memory there is no vote.
    """

    name = "ccl-plus"
    title = "CCL+"
    colour = "#332288"
    summary = (
        "CCL in which shape has a vote: the shape learner gets a slow average too, the two averages answer "
        "together, and the loss allows for how rare the old classes are."
    )
    citation = "CCL Lab, after Gowda et al., 2023"
    equations = (
        r"L_W, L_I \text{ as in CCL, with } \text{CE}(z + \tau \log \pi) \text{ for } \text{CE}(z)",
        r"\pi: \text{ the classes' shares in } c \text{ and } b, \quad z: \text{ logits}",
        r"\theta_O \leftarrow d\, \theta_O + (1 - d)\, \theta_I \text{ with chance } r",
        r"\text{answer} = \arg\max\, [S(\text{image}) + O(\text{edges})]",
        r"I: \text{ shape}, \quad S: \text{ semantic}, \quad O: \text{ outline, the slow average of } I",
    )
    paper = ()
    capturable = can_grow = True
    parameters_type = CCLPlusParams
    second_view_networks = ("shape", "outline")
    votes = {"vote": ("semantic", "outline")}
    params: CCLPlusParams

    def __init__(self, params: CCLPlusParams, setup: Setup) -> None:
        super().__init__(params, setup)
        if params.shape_learner and params.semantic_memory:
            self.networks += ("outline", "vote")
            self.predictor = "vote"
            self.outline = setup.network(index=int(params.shape_filter == "rgb")).requires_grad_(False)

    def observe(self, batch: Batch) -> Losses:
        losses = super().observe(batch)  # CCL's step, with the shifted loss below
        if self.predictor == "vote":
            self.outline((self.recall() or batch).shapes)  # gathers batch-norm statistics over all classes
            update_average(self.outline, self.shape, *self.pace, self.clock, self.dice)
        return losses

    def supervised(self, logits: Tensor, batch: Batch, replay: Batch | None) -> Tensor:
        shares = log_shares(self.setup.outputs, (1, batch), (1, replay))
        return super().supervised(logits + self.params.shift * shares, batch, replay)

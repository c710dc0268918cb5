import torch
from torch import Tensor

from ccl.methods.anchored import Anchored
from ccl.methods.paper import Published
from ccl.methods.params import Params, weight
from ccl.methods.parts.anchor import Anchor
from ccl.methods.parts.batch import Examples
from ccl.methods.parts.optimisers import flat, trainable, unflat
from ccl.methods.setup import Setup

NO_SETTING = "IMM has no published setting here. Online EWC's learning rate stands in, with De Lange et al.'s pull."


class IMMParams(Params):
    SEARCH = {("transfer",): 10}

    transfer: float = weight(0.01, "How firmly every weight is held at the last task's solution.", "λ")


class MeanIMM(Anchored):
    """With the paper's weight transfer and L2 transfer, and equal shares for all tasks. Only the running merge is kept.

    The merged network answers, so its curves move only when a task ends. In Task-IL the heads are neither held nor
    merged. The paper's networks have no batch norm; here its statistics are averaged over the tasks.
    """

    name = "imm-mean"
    title = "Mean-IMM"
    colour = "#B5651D"
    summary = "Incremental moment matching: learns the tasks in turn, and answers with the mean of their solutions."
    citation = "Lee et al., 2017"
    equations = (
        r"L = \text{CE}(f(c)) + \lambda \lVert \theta - \theta^{t-1} \rVert^2",
        r"\theta_\text{merged} = \frac{1}{t} \sum_{k \le t} \theta^k",
    )
    compass = {"multiple_models": 1}
    paper = (Published({"lr": 0.03, "transfer": 0.01}, stand_in=NO_SETTING),)
    capturable = True
    parameters_type = IMMParams
    networks = ("working", "merged")
    predictor = "merged"
    total_precision: Tensor

    def __init__(self, params: IMMParams, setup: Setup) -> None:
        super().__init__(params, setup)
        self.merged = setup.network().requires_grad_(False)
        self.anchor = Anchor(self.working, params.transfer, params)
        self.anchor.importance.fill_(1)
        if setup.scenario == "task":  # a new head has no solution to be held at
            self.anchor.importance[-len(flat(trainable(self.working.head))) :] = 0
        self.register_buffer("total_precision", torch.zeros_like(self.anchor.position))

    def precision(self, data: Examples) -> Tensor:
        """How much say the task that has just ended gets in each weight."""
        return torch.ones_like(self.total_precision)

    def end_task(self, data: Examples) -> None:
        precision, own = self.precision(data), trainable(self.working)
        self.total_precision += precision
        shares = unflat(precision / self.total_precision, own)
        pairs = zip(self.merged.parameters(), self.working.parameters(), strict=True)
        merged = [mean for mean, latest in pairs if latest.requires_grad]
        with torch.no_grad():
            for mean, latest, share in zip(merged, own, shares, strict=True):
                mean.lerp_(latest, share)
            for average, statistic in zip(self.merged.buffers(), self.working.buffers(), strict=True):
                if average.is_floating_point():
                    average.lerp_(statistic, 1 / (self.clock.task + 1))
            if self.setup.scenario == "task":
                self.merged.head.load_state_dict(self.working.head.state_dict())
            self.anchor.position.copy_(flat(own))

import torch
from torch import Tensor

from ccl.methods.base import MASKED, Losses, ReplayLearner
from ccl.methods.paper import ILLEGIBLE, Published
from ccl.methods.params import ReplayParams
from ccl.methods.parts.batch import Batch
from ccl.methods.setup import Setup


class ERACE(ReplayLearner):
    """Mammoth's version: a linear head, with masking and replay from the second task on.

    Mammoth finds the unseen classes by their index. Here they are tracked, so any class order works.
    """

    name = "er-ace"
    title = "ER-ACE"
    colour = "#CC79A7"
    summary = "Replay in which new images compete only among themselves, so they do not push old classes down."
    citation = "Caccia et al., 2022"
    equations = (
        r"L = \text{CE}(f(c) + m) + \text{CE}(f(b))",
        r"m_k = -\infty \text{ if class } k \text{ was seen but is not in } c",
    )
    paper = (
        Published(
            {"lr": 0.1},
            stand_in="ER-ACE's learning rate, 0.1, is Mammoth's for buffer 200; it is not confirmed for 50 epochs.",
        ),
        Published({"lr": 0.03}, on="seq-cifar100", stand_in=ILLEGIBLE),
        Published({}, on="gcil", buffer=500),
    )
    capturable = can_grow = True
    seen: Tensor
    not_data = ("seen",)

    def __init__(self, params: ReplayParams, setup: Setup) -> None:
        super().__init__(params, setup)
        self.register_buffer("seen", torch.zeros(setup.outputs, dtype=torch.bool, device=setup.device))

    def observe(self, batch: Batch) -> Losses:
        present = torch.zeros_like(self.seen).index_fill_(0, batch.labels, True)
        self.seen |= present
        logits = self.working(batch.inputs)
        if self.clock.task:
            logits = logits.masked_fill(self.seen & ~present, MASKED)
        losses = {"new images": self.cross_entropy(logits, batch)}
        if self.clock.task and (replay := self.recall()):
            losses["replayed images"] = self.cross_entropy(self.working(replay.inputs), replay)
        self.remember(batch)
        return self.descend(losses)

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import ClassVar

from torch import Tensor
from torch.nn import functional as F

from ccl.methods.base import Losses, ReplayLearner
from ccl.methods.paper import ILLEGIBLE, MNIST, SHIFTED_MNIST, Published
from ccl.methods.params import ReplayParams, param, weight
from ccl.methods.parts.batch import Batch


class DERParams(ReplayParams):
    LOGIT_WEIGHTS = ("alpha",)

    alpha: float = weight(0.3, "Weight of matching the stored logits.", "α")
    one_pass: bool = param(True, "Pass new and replayed images together. The published code passes them apart.")


class DER(ReplayLearner):
    name = "der"
    title = "DER"
    colour = "#999933"
    summary = "Dark experience replay: stores the network's answer with each image, and holds it to that answer."
    citation = "Buzzega et al., 2020"
    equations = (
        r"L = \text{CE}(f(c)) + \alpha\, \text{MSE}(f(b), z_b)",
        r"z_b: \text{ the logits stored with } b",
    )
    paper: ClassVar[tuple[Published, ...]] = (
        Published({"lr": 0.03, "alpha": 0.3, "one_pass": False}),
        Published({}, on="seq-cifar100", stand_in=ILLEGIBLE),
        Published({"alpha": 0.2, "replay_batch_size": 10}, on=MNIST),
        Published({"alpha": 1.0, "replay_batch_size": 128}, on=MNIST, buffer=500),
        Published({"lr": 0.2, "alpha": 1.0, "replay_batch_size": 128}, on=SHIFTED_MNIST),
        Published({"alpha": 0.5}, on="rotated-mnist", buffer=500),
    )
    capturable = can_grow = True
    parameters_type = DERParams
    stores_logits = True
    params: DERParams

    def observe(self, batch: Batch) -> Losses:
        replay = self.recall()
        logits, *replayed = self.answers(batch, replay)
        losses = {"new images": self.cross_entropy(logits, batch)}
        if replay:
            losses["stored logits"] = self.params.alpha * drift(replayed[0], replay)
        self.remember(batch, logits)
        return self.descend(losses)

    def answers(self, batch: Batch, *replays: Batch | None) -> Sequence[Tensor]:
        """The logits of each batch that there is."""
        present = [batch, *filter(None, replays)]
        if self.params.one_pass:
            return self.working(reduce(add, present).inputs).split([len(part) for part in present])
        return [self.working(part.inputs) for part in present]


def drift(logits: Tensor, replay: Batch) -> Tensor:
    assert replay.examples.logits is not None
    return F.mse_loss(logits, replay.examples.logits)

"""ER, DER++ and CLS-ER with those additions of CCL+ that apply to them. They are plug-ins, for plus.py."""

from torch import Tensor

import ccl
from ccl.methods.base import Losses
from ccl.methods.ccl_plus import Additions
from ccl.methods.cls_er import CLSER, CLSERParams
from ccl.methods.der import drift
from ccl.methods.derpp import DERPlusPlus, DERPlusPlusParams
from ccl.methods.params import param
from ccl.methods.parts.averaging import rate_and_decay, update_average
from ccl.methods.parts.balancing import log_shares
from ccl.methods.setup import Setup


class AveragedParams(Additions):
    horizon: float = param(0.7, "How far back the slow average reaches, in tasks.", gt=0, le=100)


class Averaged(ccl.ReplayLearner):
    """A slow average gives the answers, as CCL's semantic memory does."""

    networks: tuple[str, ...] = ("working", "average")
    predictor = "average"
    params: AveragedParams

    def __init__(self, params: AveragedParams, setup: Setup) -> None:
        super().__init__(params, setup)
        self.average = setup.network().requires_grad_(False)
        self.pace = rate_and_decay(params.horizon, 0.5, None, setup.steps_per_task)

    def move_average(self, replay: ccl.Batch) -> None:
        self.average(replay.inputs)  # gathers batch-norm statistics
        update_average(self.average, self.working, *self.pace, self.clock, self.dice)


@ccl.register
class ERPlus(Averaged):
    name = "er-plus"
    parameters_type = AveragedParams

    def observe(self, batch: ccl.Batch) -> Losses:
        replay = self.recall()
        both = batch + replay
        logits = self.working(both.inputs) + self.params.shift * log_shares(self.setup.outputs, (1, both))
        losses = self.descend({"new and replayed images": self.cross_entropy(logits, both)})
        self.remember(batch)
        self.move_average(replay or batch)
        return losses


class DERPlusParams(AveragedParams, DERPlusPlusParams):
    pass


@ccl.register
class DERPlus(Averaged, DERPlusPlus):
    name = "derpp-plus"
    parameters_type = DERPlusParams
    params: DERPlusParams

    def observe(self, batch: ccl.Batch) -> Losses:
        p, first, second = self.params, self.recall(), self.recall()
        logits, *replayed = self.answers(batch, first, second)
        shift = p.shift * log_shares(self.setup.outputs, (1, batch), (p.beta, second))
        losses = {"new images": self.cross_entropy(logits + shift, batch)}
        if first and second:
            losses["stored logits"] = p.alpha * drift(replayed[0], first)
            losses["replayed images"] = p.beta * self.cross_entropy(replayed[1] + shift, second)
        self.remember(batch, logits)
        losses = self.descend(losses)
        self.move_average(first or batch)
        return losses


class CLSERPlusParams(Additions, CLSERParams):
    pass


@ccl.register
class CLSERPlus(CLSER):
    """It has two averages already. They can vote, and plus.py lets validation data decide whether they do."""

    name = "cls-er-plus"
    parameters_type = CLSERPlusParams
    networks = (*CLSER.networks, "vote")  # type: ignore[assignment]
    votes = {"vote": ("plastic", "stable")}  # noqa: RUF012
    params: CLSERPlusParams

    def cross_entropy(self, logits: Tensor, batch: ccl.Batch) -> Tensor:
        return super().cross_entropy(logits + self.params.shift * log_shares(self.setup.outputs, (1, batch)), batch)

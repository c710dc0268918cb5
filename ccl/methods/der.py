from torch import Tensor
from torch.nn import functional as F

from ccl.methods.base import Losses, ReplayLearner
from ccl.methods.params import ReplayParams, weight
from ccl.methods.parts.batch import Batch


class DERParams(ReplayParams):
    alpha: float = weight(0.3, "Weight of matching the stored logits.", "α")


class DER(ReplayLearner):
    name = "der"
    title = "DER"
    summary = "Dark experience replay: stores the network's answer with each image, and holds it to that answer."
    citation = "Buzzega et al., 2020"
    parameters_type = DERParams
    stores_logits = True
    params: DERParams

    def observe(self, batch: Batch) -> Losses:
        logits = self.working(batch.inputs)
        losses = {"new images": self.cross_entropy(logits, batch)}
        if replay := self.recall():
            losses["stored logits"] = self.params.alpha * self.drift(replay)
        self.remember(batch, logits.detach())
        return self.descend(losses)

    def drift(self, replay: Batch) -> Tensor:
        assert replay.examples.logits is not None
        return F.mse_loss(self.working(replay.inputs), replay.examples.logits)

from ccl.methods.base import Losses
from ccl.methods.der import DER, DERParams
from ccl.methods.params import weight
from ccl.methods.parts.batch import Batch


class DERPlusPlusParams(DERParams):
    beta: float = weight(0.5, "Weight of the stored labels.", "β")


class DERPlusPlus(DER):
    name = "derpp"
    title = "DER++"
    summary = "DER with a second replay batch, which is trained on its true labels."
    parameters_type = DERPlusPlusParams
    params: DERPlusPlusParams

    def observe(self, batch: Batch) -> Losses:
        logits = self.working(batch.inputs)
        losses = {"new images": self.cross_entropy(logits, batch)}
        if replay := self.recall():
            losses["stored logits"] = self.params.alpha * self.drift(replay)
        if replay := self.recall():
            losses["replayed images"] = self.params.beta * self.cross_entropy(self.working(replay.inputs), replay)
        self.remember(batch, logits.detach())
        return self.descend(losses)

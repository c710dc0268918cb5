from ccl.methods.base import Losses
from ccl.methods.der import DER, DERParams, drift
from ccl.methods.params import weight
from ccl.methods.parts.batch import Batch


class DERPlusPlusParams(DERParams):
    beta: float = weight(0.5, "Weight of the stored labels.", "β")


class DERPlusPlus(DER):
    name = "derpp"
    title = "DER++"
    summary = "DER with a second replay batch, which is trained on its true labels."
    equations = (
        r"L = \text{CE}(f(c)) + \alpha\, \text{MSE}(f(b), z_b) + \beta\, \text{CE}(f(b'))",
        r"z_b: \text{ the logits stored with } b",
    )
    parameters_type = DERPlusPlusParams
    params: DERPlusPlusParams

    def observe(self, batch: Batch) -> Losses:
        first, second = self.recall(), self.recall()
        logits, *replayed = self.answers(batch, first, second)
        losses = {"new images": self.cross_entropy(logits, batch)}
        if first and second:
            losses["stored logits"] = self.params.alpha * drift(replayed[0], first)
            losses["replayed images"] = self.params.beta * self.cross_entropy(replayed[1], second)
        self.remember(batch, logits.detach())
        return self.descend(losses)

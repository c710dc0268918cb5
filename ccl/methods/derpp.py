from ccl.methods.base import Losses
from ccl.methods.der import DER, DERParams, drift
from ccl.methods.paper import ILLEGIBLE, MNIST, SHIFTED_MNIST, Published
from ccl.methods.params import weight
from ccl.methods.parts.batch import Batch


class DERPlusPlusParams(DERParams):
    beta: float = weight(0.5, "Weight of the stored labels.", "β")


class DERPlusPlus(DER):
    name = "derpp"
    title = "DER++"
    colour = "#009E73"
    summary = "DER with a second replay batch, which is trained on its true labels."
    citation = "Buzzega et al., 2020"
    equations = (
        r"L = \text{CE}(f(c)) + \alpha\, \text{MSE}(f(b), z_b) + \beta\, \text{CE}(f(b'))",
        r"z_b: \text{ the logits stored with } b",
    )
    paper = (
        Published({"lr": 0.03, "alpha": 0.1, "beta": 0.5, "one_pass": False}),
        Published({"alpha": 0.2}, buffer=500),
        Published({"alpha": 0.1}, on="seq-cifar100", stand_in=ILLEGIBLE),
        Published(
            {"lr": 0.1, "alpha": 0.2, "beta": 0.5},
            on="gcil",
            stand_in="The values for buffer 200 are from the CLS-ER code, which trains for 100 epochs.",
        ),
        Published(
            {"beta": 0.6},
            on="gcil",
            scenario="gcil-longtail",
            stand_in="The values for buffer 200 are from the CLS-ER code, which trains for 100 epochs.",
        ),
        Published({"lr": 0.03, "alpha": 0.2, "beta": 0.1}, on="gcil", buffer=500),
        Published({"alpha": 0.1, "beta": 1.0}, on="dn4il"),
        Published({"alpha": 0.5, "beta": 0.1}, on="dn4il", buffer=500),
        Published({"alpha": 0.2, "beta": 1.0, "replay_batch_size": 128}, on=MNIST),
        Published({"alpha": 1.0, "beta": 0.5, "replay_batch_size": 10}, on=MNIST, buffer=500),
        Published({"lr": 0.1, "alpha": 1.0, "beta": 1.0, "replay_batch_size": 128}, on=SHIFTED_MNIST),
        Published({"beta": 0.5}, on="rotated-mnist"),
        Published({"lr": 0.2, "beta": 0.5}, on="permuted-mnist", buffer=500),
        Published({"lr": 0.2, "alpha": 0.5, "beta": 1.0}, on="rotated-mnist", buffer=500),
    )
    capturable = can_grow = True
    parameters_type = DERPlusPlusParams
    params: DERPlusPlusParams

    def observe(self, batch: Batch) -> Losses:
        first, second = self.recall(), self.recall()
        logits, *replayed = self.answers(batch, first, second)
        losses = {"new images": self.cross_entropy(logits, batch)}
        if first and second:
            losses["stored logits"] = self.params.alpha * drift(replayed[0], first)
            losses["replayed images"] = self.params.beta * self.cross_entropy(replayed[1], second)
        self.remember(batch, logits)
        return self.descend(losses)

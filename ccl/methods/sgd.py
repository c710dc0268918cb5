from ccl.methods.base import Learner, Losses
from ccl.methods.paper import ILLEGIBLE, MNIST, SHIFTED_MNIST, Published
from ccl.methods.parts.batch import Batch

RATES = (
    Published({"lr": 0.1}),
    Published({"lr": 0.03}, on="seq-cifar100", stand_in=ILLEGIBLE),
    Published({}, on="gcil", stand_in="The learning rate, 0.1, is from the CLS-ER code, which trains for 100 epochs."),
    Published({"lr": 0.03}, on=MNIST),
    Published({"lr": 0.2}, on=SHIFTED_MNIST),
)


class SGD(Learner):
    name = "sgd"
    title = "SGD"
    colour = "#D55E00"
    family = "baseline"
    summary = "Trains on each task in turn and does nothing against forgetting: the lower bound."
    citation = "McCloskey and Cohen, 1989"
    equations = (r"L = \text{CE}(f(c))",)
    paper = RATES
    capturable = can_grow = True

    def observe(self, batch: Batch) -> Losses:
        return self.descend({"new images": self.cross_entropy(self.working(batch.inputs), batch)})

from ccl.methods.base import Losses, ReplayLearner
from ccl.methods.paper import ILLEGIBLE, MNIST, SHIFTED_MNIST, Published
from ccl.methods.parts.batch import Batch


class ER(ReplayLearner):
    name = "er"
    title = "ER"
    colour = "#E69F00"
    summary = "Experience replay: mixes a few stored images into every batch."
    citation = "Riemer et al., 2019"
    equations = (r"L = \text{CE}(f(c \cup b))",)
    paper = (
        Published({"lr": 0.1}),
        Published({}, on="seq-cifar100", stand_in=ILLEGIBLE),
        Published({}, on="gcil"),
        Published({}, on="dn4il"),
        Published({"lr": 0.01, "replay_batch_size": 10}, on=MNIST),
        Published({"lr": 0.1}, on=MNIST, buffer=500),
        Published({"lr": 0.2, "replay_batch_size": 128}, on=SHIFTED_MNIST),
    )
    capturable = can_grow = True

    def observe(self, batch: Batch) -> Losses:
        both = batch + self.recall()
        losses = self.descend({"new and replayed images": self.cross_entropy(self.working(both.inputs), both)})
        self.remember(batch)
        return losses

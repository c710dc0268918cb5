from ccl.methods.base import Losses, ReplayLearner
from ccl.methods.parts.batch import Batch


class ER(ReplayLearner):
    name = "er"
    title = "ER"
    summary = "Experience replay: mixes a few stored images into every batch."
    citation = "Riemer et al., 2019"
    equations = (r"L = \text{CE}(f(c \cup b))",)

    def observe(self, batch: Batch) -> Losses:
        both = batch + self.recall()
        losses = self.descend({"new and replayed images": self.cross_entropy(self.working(both.inputs), both)})
        self.remember(batch)
        return losses

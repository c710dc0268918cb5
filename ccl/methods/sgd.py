from ccl.methods.base import Learner, Losses
from ccl.methods.parts.batch import Batch


class SGD(Learner):
    name = "sgd"
    title = "SGD"
    family = "baseline"
    summary = "Trains on each task in turn and does nothing against forgetting: the lower bound."
    citation = "McCloskey and Cohen, 1989"
    equations = (r"L = \text{CE}(f(c))",)

    def observe(self, batch: Batch) -> Losses:
        return self.descend({"new images": self.cross_entropy(self.working(batch.inputs), batch)})

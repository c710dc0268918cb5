"""What EWC, MAS and IMM share. They differ in where they put the anchor, and how firmly each weight is tied to it."""

from ccl.methods.base import CLEAR_TASKS, NEEDS_BOUNDARIES, Learner, Losses
from ccl.methods.parts.anchor import Anchor
from ccl.methods.parts.batch import Batch


class Anchored(Learner):
    family = "regularisation"
    scenarios = CLEAR_TASKS
    limitation = NEEDS_BOUNDARIES
    anchor: Anchor

    def observe(self, batch: Batch) -> Losses:
        losses = {"new images": self.cross_entropy(self.working(batch.inputs), batch)}
        if self.clock.task:
            losses["penalty"] = self.anchor(self.working)
        return self.descend(losses)

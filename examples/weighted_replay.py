"""A method of your own, in plain PyTorch.

ccl methods check examples/weighted_replay.py
ccl train --plugin examples/weighted_replay.py --method weighted --set beta=1
ccl app --plugin examples/weighted_replay.py
"""

import torch

import ccl


class Params(ccl.ReplayParams):
    lr: float = ccl.param(0.001, "Learning rate of AdamW.", "η", gt=0, le=1)
    beta: float = ccl.weight(0.5, "Weight of the replayed images.", "β")


@ccl.register
class WeightedReplay(ccl.ReplayLearner):
    """Replay, with a weight on the stored images, which sit out while the new ones are still hard."""

    name = "weighted"
    title = "Weighted replay"
    parameters_type = Params

    def make_optimiser(self):
        return torch.optim.AdamW(self.working.parameters(), lr=self.params.lr)

    def observe(self, batch):
        loss = self.cross_entropy(self.working(batch.inputs), batch)
        if (replay := self.recall()) and loss.item() < 2:
            loss = loss + self.params.beta * self.cross_entropy(self.working(replay.inputs), replay)
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        self.remember(batch)
        return {"loss": loss}

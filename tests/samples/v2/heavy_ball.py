import torch

import ccl


@ccl.register
class HeavyBall(ccl.ReplayLearner):
    """Plain PyTorch, with state in an optimiser and in a list."""

    name = "heavy-ball"

    def make_optimiser(self):
        self.losses = []
        return torch.optim.SGD(self.working.parameters(), lr=0.05, momentum=0.5)

    def observe(self, batch):
        loss = self.cross_entropy(self.working(batch.inputs), batch)
        if replay := self.recall():
            loss = loss + self.cross_entropy(self.working(replay.inputs), replay)
        self.losses.append(loss.item())
        self.remember(batch)
        return self.descend({"loss": loss})

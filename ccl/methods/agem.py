import torch
from torch.nn import functional as F

from ccl.mechanisms import Report
from ccl.methods.base import CLEAR_TASKS, NEEDS_BOUNDARIES, Learner, Losses, ReplayLearner
from ccl.methods.paper import MNIST, SHIFTED_MNIST, Published
from ccl.methods.params import Params
from ccl.methods.parts.batch import Batch, Examples
from ccl.methods.parts.buffers import Reservoir
from ccl.methods.parts.optimisers import flat
from ccl.methods.parts.reports import AngleLog
from ccl.methods.setup import Setup

EPSILON = 1e-7


class Episodic(Learner):
    """Each task adds its equal share of random images when it ends, so the buffer never overflows."""

    scenarios = CLEAR_TASKS
    limitation = NEEDS_BOUNDARIES
    buffer: Reservoir
    not_data = ("angles",)

    def __init__(self, params: Params, setup: Setup) -> None:
        super().__init__(params, setup)
        self.angles = AngleLog(setup.device)

    def end_task(self, data: Examples) -> None:
        share = (self.setup.buffer_size + self.clock.task) // len(self.setup.task_sizes)  # these add up exactly
        self.buffer.offer(data[self.dice.roll(lambda rng: rng.permutation(len(data))[:share])], self.dice)
        self.angles.clear()

    def mechanism(self) -> Report | None:
        return self.angles.report(self.clock)


class AGEM(Episodic, ReplayLearner):
    name = "agem"
    title = "A-GEM"
    colour = "#A6761D"
    summary = "Averaged gradient episodic memory: removes the part of a step that would hurt the stored images."
    citation = "Chaudhry et al., 2019"
    equations = (
        r"g = \nabla \text{CE}(f(c)), \quad g_b = \nabla \text{CE}(f(b))",
        r"g \leftarrow g - \frac{g \cdot g_b}{g_b \cdot g_b}\, g_b \text{ if } g \cdot g_b < 0",
    )
    paper = (
        Published({"lr": 0.03}),
        Published({"lr": 0.1, "replay_batch_size": 128}, on=MNIST),
        Published({}, on=SHIFTED_MNIST),
        Published({"lr": 0.3}, on="rotated-mnist", buffer=500),
    )
    capturable = True

    def observe(self, batch: Batch) -> Losses:
        loss = self.cross_entropy(self.working(batch.inputs), batch)
        gradients = self.optimiser.gradients(loss)
        if replay := self.recall():
            reference = self.optimiser.gradients(self.cross_entropy(self.working(replay.inputs), replay))
            g, g_r = flat(gradients), flat(reference)
            self.angles.note(F.cosine_similarity(g, g_r, dim=0), self.clock, self.dice)
            conflict = (g @ g_r).clamp(max=0) / (g_r @ g_r + EPSILON)
            gradients = torch._foreach_sub(tuple(gradients), torch._foreach_mul(tuple(reference), conflict))
        self.optimiser.step(gradients)
        return {"new images": loss.detach()}

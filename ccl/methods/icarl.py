import torch
from torch import Tensor
from torch.nn import functional as F

from ccl.methods.base import MASKED, Learner, Losses
from ccl.methods.paper import Published
from ccl.methods.params import Params
from ccl.methods.parts.batch import Batch, Examples
from ccl.methods.parts.buffers import BalancedBuffer
from ccl.methods.parts.linear_probe import features_of
from ccl.methods.setup import ExtraWork, Setup


class ICaRL(Learner):
    """Van de Ven's version: features and means have unit length, and the loss is summed over classes.

    Departures: slots left over from ⌊M / classes⌋ are filled too. While there are no class means, which is
    in the middle of a task and with an empty buffer, the network's own outputs predict.
    """

    name = "icarl"
    title = "iCaRL"
    colour = "#33BBEE"
    family = "replay"
    summary = "Keeps each class's most typical images, distils the old outputs, and predicts the nearest class mean."
    citation = "Rebuffi et al., 2017"
    equations = (
        r"L = \sum_{\text{new}} \text{BCE}(f_k, y_k) + \sum_{\text{old}} \text{BCE}(f_k, \sigma(f^\text{old}_k))",
        r"\hat y = \arg\min_k \lVert \varphi(x) - \mu_k \rVert",
    )
    paper = (
        Published(
            {"lr": 0.03},
            stand_in="Mammoth's learning rate for iCaRL is for a loss averaged over classes, not summed. DER's stands"
            " in.",
        ),
        Published(
            {},
            on="seq-mnist",
            stand_in="The published rate, 0.1, is for a loss averaged over classes. For their sum, 0.03 stands in.",
        ),
    )
    capturable = True
    compass = {"episodic_memory": 1}
    scenarios = ("class", "task")
    limitation = "it needs every task to bring new classes"
    buffer_use = "merged"
    buffer: BalancedBuffer
    means: Tensor
    has_mean: Tensor
    not_data = ("means", "has_mean")  # they follow from the buffer

    def __init__(self, params: Params, setup: Setup) -> None:
        super().__init__(params, setup)
        self.buffer = BalancedBuffer(min(setup.buffer_size, sum(setup.task_sizes)), self.template())
        self.teacher = setup.network().requires_grad_(False)
        self.register_buffer("means", torch.zeros_like(self.working.head.weight))
        self.register_buffer("has_mean", torch.zeros(setup.outputs, dtype=torch.bool, device=setup.device))

    @classmethod
    def extra_work(cls, task: int, params: Params, setup: Setup) -> ExtraWork:
        size, classes = setup.task_sizes[task], len(setup.task_outputs[task])
        herded = min(size, classes * setup.buffer_size)  # each looks through its class
        flops = 2 * herded * setup.architecture.features * size / classes
        return ExtraWork(images=size + min(setup.buffer_size, sum(setup.task_sizes)), updates=herded / 4, flops=flops)

    def begin_task(self, data: Examples) -> None:
        self.teacher.load_state_dict(self.working.state_dict())
        self.has_mean.zero_()  # the features are about to move away from the means

    def observe(self, batch: Batch) -> Losses:
        task, logits = self.clock.task, self.working(batch.inputs)
        new, targets = self.task_masks[task] == 0, torch.zeros_like(logits).scatter_(1, batch.labels[:, None], 1)
        if task:
            targets = torch.where(new, targets, self.teacher.eval()(batch.inputs).sigmoid())
        per_class = F.binary_cross_entropy_with_logits(logits, targets, reduction="none").mean(0)
        losses = {"new classes": (per_class * new).sum()}
        if task:
            losses["old answers"] = (per_class * (self.seen_mask(task) == 0)).sum()
        return self.descend(losses)

    def end_task(self, data: Examples) -> None:
        features = F.normalize(features_of(self.working, data))
        classes = [(data.labels == label).nonzero()[:, 0] for label in data.labels.unique()]
        self.buffer.rebuild(data[torch.cat([rows[herd(features[rows], self.buffer.capacity)] for rows in classes])])
        if exemplars := self.buffer.contents:
            members = F.one_hot(exemplars.labels, self.setup.outputs).T.float()
            self.means.copy_(F.normalize(members @ F.normalize(features_of(self.working, exemplars))))
            self.has_mean.copy_(members.any(1))

    def predict(self, batch: Batch, network: str, task: int | None) -> Tensor:
        features = self.working.features(batch.inputs)
        closeness = 2 * F.normalize(features) @ self.means.T - 2  # −‖φ − μ‖², for unit vectors
        # Half the mask, so that in Task-IL a class without exemplars still beats those of other tasks.
        nearest = closeness.masked_fill(~self.has_mean, MASKED / 2)
        return torch.where(self.has_mean.any(), nearest, self.working.head(features))


def herd(features: Tensor, count: int) -> Tensor:
    """All rows, the first `count` each chosen to bring the mean of the chosen closest to the class mean."""
    mean, lengths = F.normalize(features.mean(0), dim=0), features.square().sum(1)
    shortfall, ranks = mean.clone(), torch.full_like(lengths, torch.inf)
    for rank in range(min(count, len(features))):
        best = (lengths - 2 * (features @ shortfall)).masked_fill(ranks.isfinite(), torch.inf).argmin()
        ranks[best] = rank
        shortfall += mean - features[best]
    return ranks.argsort(stable=True)

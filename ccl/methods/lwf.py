from typing import ClassVar

from torch import Tensor

from ccl.methods.base import CLEAR_TASKS, NEEDS_BOUNDARIES, Learner, Losses
from ccl.methods.paper import MNIST, Published
from ccl.methods.params import Params, param, weight
from ccl.methods.parts.batch import Batch, Examples
from ccl.methods.parts.linear_probe import features_of, fit_head
from ccl.methods.setup import ExtraWork, Setup


class LwFParams(Params):
    alpha: float = weight(1, "Weight of matching the old network's answers.", "α")
    temperature: float = param(2.0, "Softens both networks' answers before they are compared.", "T", gt=0, le=100)
    weight_decay: float = param(0.0, "Weight decay.", ge=0, le=1)  # stored with every run of LwF


class LwF(Learner):
    """As in Mammoth: new outputs are first fitted on frozen features, the teacher answers on unaugmented
    images, and the distillation is not multiplied by T². In Task-IL it is summed over the old heads.
    """

    name = "lwf"
    title = "LwF"
    colour = "#6A5ACD"
    family = "regularisation"
    summary = "Learning without forgetting: on new images, keeps the old outputs as the old network had them."
    citation = "Li and Hoiem, 2017"
    equations = (
        r"L = \text{CE}(f(c)) - \alpha \sum_{k \text{ old}} q_k \log p_k",
        r"q = \mathrm{softmax}(f_\text{old}(c) / T), \quad p = \mathrm{softmax}(f(c) / T)",
    )
    # The published penalty, 0.0005 ‖θ‖², is a weight decay of twice that.
    paper: ClassVar[tuple[Published, ...]] = (
        Published({"lr": 0.01, "alpha": 3.0, "temperature": 2.0, "weight_decay": 0.001}),
        Published({"lr": 0.03, "alpha": 1.0}, on=MNIST),
    )
    capturable = True
    scenarios = CLEAR_TASKS
    limitation = NEEDS_BOUNDARIES
    parameters_type = LwFParams
    params: LwFParams

    def __init__(self, params: LwFParams, setup: Setup) -> None:
        super().__init__(params, setup)
        self.teacher = setup.network().requires_grad_(False)

    @classmethod
    def extra_work(cls, task: int, params: Params, setup: Setup) -> ExtraWork:
        size = setup.task_sizes[task] if task and setup.scenario != "domain" else 0
        return ExtraWork(images=size, updates=setup.epochs * size / setup.batch_size)

    def begin_task(self, data: Examples) -> None:
        self.teacher.load_state_dict(self.working.state_dict())
        if self.clock.task and self.setup.scenario != "domain":  # Domain-IL brings no new outputs
            epochs = (self.dice.roll(lambda rng: rng.permutation(len(data))) for _ in range(self.setup.epochs))
            steps = ((rows, self.params.lr) for order in epochs for rows in order.split(self.setup.batch_size))
            features = features_of(self.working, data)
            fit_head(self.working.head, features, data.labels, self.task_masks[self.clock.task], steps)

    def observe(self, batch: Batch) -> Losses:
        task, features = self.clock.task, self.working.features(batch.inputs)
        logits = self.working.head(features)
        losses = {"new images": self.cross_entropy(logits + self.seen_mask(task + 1), batch)}
        if task:
            old_features = self.teacher.eval().features(Batch(batch.examples).inputs)
            old_logits = self.teacher.head(old_features)
            heads = self.task_masks[:task] if self.setup.scenario == "task" else self.seen_mask(task)[None]
            losses["old answers"] = self.params.alpha * self.distillation(logits, old_logits, heads)
            losses |= self.feature_losses(features, old_features)
        return self.descend(losses)

    def feature_losses(self, features: Tensor, old_features: Tensor) -> Losses:
        """LwF leaves the features free. EBLL does not."""
        return {}

    def distillation(self, logits: Tensor, old_logits: Tensor, heads: Tensor) -> Tensor:
        new, old = (z[:, None] / self.params.temperature + heads for z in (logits, old_logits))
        return -(old.softmax(2) * new.log_softmax(2)).sum((1, 2)).mean()

from torch import Tensor

from ccl.methods.ewc import EWC, EWCParams
from ccl.methods.importance import fisher, gradient_work
from ccl.methods.paper import MNIST, SHIFTED_MNIST, Published
from ccl.methods.params import Params, param
from ccl.methods.parts.batch import Examples
from ccl.methods.parts.optimisers import flat, trainable
from ccl.methods.setup import ExtraWork, Setup


class OnlineEWCParams(EWCParams):
    gamma: float = param(1.0, "Share of the old importance that is kept after each task.", "γ", ge=0, le=1)


class OnlineEWC(EWC):
    """As in Mammoth, the penalty has no ½ and the Fisher sum keeps only the true label's term."""

    name = "oewc"
    title = "Online EWC"
    colour = "#CC6677"
    summary = "EWC with a single anchor, at the latest weights, and a running sum of importances."
    citation = "Schwarz et al., 2018"
    equations = (
        r"L = \text{CE}(f(c)) + \lambda \sum_i \tilde F_i (\theta_i - \theta^*_i)^2",
        r"\tilde F \leftarrow \gamma \tilde F + F \text{ after each task}",
    )
    paper = (
        Published({"lr": 0.03, "strength": 10, "gamma": 1.0, "fisher_samples": 10000}),
        Published({"strength": 90, "fisher_samples": 60000}, on=MNIST),  # all of a task's images
        Published({"lr": 0.1, "strength": 0.7}, on=SHIFTED_MNIST),
    )
    capturable = True
    parameters_type = OnlineEWCParams
    penalty_factor = 1.0
    params: OnlineEWCParams

    @classmethod
    def extra_work(cls, task: int, params: Params, setup: Setup) -> ExtraWork:
        assert isinstance(params, OnlineEWCParams)
        return gradient_work(min(params.fisher_samples, setup.task_sizes[task]), setup)

    def end_task(self, data: Examples) -> None:
        self.anchor.importance.mul_(self.params.gamma).add_(self.fisher(data))
        self.anchor.position.copy_(flat(trainable(self.working)).detach())

    def fisher(self, data: Examples) -> Tensor:
        return fisher(self, data, self.params.fisher_samples, true_label=True)

from typing import ClassVar

from torch import Tensor

from ccl.mechanisms import Report
from ccl.methods.anchored import Anchored
from ccl.methods.importance import fisher, fisher_work
from ccl.methods.paper import Published
from ccl.methods.params import Params, param, weight
from ccl.methods.parts.anchor import Anchor
from ccl.methods.parts.batch import Examples
from ccl.methods.parts.optimisers import flat, trainable
from ccl.methods.setup import ExtraWork, Setup


class EWCParams(Params):
    SEARCH = {("strength",): 10}

    strength: float = weight(100, "How firmly important weights are held.", "λ")
    fisher_samples: int = param(100, "Images from which a task's Fisher information is estimated.", ge=1, le=100_000)


class EWC(Anchored):
    """Adds (λ/2) Σ F (θ − θ*)² for every finished task, with the true Fisher information of single images.

    A sum of such quadratics is one quadratic plus a constant, so only that one is kept. `Anchor` caps it.
    """

    name = "ewc"
    title = "EWC"
    colour = "#AA4499"
    summary = "Elastic weight consolidation: ties each weight to its old value, as firmly as old tasks needed it."
    citation = "Kirkpatrick et al., 2017"
    equations = (
        r"L = \text{CE}(f(c)) + \frac{\lambda}{2} \sum_{k < t} \sum_i F^k_i (\theta_i - \theta^k_i)^2",
        r"F = \mathrm{mean}_x \sum_y p(y|x)\, (\nabla \log p(y|x))^2",
    )
    paper: ClassVar[tuple[Published, ...]] = (
        Published(
            {"lr": 0.03, "strength": 20, "fisher_samples": 1000},
            stand_in="EWC has no published setting for SGD. Online EWC's stands in, with λ doubled for EWC's factor ½.",
        ),
    )
    capturable = True
    parameters_type = EWCParams
    penalty_factor = 0.5
    params: EWCParams

    def __init__(self, params: EWCParams, setup: Setup) -> None:
        super().__init__(params, setup)
        self.anchor = Anchor(self.working, self.penalty_factor * params.strength, params)

    @classmethod
    def extra_work(cls, task: int, params: Params, setup: Setup) -> ExtraWork:
        assert isinstance(params, EWCParams)
        return fisher_work(task, params.fisher_samples, setup)

    def end_task(self, data: Examples) -> None:
        fisher, weights = self.fisher(data), flat(trainable(self.working)).detach()
        self.anchor.importance += fisher
        self.anchor.position.lerp_(weights, (fisher / self.anchor.importance).nan_to_num_(1))

    def fisher(self, data: Examples) -> Tensor:
        return fisher(self, data, self.params.fisher_samples)

    def mechanism(self) -> Report | None:
        return self.anchor.report(self.working)

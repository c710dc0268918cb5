from torch import Tensor

from ccl.mechanisms import Report
from ccl.methods.anchored import Anchored
from ccl.methods.importance import gradient_work, mean_gradient_size, open_outputs
from ccl.methods.paper import Published
from ccl.methods.params import Params, param, weight
from ccl.methods.parts.anchor import Anchor
from ccl.methods.parts.batch import Examples
from ccl.methods.parts.optimisers import flat, trainable
from ccl.methods.setup import ExtraWork, Setup


class MASParams(Params):
    SEARCH = {("strength",): 10}

    strength: float = weight(1, "How firmly important weights are held.", "λ")
    importance_samples: int = param(100, "Images on which a task's importances are measured.", ge=1, le=100_000)


class MAS(Anchored):
    """Importances are measured on single images, and add up over the tasks. `Anchor` caps the penalty."""

    name = "mas"
    title = "MAS"
    colour = "#5D8A00"
    summary = "Memory aware synapses: holds the weights that the outputs are most sensitive to, and needs no labels."
    citation = "Aljundi et al., 2018"
    equations = (
        r"L = \text{CE}(f(c)) + \lambda \sum_i \Omega_i (\theta_i - \theta^*_i)^2",
        r"\Omega \leftarrow \Omega + \mathrm{mean}_x | \nabla \lVert f(x) \rVert^2 | \text{ after each task}",
    )
    paper = (
        Published(
            {"lr": 0.03, "strength": 3, "importance_samples": 1000},
            stand_in="MAS has no published setting here. Online EWC's learning rate stands in, "
            "with the λ at which De Lange et al. (2021) start their search.",
        ),
    )
    capturable = True
    parameters_type = MASParams
    params: MASParams

    def __init__(self, params: MASParams, setup: Setup) -> None:
        super().__init__(params, setup)
        self.anchor = Anchor(self.working, params.strength, params)

    @classmethod
    def extra_work(cls, task: int, params: Params, setup: Setup) -> ExtraWork:
        assert isinstance(params, MASParams)
        return gradient_work(min(params.importance_samples, setup.task_sizes[task]), setup)

    def end_task(self, data: Examples) -> None:
        is_open = open_outputs(self) == 0

        def squared_length(logits: Tensor, labels: Tensor) -> Tensor:
            return (logits * is_open).square().sum(1, keepdim=True)

        self.anchor.importance += mean_gradient_size(self, data, self.params.importance_samples, squared_length, 1)
        self.anchor.position.copy_(flat(trainable(self.working)).detach())

    def mechanism(self) -> Report | None:
        return self.anchor.report(self.working)

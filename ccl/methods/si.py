import torch
from torch import Tensor

from ccl.mechanisms import Report
from ccl.methods.base import CLEAR_TASKS, NEEDS_BOUNDARIES, Learner, Losses
from ccl.methods.paper import MNIST, SHIFTED_MNIST, Published
from ccl.methods.params import Params, param, weight
from ccl.methods.parts.anchor import Anchor
from ccl.methods.parts.batch import Batch, Examples
from ccl.methods.parts.optimisers import flat, trainable
from ccl.methods.setup import Setup


class SIParams(Params):
    SEARCH = {("strength",): 10}

    strength: float = weight(0.5, "How firmly important weights are held.", "c")
    damping: float = param(0.1, "Keeps weights that hardly moved from seeming all-important.", "ξ", gt=0, le=100)


class SI(Learner):
    """Credit is counted on the task's own gradient, without the penalty's. `Anchor` caps the penalty."""

    name = "si"
    title = "SI"
    colour = "#44AA99"
    family = "regularisation"
    summary = "Synaptic intelligence: credits each weight with the loss it removed, and holds the useful ones."
    citation = "Zenke et al., 2017"
    equations = (
        r"L = \text{CE}(f(c)) + c \sum_i \Omega_i (\theta_i - \theta^*_i)^2",
        r"\omega \leftarrow \omega - g\, \Delta\theta \text{ at each step}",
        r"\Omega \leftarrow \Omega + \omega / ((\theta - \theta^*)^2 + \xi) \text{ after each task}",
    )
    paper = (
        Published({"lr": 0.03, "strength": 0.5, "damping": 1.0}),
        Published({"lr": 0.1, "strength": 1.0, "damping": 0.9}, on=MNIST),
        Published({"damping": 1.0}, on=SHIFTED_MNIST),
        Published({"strength": 0.5}, on="permuted-mnist"),
    )
    capturable = True
    scenarios = CLEAR_TASKS
    limitation = NEEDS_BOUNDARIES
    parameters_type = SIParams
    params: SIParams
    credit: Tensor

    def __init__(self, params: SIParams, setup: Setup) -> None:
        super().__init__(params, setup)
        self.anchor = Anchor(self.working, params.strength, params)
        self.register_buffer("credit", torch.zeros_like(self.anchor.position))

    def observe(self, batch: Batch) -> Losses:
        losses = {"new images": self.cross_entropy(self.working(batch.inputs), batch)}
        gradients = task_gradients = self.optimiser.gradients(losses["new images"])
        if self.clock.task:
            losses["penalty"] = self.anchor(self.working)
            gradients = torch._foreach_add(tuple(task_gradients), tuple(self.optimiser.gradients(losses["penalty"])))
        update = self.optimiser.step(gradients)
        self.credit += self.params.lr * flat(task_gradients) * flat(update)  # −g · Δθ
        return {name: term.detach() for name, term in losses.items()}

    def end_task(self, data: Examples) -> None:
        weights = flat(trainable(self.working)).detach()
        self.anchor.importance += self.credit / ((weights - self.anchor.position).square() + self.params.damping)
        self.anchor.position.copy_(weights)
        self.credit.zero_()

    def mechanism(self) -> Report | None:
        return self.anchor.report(self.working)

from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ccl.methods.agem import Episodic
from ccl.methods.base import Losses
from ccl.methods.paper import Published
from ccl.methods.params import Params, param
from ccl.methods.parts.batch import Batch
from ccl.methods.parts.buffers import Reservoir
from ccl.methods.parts.optimisers import flat, unflat
from ccl.methods.setup import Setup

RIDGE = 1e-3  # keeps the quadratic programme solvable where two tasks' gradients are parallel


class GEMParams(Params):
    SEARCH = {("margin",): 2}

    margin: float = param(0.5, "Least share of each old task's gradient in a corrected step.", "γ", ge=0, le=100)


class GEM(Episodic):
    """With the margin of its authors' code.

    Every step takes one pass for each old task, over all of that task's stored images.
    """

    name = "gem"
    title = "GEM"
    colour = "#8C564B"
    family = "replay"
    summary = "Gradient episodic memory: bends a step as little as it can so that it hurts no old task's stored images."
    citation = "Lopez-Paz and Ranzato, 2017"
    equations = (
        r"g = \nabla \text{CE}(f(c)), \quad G_k = \nabla \text{CE}(f(b_k)) \text{ for each } k < t",
        r"g \leftarrow g + G^\top v \text{ if any } G_k \cdot g < 0",
        r"v = \arg\min_{v \ge \gamma} \lVert g + G^\top v \rVert^2",
    )
    compass = {"episodic_memory": 1}
    paper = (
        Published({"lr": 0.03, "margin": 0.5}),
        Published({"lr": 0.01, "margin": 1.0}, on="seq-mnist", buffer=200),
        Published({}, on="seq-mnist", buffer=500),
        Published({"lr": 0.1}, on="permuted-mnist"),
        Published({"lr": 0.01}, on="rotated-mnist"),
    )
    parameters_type = GEMParams
    buffer_use = "replayed"
    params: GEMParams

    def __init__(self, params: GEMParams, setup: Setup) -> None:
        super().__init__(params, setup)
        self.buffer = Reservoir(min(setup.buffer_size, sum(setup.task_sizes)), self.template())

    def observe(self, batch: Batch) -> Losses:
        remembered = [self.gradient(memory)[1] for memory in self.memories()]
        loss, g = self.gradient(batch)
        if remembered:
            old = torch.stack(remembered)
            cosine = F.cosine_similarity(old, g[None]).min()
            self.angles.note(cosine, self.clock, self.dice)
            if cosine < 0:
                g = g + corrections(old, g, self.params.margin) @ old
        self.optimiser.step(unflat(g, self.optimiser.weights))
        return {"new images": loss.detach()}

    def gradient(self, batch: Batch) -> tuple[Tensor, Tensor]:
        loss = self.cross_entropy(self.working(batch.inputs), batch)
        return loss, flat(self.optimiser.gradients(loss))

    def memories(self) -> list[Batch]:
        """Each old task's stored images, freshly augmented."""
        stored, augmentation = self.buffer.contents, self.setup.augmentation
        tasks = [stored[(stored.tasks == task).nonzero()[:, 0]] for task in stored.tasks.unique()]
        return [Batch(own, self.dice.roll(partial(augmentation.draw, count=len(own))), augmentation) for own in tasks]


def corrections(old: Tensor, g: Tensor, margin: float) -> Tensor:
    """The v ≥ margin that minimises ½ vᵀ(GGᵀ + ridge) v + (Gg)ᵀ v, as non-negative least squares in v − margin."""
    from scipy.optimize import nnls  # slow to import

    gram, overlap = (product.cpu().double().numpy() for product in (old @ old.T, old @ g))
    if not np.isfinite(gram).all() or not np.isfinite(overlap).all():  # the loop reports that the loss diverged
        return torch.zeros_like(old[:, 0])
    values, vectors = np.linalg.eigh(gram)
    roots = np.sqrt(values.clip(0) + RIDGE)
    factor = roots[:, None] * vectors.T  # factorᵀ factor = GGᵀ + ridge
    excess, _ = nnls(factor, -(vectors.T @ overlap) / roots - margin * factor.sum(1))
    return g.new_tensor(excess + margin)

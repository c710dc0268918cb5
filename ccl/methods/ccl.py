from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from ccl.methods.base import Losses, ReplayLearner
from ccl.methods.paper import MNIST, Published
from ccl.methods.params import ReplayParams, param, weight
from ccl.methods.parts.averaging import rate_and_decay, update_average
from ccl.methods.parts.batch import Batch, SecondView
from ccl.methods.setup import Setup
from ccl.vision.shape import filter_names

# The paper's ablation rows, by (shape learner, semantic memory, the two share knowledge).
ABLATIONS = {
    (True, True, False): ("without WM-IBL sharing", "mutual_sharing"),
    (False, True, False): ("without IBL", "shape_learner"),
    (True, False, True): ("without SM", "semantic_memory"),
}


class CCLParams(ReplayParams):
    ALTERNATIVES = (("horizon", "decay"),)
    LOGIT_WEIGHTS = ("shape_to_working", "working_to_shape", "semantic_to_working", "semantic_to_shape")
    SEARCH = {
        ("shape_to_working", "working_to_shape"): 3,
        ("semantic_to_working", "semantic_to_shape"): 3,
        ("horizon",): 1.5,
    }

    shape_to_working: float = weight(0.1, "How strongly the shape learner pulls the working model.", "λ")
    working_to_shape: float = weight(0.1, "How strongly the working model pulls the shape learner.", "γ")
    semantic_to_working: float = weight(0.1, "How strongly the semantic memory pulls the working model.", "λ′")
    semantic_to_shape: float = weight(0.1, "How strongly the semantic memory pulls the shape learner.", "γ′")
    horizon: float | None = param(0.7, "How far back the semantic memory reaches, in tasks.", gt=0, le=100)
    rate: float = param(0.5, "Chance that a step updates the semantic memory.", "r", gt=0, le=1)
    decay: float | None = param(None, "A fixed decay for the semantic memory, in place of a horizon.", "d", ge=0, lt=1)
    # Any name is valid here, so that a run can be read and imported without its filter's plug-in.
    shape_filter: SecondView = Field(
        "sobel",
        description="What the shape learner sees. 'rgb' is the control without shape.",
        json_schema_extra=lambda schema: schema.update(enum=[*filter_names(), "rgb"]),
    )
    shape_learner: bool = param(True, "Train the second network, on edge images.")
    semantic_memory: bool = param(True, "Keep the slow average of the working model, and predict with it.")
    mutual_sharing: bool = param(True, "Let the working model and the shape learner teach each other.")


class CCL(ReplayLearner):
    """The paper's equations, with the decay warm-up and batch-norm handling of its authors' code.

    That code departs from the paper in ways that are not followed here: it stores logits, defaults to KL,
    halves the cross-entropies, and crops an image and its shape view differently.
    """

    name = "ccl"
    title = "CCL"
    colour = "#0072B2"
    summary = (
        "The Cognitive Continual Learner: a working model on the images, a shape learner on their edges, "
        "and a slowly averaged semantic memory, which all teach one another."
    )
    citation = "Gowda et al., 2023"
    equations: ClassVar[tuple[str, ...]] = (
        r"L_W = \text{CE}(W(c)) + \text{CE}(W(b))"
        r" + \lambda\, \text{MSE}(W, I)_{c \cup b} + \lambda'\, \text{MSE}(W, S)_b",
        r"L_I = \text{CE}(I(c)) + \text{CE}(I(b))"
        r" + \gamma\, \text{MSE}(I, W)_{c \cup b} + \gamma'\, \text{MSE}(I, S)_b",
        r"\theta_S \leftarrow d\, \theta_S + (1 - d)\, \theta_W \text{ with chance } r",
        r"W: \text{ working}, \quad I: \text{ shape, on edges}, \quad S: \text{ semantic}",
    )
    paper: ClassVar[tuple[Published, ...]] = (
        Published(
            {
                "lr": 0.03,
                "shape_to_working": 0.1,
                "semantic_to_working": 0.1,
                "working_to_shape": 0.1,
                "semantic_to_shape": 0.1,
                "rate": 0.2,
                "decay": 0.999,
            }
        ),
        Published({"working_to_shape": 0.01, "semantic_to_shape": 0.01, "rate": 0.06}, on="seq-cifar100"),
        Published({"rate": 0.08}, on="seq-cifar100", buffer=500),
        Published({"working_to_shape": 0.01, "semantic_to_shape": 0.01, "rate": 0.09}, on="gcil"),
        Published({"rate": 0.2}, on="gcil", buffer=500),
        Published({"working_to_shape": 0.01, "semantic_to_shape": 0.01, "rate": 0.06}, on="dn4il"),
        Published({"rate": 0.08}, on="dn4il", buffer=500),
        Published(
            {"rate": 0.9, "decay": 0.99},
            on=MNIST,
            stand_in="CCL has no MNIST setting. Seq-CIFAR10's stands in, with the r and d of CLS-ER's stable memory.",
        ),
    )
    capturable = can_grow = True
    compass = {"multiple_models": 2, "episodic_memory": 2}
    parameters_type = CCLParams
    second_view_networks: tuple[str, ...] = ("shape",)
    params: CCLParams

    def __init__(self, params: CCLParams, setup: Setup) -> None:
        self.second_view = params.shape_filter if params.shape_learner else None  # the buffer stores it
        super().__init__(params, setup)
        if params.shape_learner:
            self.networks += ("shape",)
            # Fed RGB, a network with the same first weights would stay an exact copy, and have nothing to teach.
            self.shape = setup.network(index=int(params.shape_filter == "rgb"))
            self.optimiser = self.optimiser_for([*self.working.parameters(), *self.shape.parameters()])
        if params.semantic_memory:
            self.networks += ("semantic",)
            self.predictor = "semantic"
            self.semantic = setup.network().requires_grad_(False)
            self.pace = rate_and_decay(params.horizon, params.rate, params.decay, setup.steps_per_task)

    @classmethod
    def published_as(cls, params: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
        shape = params["shape_learner"]
        if row := ABLATIONS.get((shape, params["semantic_memory"], shape and params["mutual_sharing"])):
            lack, switch = row
            return f"{cls.title} {lack}", {switch: False}
        return super().published_as(params)

    def observe(self, batch: Batch) -> Losses:
        p, new = self.params, len(batch)
        replay = self.recall()
        both = batch + replay

        working = self.working(both.inputs)
        losses = {"working: labels": self.supervised(working, batch, replay)}
        if p.shape_learner:
            shape = self.shape(both.shapes)
            losses["shape: labels"] = self.supervised(shape, batch, replay)
            if p.mutual_sharing:
                losses["working ← shape"] = p.shape_to_working * F.mse_loss(working, shape.detach())
                losses["shape ← working"] = p.working_to_shape * F.mse_loss(shape, working.detach())
        if p.semantic_memory:
            # Without a replay batch, the memory still needs a pass to gather batch-norm statistics.
            semantic = self.semantic(both.inputs[new:] if replay else both.inputs)
            if replay:
                losses["working ← semantic"] = p.semantic_to_working * F.mse_loss(working[new:], semantic)
            if replay and p.shape_learner:
                losses["shape ← semantic"] = p.semantic_to_shape * F.mse_loss(shape[new:], semantic)

        losses = self.descend(losses)  # each term reaches one network, so one backward pass serves both
        self.remember(batch)
        if p.semantic_memory:
            update_average(self.semantic, self.working, *self.pace, self.clock, self.dice)
        return losses

    def supervised(self, logits: Tensor, batch: Batch, replay: Batch | None) -> Tensor:
        loss = self.cross_entropy(logits[: len(batch)], batch)
        return loss + self.cross_entropy(logits[len(batch) :], replay) if replay else loss

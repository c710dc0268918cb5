from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from ccl.methods.base import Losses, ReplayLearner
from ccl.methods.paper import MNIST, Published
from ccl.methods.params import MAX_WEIGHT, ReplayParams, param, recipe, weight
from ccl.methods.parts.averaging import rate_and_decay, update_average
from ccl.methods.parts.batch import Batch, SecondView
from ccl.methods.setup import Setup
from ccl.vision.shape import filter_names

ByNetwork = dict[str, Tensor]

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
    # Where the authors' code departs from their paper. The defaults are the paper's.
    alpha: float = recipe(
        0.0, "Weight of matching stored logits, which the authors' code adds from DER++.", ge=0, le=MAX_WEIGHT
    )
    beta: float = recipe(
        0.0, "Weight of a second replay batch, which the authors' code adds from DER++.", ge=0, le=MAX_WEIGHT
    )
    distance: Literal["mse", "kl"] = recipe("mse", "How logits are held to each other. The authors' code uses 'kl'.")
    one_mean: bool = recipe(
        False, "Take one mean cross-entropy over new and replayed images, as the authors' code does."
    )
    one_crop: bool = recipe(True, "Crop and flip an image and its shape view alike. The authors' code does not.")
    one_pass: bool = recipe(
        True, "Pass replayed images only with the new ones. The authors' code also passes them alone."
    )


class CCL(ReplayLearner):
    """The paper's equations, with the decay warm-up and batch-norm handling of its authors' code.

    That code departs from the paper. For its step, set alpha and beta, distance=kl, one_mean=true, one_crop=false
    and one_pass=false. Its shape view is not followed: that swaps red and blue, blurs more, and does not enlarge
    images of 64 pixels. On CIFAR-100 and GCIL its r differs from the preprint's, which is taken here.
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
        self.learners = ("working", "shape") if params.shape_learner else ("working",)
        self.stores_logits = params.alpha > 0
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

    def blank_logits(self) -> Tensor:
        return torch.stack([super().blank_logits()] * len(self.learners), 2)

    def observe(self, batch: Batch) -> Losses:
        p, new = self.params, len(batch)
        replay = self.recall()
        views = self.views(batch + replay)
        logits = self.answers(views)

        losses = {f"{name}: labels": self.supervised(logits[name], batch, replay) for name in logits}
        if p.shape_learner and p.mutual_sharing:
            losses["working ← shape"] = p.shape_to_working * self.distance(logits["working"], logits["shape"])
            losses["shape ← working"] = p.working_to_shape * self.distance(logits["shape"], logits["working"])
        if replay:
            old = {name: view[new:] for name, view in views.items()}
            replayed = {name: z[new:] for name, z in logits.items()} if p.one_pass else self.answers(old)
            if p.semantic_memory:
                semantic = self.semantic(old["working"])
                pulls = {"working": p.semantic_to_working, "shape": p.semantic_to_shape}
                losses |= {
                    f"{name} ← semantic": pulls[name] * self.distance(z, semantic) for name, z in replayed.items()
                }
            losses |= self.derpp_terms(replayed, replay)
        elif p.semantic_memory:
            self.semantic(views["working"])  # gathers batch-norm statistics

        losses = self.descend(losses)  # each term reaches one network, so one backward pass serves both
        self.remember(batch, torch.stack(list(logits.values()), 2)[:new] if self.stores_logits else None)
        if p.semantic_memory:
            update_average(self.semantic, self.working, *self.pace, self.clock, self.dice)
        return losses

    def views(self, batch: Batch) -> ByNetwork:
        """What each learner sees of the batch."""
        if not self.params.shape_learner:
            return {"working": batch.inputs}
        second = batch if self.params.one_crop else self.augmented(batch.examples)
        return {"working": batch.inputs, "shape": second.shapes}

    def answers(self, views: ByNetwork) -> ByNetwork:
        return {name: self.get_submodule(name)(view) for name, view in views.items()}

    def supervised(self, logits: Tensor, batch: Batch, replay: Batch | None) -> Tensor:
        if self.params.one_mean:
            return self.cross_entropy(logits, batch + replay)
        loss = self.cross_entropy(logits[: len(batch)], batch)
        return loss + self.cross_entropy(logits[len(batch) :], replay) if replay else loss

    def distance(self, logits: Tensor, teacher: Tensor) -> Tensor:
        if self.params.distance == "kl":
            return F.kl_div(logits.log_softmax(1), teacher.detach().softmax(1), reduction="batchmean")
        return F.mse_loss(logits, teacher.detach())

    def derpp_terms(self, replayed: ByNetwork, replay: Batch) -> Losses:
        """Each learner is held to its own stored logits, and learns the labels of a second replay batch."""
        p, losses = self.params, {}
        if (stored := replay.examples.logits) is not None:
            for (name, logits), own in zip(replayed.items(), stored.unbind(2), strict=True):
                losses[f"{name}: stored logits"] = p.alpha * F.mse_loss(logits, own)
        if p.beta and (second := self.recall()):
            for name, logits in self.answers(self.views(second)).items():
                losses[f"{name}: second replay"] = p.beta * self.cross_entropy(logits, second)
        return losses

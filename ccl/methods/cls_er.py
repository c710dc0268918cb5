import torch
from torch import Tensor
from torch.nn import functional as F

from ccl.methods.base import Losses, ReplayLearner
from ccl.methods.paper import MNIST, Published
from ccl.methods.params import ReplayParams, param, weight
from ccl.methods.parts.averaging import rate_and_decay, update_average
from ccl.methods.parts.batch import Batch
from ccl.methods.setup import Setup


class CLSERParams(ReplayParams):
    ALTERNATIVES = (("plastic_horizon", "plastic_decay"), ("stable_horizon", "stable_decay"))
    LOGIT_WEIGHTS = ("consistency",)
    SEARCH = {("consistency",): 3, ("stable_horizon",): 1.5, ("plastic_horizon",): 3}

    consistency: float = weight(0.15, "Weight of agreeing with the memories on replayed images.", "λ")
    plastic_horizon: float | None = param(0.2, "How far back the plastic memory reaches, in tasks.", gt=0, le=100)
    stable_horizon: float | None = param(0.7, "How far back the stable memory reaches, in tasks.", gt=0, le=100)
    plastic_rate: float = param(0.9, "Chance that a step updates the plastic memory.", "rₚ", gt=0, le=1)
    stable_rate: float = param(0.5, "Chance that a step updates the stable memory.", "rₛ", gt=0, le=1)
    plastic_decay: float | None = param(None, "A fixed decay, in place of the plastic horizon.", ge=0, lt=1)
    stable_decay: float | None = param(None, "A fixed decay, in place of the stable horizon.", ge=0, lt=1)


class CLSER(ReplayLearner):
    name = "cls-er"
    title = "CLS-ER"
    colour = "#56B4E9"
    summary = "Replay with a fast and a slow average of the network; the surer of the two teaches it."
    citation = "Arani et al., 2022"
    equations = (
        r"L = \text{CE}(f(c \cup b)) + \lambda\, \text{MSE}(f(b), \bar z_b)",
        r"\bar z_b: \text{ the logits of the memory that is surer of the label}",
        r"\theta_M \leftarrow d\, \theta_M + (1 - d)\, \theta \text{ with chance } r, \text{ for each memory } M",
    )
    paper = (
        Published(
            {
                "lr": 0.1,
                "consistency": 0.15,
                "plastic_rate": 0.3,
                "stable_rate": 0.1,
                "plastic_decay": 0.999,
                "stable_decay": 0.999,
            }
        ),
        Published({"plastic_rate": 0.9}, buffer=500),
        Published(
            {"consistency": 0.1, "plastic_rate": 0.7, "stable_rate": 0.6},
            on="gcil",
            stand_in="The values for buffer 200 are the CLS-ER code's for the long-tailed stream.",
        ),
        Published({}, on="gcil", buffer=500),
        Published({"lr": 0.05, "consistency": 0.1, "plastic_rate": 0.08, "stable_rate": 0.04}, on="dn4il"),
        Published({"stable_rate": 0.05}, on="dn4il", buffer=500),
        Published(
            {
                "lr": 0.03,
                "consistency": 2.0,
                "plastic_rate": 1.0,
                "stable_rate": 0.9,
                "plastic_decay": 0.99,
                "stable_decay": 0.99,
                "replay_batch_size": 128,
            },
            on=MNIST,
        ),
        Published({"lr": 0.1, "replay_batch_size": 32}, on=MNIST, buffer=500),
    )
    capturable = can_grow = True
    revision = 2
    compass = {"multiple_models": 2, "episodic_memory": 2}
    parameters_type = CLSERParams
    networks = ("working", "plastic", "stable")
    predictor = "stable"
    params: CLSERParams

    def __init__(self, params: CLSERParams, setup: Setup) -> None:
        super().__init__(params, setup)
        self.plastic = setup.network().requires_grad_(False)
        self.stable = setup.network().requires_grad_(False)
        steps = setup.steps_per_task
        self.plastic_pace = rate_and_decay(params.plastic_horizon, params.plastic_rate, params.plastic_decay, steps)
        self.stable_pace = rate_and_decay(params.stable_horizon, params.stable_rate, params.stable_decay, steps)

    def observe(self, batch: Batch) -> Losses:
        replay = self.recall()
        # Without a replay batch, the memories still need a pass to gather batch-norm statistics.
        target = self.surer_memory(replay or batch)
        losses = {}
        if replay:
            losses["consistency"] = self.params.consistency * F.mse_loss(self.working(replay.inputs), target)
        both = batch + replay
        losses["new and replayed images"] = self.cross_entropy(self.working(both.inputs), both)
        losses = self.descend(losses)
        self.remember(batch)
        update_average(self.plastic, self.working, *self.plastic_pace, self.clock, self.dice)
        update_average(self.stable, self.working, *self.stable_pace, self.clock, self.dice)
        return losses

    def surer_memory(self, batch: Batch) -> Tensor:
        """For each image, the logits of the memory that gives its true class the higher probability."""
        plastic, stable = self.plastic(batch.inputs), self.stable(batch.inputs)
        ruled = (self.within_task(z, batch) for z in (plastic, stable))
        plastic_chance, stable_chance = (z.softmax(1).gather(1, batch.labels[:, None]) for z in ruled)
        return torch.where(stable_chance > plastic_chance, stable, plastic)

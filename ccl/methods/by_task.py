"""What the structural methods share: each is told an image's task, and uses the part of itself that belongs to it."""

from collections.abc import Iterable
from typing import ClassVar

from torch import nn

from ccl.methods.base import Losses, Method
from ccl.methods.parts.batch import Batch
from ccl.networks.transfer import Use


class ByTask(Method):
    family = "structure"
    scenarios = ("task",)
    transfers: ClassVar[tuple[Use, ...]] = ("mlp",)


class NetworkPerTask(ByTask):
    """All the networks are built at the start, since forward transfer scores a task before it begins."""

    compass = {"multiple_models": 1}

    def take(self, networks: Iterable[nn.Module]) -> None:
        self.working = nn.ModuleList(networks)
        self.optimisers = [self.optimiser_for(network.parameters()) for network in self.working]
        self.optimiser = nn.ModuleList(self.optimisers)  # so that their momentum is saved

    def observe(self, batch: Batch) -> Losses:
        loss = self.cross_entropy(self.predict(batch, "working", self.clock.task), batch)
        self.optimisers[self.clock.task].minimise(loss)
        return {"new images": loss.detach()}

    def not_begun(self) -> list[nn.Module]:
        return [*self.working[self.clock.task + 1 :], *self.optimisers[self.clock.task + 1 :]]

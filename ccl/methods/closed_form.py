"""What NCM, SLDA and RanPAC share: fixed features, sums that one pass gathers, and a head that is solved for."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ccl.methods.base import MASKED, Losses, Method
from ccl.methods.params import Params, Rule, Schedule
from ccl.methods.parts.batch import Batch, Examples
from ccl.methods.setup import Phase, Setup


class ClosedFormParams(Params):
    """Nothing descends a gradient here. As class variables, the optimiser's parameters are no longer settings."""

    lr: ClassVar[float] = 0  # type: ignore[misc]
    optimiser: ClassVar[Rule] = "sgd"  # type: ignore[misc]
    momentum: ClassVar[float] = 0  # type: ignore[misc]
    weight_decay: ClassVar[float] = 0  # type: ignore[misc]
    schedule: ClassVar[Schedule] = "constant"  # type: ignore[misc]


class ClosedForm(Method):
    """On a backbone that is not pretrained, the features are those of its random first weights."""

    family = "statistics"
    transfers = ("linear",)
    transfer_limitation = "its sums hold only while the features stay as they are"
    extra_state: ClassVar[tuple[str, ...]] = ("counts", "sums", "is_solved")
    parameters_type: ClassVar[type[Params]] = ClosedFormParams
    own_protocol = {"network": "{} with its random first weights", "augmentation": "no augmentation"}
    solves_any_time: ClassVar[bool] = True  # or only at the end of a task

    def __init__(self, params: Params, setup: Setup) -> None:
        super().__init__(params, setup)
        self.working = setup.network().requires_grad_(False).eval()
        self.scores: nn.Linear = self.working.head
        # In float64 the order of the images does not show in the sums. Apple's GPUs lack it, so they stay on the CPU.
        self.counts = torch.zeros(setup.outputs, dtype=torch.float64)
        self.sums = torch.zeros(setup.outputs, self.scores.in_features, dtype=torch.float64)
        self.is_solved = True

    @classmethod
    def phases(cls, task: int, epochs: int, params: Params) -> Sequence[Phase]:
        return [Phase("train", 1)]

    def take_over(self, earlier: Self) -> None:
        super().take_over(earlier)
        self.set_head()

    def train(self, mode: bool = True) -> Self:
        return super().train(False)  # or batch norm would move the features

    @property
    def means(self) -> Tensor:
        return self.sums / self.counts.clamp_min(1)[:, None]

    def features_of(self, examples: Examples) -> Tensor:
        return self.working.features(Batch(examples).inputs)  # unaugmented

    def observe(self, batch: Batch) -> Losses:
        features, labels = self.features_of(batch.examples), batch.labels.cpu()
        exact, members = features.cpu().double(), F.one_hot(labels, self.setup.outputs).double()
        self.counts += members.sum(0)
        self.sums += members.T @ exact
        self.gather(features, batch.labels)
        self.is_solved = False
        return {"distance from the class mean": (exact - self.means[labels]).norm(dim=1).mean()}

    def gather(self, features: Tensor, labels: Tensor) -> None:
        """Add a batch to whatever is kept besides each class's count and sum."""

    @abstractmethod
    def solve(self) -> tuple[Tensor, Tensor]:
        """The head's weights, a row for each class, and its biases."""

    def predict(self, batch: Batch, network: str, task: int | None) -> Tensor:
        if self.solves_any_time and not self.is_solved:
            self.set_head()
        return self.working(batch.inputs)

    def end_task(self, data: Examples) -> None:
        self.set_head()

    def set_head(self) -> None:
        weights, biases = self.solve()
        self.scores.weight.copy_(weights.float())
        # Half the mask, so that in Task-IL a class without images still beats those of other tasks.
        self.scores.bias.copy_(biases.masked_fill(self.counts == 0, MASKED / 2).float())
        self.is_solved = True

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ccl.methods.closed_form import ClosedForm, ClosedFormParams
from ccl.methods.paper import Published
from ccl.methods.params import Params, param
from ccl.methods.parts.batch import Examples
from ccl.methods.setup import ExtraWork, Setup
from ccl.randomness import stream

RIDGES = 10.0 ** torch.arange(-3, 2.1, 0.5, dtype=torch.float64)  # as multiples of the mean of G's diagonal
CHOOSING_IMAGES, FITTED_SHARE = 600, 0.8


class RanPACParams(ClosedFormParams):
    SEARCH = {("columns",): 2.0}

    columns: int = param(2000, "Random features. The sums take 4 bytes times its square.", "M", ge=1, le=20_000)
    ridge: float | None = param(None, "The ridge. If not set, held-out training images choose it.", "λ", gt=0, le=1e12)


class RanPAC(ClosedForm):
    """The paper's second phase. As in its authors' code, the ridge is chosen anew after each task: it is fitted on
    four fifths of that task's images, and judged by the squared error on the rest.

    Departures: the backbone is not adapted on the first task. At most 600 images choose the ridge, among values
    that follow the features' scale.
    """

    name = "ranpac"
    title = "RanPAC"
    colour = "#C2571A"
    summary = "Widens the features by a fixed random layer, and solves for the head from sums that never forget."
    citation = "McDonnell et al., 2023"
    can_grow = True
    equations = (
        r"h = \mathrm{ReLU}(W \varphi(x)), \quad W_{ij} \sim \mathcal N(0, 1)",
        r"G = \sum h h^\top, \quad C = \sum h y^\top",
        r"\hat y = \arg\max\, h^\top (G + \lambda I)^{-1} C",
    )
    paper = (Published({"columns": 10_000}),)
    solves_any_time = False
    extra_state = (*ClosedForm.extra_state, "ridge")
    parameters_type = RanPACParams
    params: RanPACParams
    gram: Tensor
    targets: Tensor
    not_data = ("counts", "sums")  # they serve the chart of its loss

    def __init__(self, params: RanPACParams, setup: Setup) -> None:
        super().__init__(params, setup)
        projection = nn.Linear(self.scores.in_features, params.columns, bias=False)
        drawn = stream(setup.seed, "projection").standard_normal(projection.weight.shape, np.float32)
        projection.weight.data = torch.from_numpy(drawn)
        self.scores = nn.Linear(params.columns, setup.outputs)
        self.head = nn.Sequential(projection, nn.ReLU(), self.scores).requires_grad_(False)
        self.working.add_module("head", self.head)
        self.ridge = 1.0
        self.register_buffer("gram", torch.zeros(params.columns, params.columns))
        self.register_buffer("targets", torch.zeros(params.columns, setup.outputs))

    def widened(self, features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        return self.head[0](features).relu(), F.one_hot(labels, self.setup.outputs).float()

    def gather(self, features: Tensor, labels: Tensor) -> None:
        wide, wanted = self.widened(features, labels)
        self.gram.addmm_(wide.T, wide)
        self.targets.addmm_(wide.T, wanted)

    @classmethod
    def extra_work(cls, task: int, params: Params, setup: Setup) -> ExtraWork:
        assert isinstance(params, RanPACParams)
        images = 0 if params.ridge else min(CHOOSING_IMAGES, setup.task_sizes[task])
        return ExtraWork(images=images, flops=2 * params.columns**3 + 4 * images**2 * (params.columns + 5 * images))

    def end_task(self, data: Examples) -> None:
        self.ridge = self.params.ridge or self.chosen_ridge(data)
        self.set_head()

    def solve(self) -> tuple[Tensor, Tensor]:
        gram = self.gram.cpu().double()
        gram.diagonal().add_(self.ridge)
        return torch.linalg.solve(gram, self.targets.cpu().double()).T, torch.zeros_like(self.counts)

    def chosen_ridge(self, data: Examples) -> float:
        sample = data[self.dice.roll(lambda rng: rng.permutation(len(data))[:CHOOSING_IMAGES])]
        features = torch.cat([self.features_of(sample[row : row + 32]) for row in range(0, len(sample), 32)])
        wide, wanted = (part.cpu().double() for part in self.widened(features, sample.labels))
        fitted = max(int(FITTED_SHARE * len(wide)), 1)
        # Solved among the images, which are fewer than the columns, and for all ridges at once.
        strengths, directions = torch.linalg.eigh(wide[:fitted] @ wide[:fitted].T)
        reach, goal = wide[fitted:] @ wide[:fitted].T @ directions, directions.T @ wanted[:fitted]
        ridges = RIDGES.flip(0) * strengths.sum().clamp_min(1e-12) / self.params.columns  # a tie goes to the safest
        errors = [(reach / (strengths + ridge) @ goal - wanted[fitted:]).square().sum() for ridge in ridges]
        return float(ridges[torch.stack(errors).argmin()])

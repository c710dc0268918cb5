import torch
from torch import Tensor

from ccl.errors import UserError
from ccl.methods.closed_form import ClosedForm, ClosedFormParams
from ccl.methods.params import Params, param
from ccl.methods.setup import ExtraWork, Setup

MAX_FEATURES = 4096  # their covariance takes 134 MB


class SLDAParams(ClosedFormParams):
    SEARCH = {("shrinkage",): 4.0}

    shrinkage: float = param(0.1, "Added to every variance, as a share of their mean.", "ε", ge=1e-8, le=1000)


class SLDA(ClosedForm):
    """Departures: the authors' running covariance depends a little on the order of the images. Here it comes from
    sums, so it is batch LDA's in any order. Their shrinkage is absolute; this one suits features of any scale.
    """

    name = "slda"
    title = "SLDA"
    colour = "#1B7F79"
    summary = "Streaming linear discriminant analysis: keeps each class's mean feature, and one covariance for all."
    citation = "Hayes and Kanan, 2020"
    can_grow = True
    equations = (
        r"\Sigma = \mathrm{mean}\, (\varphi(x) - \mu_y)(\varphi(x) - \mu_y)^\top",
        r"w_k = (\Sigma + \varepsilon \bar\sigma^2 I)^{-1} \mu_k",
        r"\hat y = \arg\max_k\, w_k \cdot \varphi(x) - \tfrac12 w_k \cdot \mu_k",
    )
    extra_state = (*ClosedForm.extra_state, "products")
    parameters_type = SLDAParams
    params: SLDAParams

    def __init__(self, params: SLDAParams, setup: Setup) -> None:
        super().__init__(params, setup)
        if (features := self.scores.in_features) > MAX_FEATURES:
            raise UserError(
                f"SLDA takes at most {MAX_FEATURES:,} features, and this backbone gives {features:,} for these images. "
                "Use smaller images or a pretrained backbone."
            )
        self.products = torch.zeros(features, features, dtype=torch.float64)

    def gather(self, features: Tensor, labels: Tensor) -> None:
        exact = features.cpu().double()
        self.products.addmm_(exact.T, exact)

    @classmethod
    def extra_work(cls, task: int, params: Params, setup: Setup) -> ExtraWork:
        return ExtraWork(flops=setup.architecture.features**3)

    def solve(self) -> tuple[Tensor, Tensor]:
        means = self.means
        covariance = (self.products - means.T @ self.sums) / self.counts.sum()
        # With one image of each class there is no spread yet, and this becomes the nearest mean.
        variance = covariance.diagonal().mean().clamp_min(1e-6 * means.square().mean() + 1e-30)
        covariance.diagonal().add_(self.params.shrinkage * variance)
        weights = torch.cholesky_solve(means.T, torch.linalg.cholesky(covariance)).T
        return weights, -(weights * means).sum(1) / 2

import torch
from torch import Tensor
from torch.nn import functional as F

from ccl.methods.closed_form import ClosedForm


class NCM(ClosedForm):
    """Nearness is the cosine, as in RanPAC's NCM baseline. Mensink et al. learn a metric, which is left out."""

    name = "ncm"
    title = "NCM"
    colour = "#8C6BB1"
    summary = "Nearest class mean: keeps each class's mean feature, and answers with the nearest. Nothing is trained."
    citation = "Mensink et al., 2013"
    can_grow = True
    equations = (r"\mu_k = \mathrm{mean}_{y = k}\, \varphi(x)", r"\hat y = \arg\max_k \cos(\varphi(x), \mu_k)")

    def solve(self) -> tuple[Tensor, Tensor]:
        return F.normalize(self.means), torch.zeros_like(self.counts)

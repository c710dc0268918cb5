from torch import Tensor

from ccl.mechanisms import Report
from ccl.methods.imm_mean import IMMParams, MeanIMM
from ccl.methods.importance import fisher, fisher_work
from ccl.methods.params import Params, param
from ccl.methods.parts import reports
from ccl.methods.parts.batch import Examples
from ccl.methods.parts.optimisers import flat, trainable
from ccl.methods.setup import ExtraWork, Setup

EPSILON = 1e-8  # a weight that no task needs gets the plain mean


class ModeIMMParams(IMMParams):
    fisher_samples: int = param(100, "Images from which a task's Fisher information is estimated.", ge=1, le=100_000)


class ModeIMM(MeanIMM):
    """As mean-IMM, with the true Fisher information of single images as each task's precision.

    The importances hold nothing still during training. They count only when the solutions are merged.
    """

    name = "imm-mode"
    title = "Mode-IMM"
    colour = "#7A3E9D"
    summary = "IMM that merges each weight by how much each task needed it."
    citation = MeanIMM.citation
    equations = (
        MeanIMM.equations[0],
        r"\theta_\text{merged} = \sum_{k \le t} F^k \theta^k \Big/ \sum_{k \le t} F^k, \text{ weight by weight}",
    )
    capturable = True
    parameters_type = ModeIMMParams
    params: ModeIMMParams

    @classmethod
    def extra_work(cls, task: int, params: Params, setup: Setup) -> ExtraWork:
        assert isinstance(params, ModeIMMParams)
        return fisher_work(task, params.fisher_samples, setup)

    def precision(self, data: Examples) -> Tensor:
        return fisher(self, data, self.params.fisher_samples) + EPSILON

    def mechanism(self) -> Report | None:
        """IMM is the exception: it holds all weights alike, and their importance counts only in the merge."""
        if not self.clock.task:
            return None
        return reports.importance(self.total_precision, flat(trainable(self.working)) - self.anchor.position)

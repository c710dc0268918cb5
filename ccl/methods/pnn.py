from functools import partial

import torch
from torch import Tensor

from ccl.mechanisms import Report
from ccl.methods.by_task import NetworkPerTask
from ccl.methods.paper import MNIST, Published
from ccl.methods.params import Params
from ccl.methods.parts import reports
from ccl.methods.parts.batch import Batch
from ccl.methods.setup import Setup
from ccl.networks.progressive import Adapter, Column
from ccl.randomness import stream

MAX_FIRST_GAIN = 0.1


class PNN(NetworkPerTask):
    name = "pnn"
    title = "PNN"
    colour = "#117733"
    summary = "Progressive networks: a new column for each task, which reads the frozen columns before it."
    citation = "Rusu et al., 2016"
    equations = (
        r"h^t_l = \mathrm{ReLU}\big(W_l h^t_{l-1} + U_l\, \mathrm{ReLU}(V_l (a \odot h^{<t}_{l-1}))\big)",
        r"L = \text{CE}(f_t(c)), \text{ with the earlier columns frozen}",
    )
    paper = (
        Published({"lr": 0.03}),
        Published({"lr": 0.1}, on=MNIST),
    )
    capturable = True
    limitation = "it must be told an image's task to pick the column"
    transfer_limitation = "its columns read one another at every layer, which a pretrained network does not allow"

    def __init__(self, params: Params, setup: Setup) -> None:
        super().__init__(params, setup)
        make = partial(Column, setup.architecture, setup.outputs, setup.bf16)
        self.columns = [setup.build(partial(make, task), index=task) for task in range(len(setup.task_sizes))]
        self.take(self.columns)
        rng = stream(setup.seed, "gains")
        for adapter in self.modules():
            if isinstance(adapter, Adapter):
                adapter.gain.data.copy_(torch.from_numpy(rng.uniform(0, MAX_FIRST_GAIN, adapter.gain.shape)))

    def predict(self, batch: Batch, network: str, task: int | None) -> Tensor:
        assert task is not None
        earlier: list[list[Tensor]] = []
        with torch.no_grad():
            for frozen in self.columns[:task]:
                earlier.append(frozen.eval().activations(batch.inputs, earlier))  # batch norm is frozen too
        column = self.columns[task]
        return column.logits(column.activations(batch.inputs, earlier), earlier)

    def mechanism(self) -> Report:
        """A task reads its own column and all before it. Those still to be added count as free."""
        uses = torch.ones(self.clock.task + 1, len(self.columns), dtype=torch.bool).tril()
        return reports.ownership("units", [uses] * len(self.setup.architecture.widths))

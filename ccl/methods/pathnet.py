import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from ccl.mechanisms import Report
from ccl.methods.base import Losses
from ccl.methods.by_task import ByTask
from ccl.methods.paper import Published
from ccl.methods.params import Params, param
from ccl.methods.parts import reports
from ccl.methods.parts.batch import Batch, Examples
from ccl.methods.setup import Phase, Setup
from ccl.networks import taps

Genotype = list[list[int]]  # for each layer, the modules that it goes through

MAX_JUMP = 2  # of a mutation, in modules


class PathNetParams(Params):
    modules: int = param(10, "Modules in each layer.", "M", ge=1, le=100)
    path_width: int = param(3, "Most modules of a layer that a path goes through.", "N", ge=1, le=100)
    module_size: float = param(0.2, "Width of a module, as a share of the backbone's.", gt=0, le=1)
    population: int = param(4, "Paths that compete.", ge=2, le=1000)
    trial_steps: int = param(8, "Steps for which a path is trained in a tournament.", "T", ge=1, le=10_000)


class PathNet(ByTask):
    """The paper's serial tournament. A module is a narrow stage of the backbone, and each task has its own head.

    Departures: a path's fitness is its loss, not its accuracy, while it trains. Evolution lasts for the run's
    epochs, not until a threshold is reached. A winner stays on for the next tournament, and the last one then
    trains alone for a quarter as long.
    """

    name = "pathnet"
    title = "PathNet"
    colour = "#E07B00"
    summary = "Evolves a path through a grid of small modules for each task, and then freezes the modules on it."
    citation = "Fernando et al., 2017"
    equations = (
        r"h_l = \sum_{m \in \text{path}_l} \mathrm{ReLU}(W_{l,m} h_{l-1})",
        r"\text{train two paths for } T \text{ steps each; a mutated copy of the winner replaces the loser}",
    )
    paper = (
        Published(
            {"lr": 0.03, "modules": 10, "path_width": 3, "population": 64, "trial_steps": 50},
            stand_in="PathNet has no published setting here. PNN's learning rate stands in, with the paper's grid.",
        ),
    )
    limitation = "it must be told an image's task to pick the path"
    transfer_limitation = "its modules are narrow stages, for which there are no pretrained weights"
    extra_state = ("paths", "population", "rivals", "totals")
    parameters_type = PathNetParams
    params: PathNetParams
    not_data = ("paths", "population")

    def __init__(self, params: PathNetParams, setup: Setup) -> None:
        super().__init__(params, setup)
        self.narrow = setup.architecture_at(math.ceil(params.module_size * setup.architecture.widths[0]))
        self.grid = [[self.fresh(depth, m) for m in range(params.modules)] for depth in range(len(self.narrow.stages))]
        make_head = partial(nn.Linear, self.narrow.features, setup.outputs)
        self.heads = nn.ModuleList(setup.build(make_head, "head", task) for task in range(len(setup.task_sizes)))
        self.working = nn.ModuleList(module for layer in self.grid for module in layer)
        self.optimisers = {part: self.optimiser_for(part.parameters()) for part in (*self.working, *self.heads)}
        self.optimiser = nn.ModuleList(self.optimisers.values())  # so that their momentum is saved
        self.paths: list[Genotype] = []  # of each task so far; the last is the one in training
        self.population: list[Genotype] = []
        self.rivals: list[int] = []  # the tournament's two places in the population
        self.totals = [0.0, 0.0]  # and their losses in it

    def fresh(self, depth: int, module: int) -> nn.Module:
        return self.setup.build(self.narrow.stages[depth], f"layer {depth}", module)

    @classmethod
    def phases(cls, task: int, epochs: int, params: Params) -> Sequence[Phase]:
        return [Phase("evolve", epochs), Phase("settle", math.ceil(epochs / 4))]

    def modules_on(self, paths: Sequence[Genotype]) -> list[nn.Module]:
        return [layer[m] for depth, layer in enumerate(self.grid) for m in sorted({m for p in paths for m in p[depth]})]

    def begin_task(self, data: Examples) -> None:
        p, frozen = self.params, self.modules_on(self.paths)
        for depth, layer in enumerate(self.grid):
            for place, module in enumerate(layer):
                if module not in frozen:
                    module.load_state_dict(self.fresh(depth, place).state_dict())
                    self.optimisers[module].reset()
        self.population = self.dice.rng.integers(p.modules, size=(p.population, len(self.grid), p.path_width)).tolist()
        self.paths.append(self.population[0])
        self.rivals = [0, 1]

    def begin_phase(self, name: str, data: Examples) -> None:
        if name == "settle":
            self.paths[-1] = self.population[self.rivals[0]]

    def observe(self, batch: Batch) -> Losses:
        task, steps = self.clock.task, self.params.trial_steps
        turn, taken = divmod(self.clock.task_steps % (2 * steps), steps)
        if self.clock.phase == "evolve":
            self.paths[-1] = self.population[self.rivals[turn]]
        frozen = self.modules_on(self.paths[:-1])
        for module in frozen:
            module.eval()  # batch norm is frozen too
        loss = self.cross_entropy(self.predict(batch, "working", task), batch)
        learners = [part for part in (*self.modules_on(self.paths[-1:]), self.heads[task]) if part not in frozen]
        optimisers = [self.optimisers[part] for part in learners]
        gradients = iter(torch.autograd.grad(loss, [weight for own in optimisers for weight in own.weights]))
        for optimiser in optimisers:
            optimiser.step([next(gradients) for _ in optimiser.weights])
        if self.clock.phase == "evolve":
            self.totals[turn] = loss.item() + (self.totals[turn] if taken else 0)
            if (turn, taken) == (1, steps - 1):
                self.select(self.dice.rng)
        return {"new images": loss.detach()}

    def select(self, rng: np.random.Generator) -> None:
        """End a tournament. Its winner meets another path of the population in the next."""
        winner, loser = self.rivals if self.totals[0] <= self.totals[1] else self.rivals[::-1]
        genes = np.array(self.population[winner])
        jumps = rng.integers(-MAX_JUMP, MAX_JUMP + 1, genes.shape) * (rng.random(genes.shape) < 1 / genes.size)
        self.population[loser] = ((genes + jumps) % self.params.modules).tolist()
        self.rivals = [winner, int(rng.choice([place for place in range(len(self.population)) if place != winner]))]

    def predict(self, batch: Batch, network: str, task: int | None) -> Tensor:
        assert task is not None
        path = self.paths[min(task, len(self.paths) - 1)]  # a task that has not begun has no path of its own
        with torch.autocast(batch.inputs.device.type, torch.bfloat16, self.setup.bf16, cache_enabled=False):
            maps = self.narrow.entry(batch.inputs)
            for depth, (layer, chosen) in enumerate(zip(self.grid, path, strict=True), 1):
                maps = torch.stack([layer[m](maps).relu() for m in sorted(set(chosen))]).sum(0)
                taps.note(f"stage {depth}", maps)
        return self.heads[task](taps.note(taps.FEATURES, self.narrow.pool(maps).float()))

    def mechanism(self) -> Report:
        places = range(self.params.modules)
        uses = [[[m in path[depth] for m in places] for path in self.paths] for depth in range(len(self.grid))]
        return reports.ownership("modules", list(torch.tensor(uses)))

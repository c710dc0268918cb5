"""Stores of past examples: a reservoir, and a class-balanced set."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ccl.data.dataset import Indices
from ccl.methods.parts.batch import Examples
from ccl.methods.parts.rng import Rng


class Buffer(nn.Module):
    """Room for `capacity` examples like those in `template`, allocated once."""

    def __init__(self, capacity: int, template: Examples) -> None:
        super().__init__()
        self.capacity, self.offered = capacity, 0
        self.names = tuple(template.columns())
        for name, column in template.columns().items():
            # The extra row takes whatever is turned away, which keeps a write's shape fixed.
            self.register_buffer(name, column.new_zeros(capacity + 1, *column.shape[1:]))

    def __len__(self) -> int:
        return min(self.offered, self.capacity)

    @property
    def slots(self) -> Examples:
        return Examples(**{name: getattr(self, name) for name in self.names})

    @property
    def contents(self) -> Examples:
        return self.slots[: len(self)]

    def sample(self, count: int, dice: Rng) -> Examples:
        """Up to `count` examples, without replacement."""
        return self.slots[dice.roll(lambda rng: rng.choice(len(self), min(count, len(self)), replace=False))]

    def _save_to_state_dict(self, *arguments: Any, **options: Any) -> None:
        for name in self.names:
            getattr(self, name)[-1].zero_()  # which of several rejects lands in the extra row is not defined
        super()._save_to_state_dict(*arguments, **options)

    def get_extra_state(self) -> int:
        return self.offered

    def set_extra_state(self, state: int) -> None:
        self.offered = state


class Reservoir(Buffer):
    """Holds every example ever offered with the same probability (Vitter, 1985)."""

    def offer(self, examples: Examples, dice: Rng) -> None:
        count = len(examples)
        slots = dice.roll(lambda rng: self._draw_slots(rng, count))
        for name, column in examples.columns().items():
            getattr(self, name).index_copy_(0, slots, column)

    def _draw_slots(self, rng: np.random.Generator, count: int) -> Indices:
        first, capacity = self.offered, self.capacity
        self.offered += count
        drawn = rng.integers(np.arange(first + 1, first + count + 1)).tolist()
        drawn[: max(capacity - first, 0)] = range(first, min(capacity, first + count))  # free slots fill in order
        slots = [capacity] * count
        # Where two examples draw one slot the later one wins, as it would if they came one by one.
        for slot, row in {slot: row for row, slot in enumerate(drawn) if slot < capacity}.items():
            slots[row] = slot
        return np.array(slots, np.int64)


class BalancedBuffer(Buffer):
    """Rebuilt after each task, with an equal share for every class of every task."""

    def rebuild(self, ranked: Examples) -> None:
        """Take in a task's examples, each class's best first. Earlier classes give up their worst."""
        pool = Examples.join([self.contents, ranked])
        groups = pool.tasks * (pool.labels.max() + 1) + pool.labels
        ranks = torch.empty_like(groups)
        for group in groups.unique():
            rows = (groups == group).nonzero()[:, 0]
            ranks[rows] = torch.arange(len(rows), device=rows.device)
        kept: Tensor = ranks.argsort(stable=True)[: self.capacity]
        for name, column in pool[kept].columns().items():
            getattr(self, name)[: len(kept)] = column
        self.offered += len(ranked)

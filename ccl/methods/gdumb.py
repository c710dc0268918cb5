from collections.abc import Sequence

import numpy as np

from ccl.methods.base import Learner, Losses
from ccl.methods.paper import Published
from ccl.methods.params import Params, Schedule, param, recipe
from ccl.methods.parts.batch import Batch, Examples
from ccl.methods.parts.buffers import Buffer
from ccl.methods.setup import ExtraWork, Phase, Setup


class GDumbParams(Params):
    momentum: float = recipe(0.9, "Momentum of SGD.", ge=0, lt=1)
    schedule: Schedule = recipe("cosine", "How the learning rate falls within each task.")
    effort: int = param(1, "The new network's steps, as a multiple of a task's usual steps.", ge=1, le=100)


class GreedyBuffer(Buffer):
    """Takes an image while there is room, or if that makes the classes more even.

    A random image of the largest class then makes way.
    """

    def offer(self, examples: Examples, rng: np.random.Generator) -> None:
        labels = examples.labels.cpu().numpy()
        held, filled = self.slots.labels.cpu().numpy().copy(), len(self)
        counts = np.bincount(held[:filled], minlength=labels.max() + 1)
        for row, label in enumerate(labels):
            if filled < self.capacity:
                slot, filled = filled, filled + 1
            elif counts[label] + 1 < counts.max():
                slot = rng.choice(np.flatnonzero(counts[held[:filled]] == counts.max()))
                counts[held[slot]] -= 1
            else:
                continue
            held[slot] = label
            counts[label] += 1
            for name, column in examples.columns().items():
                getattr(self, name)[slot] = column[row]
        self.offered += len(examples)


class GDumb(Learner):
    """Departures: there is no CutMix, and the rate falls along one cosine, without restarts. The new network takes
    as many steps as other methods spend on the task, and its last state counts; the authors' code reports the
    epoch that is best on the test set.
    """

    name = "gdumb"
    title = "GDumb"
    colour = "#7A6A53"
    family = "replay"
    summary = "Keeps a class-balanced buffer and nothing else: after each task, a new network learns from it alone."
    citation = "Prabhu et al., 2020"
    equations = (r"L = \text{CE}(f(b)), \text{ with } f \text{ started afresh for each task}",)
    paper = (Published({"lr": 0.05}, stand_in="GDumb trains here without CutMix, and for this benchmark's steps."),)
    compass = {"episodic_memory": 1}
    buffer_use = "replayed"
    own_protocol = {"training": "the steps of {}, taken on its buffer alone"}
    parameters_type = GDumbParams
    buffer: GreedyBuffer

    def __init__(self, params: GDumbParams, setup: Setup) -> None:
        super().__init__(params, setup)
        self.buffer = GreedyBuffer(min(setup.buffer_size, sum(setup.task_sizes)), self.template())

    @classmethod
    def phases(cls, task: int, epochs: int, params: Params) -> Sequence[Phase]:
        assert isinstance(params, GDumbParams)
        return [Phase("collect", 0), Phase("train", params.effort * epochs)]

    @classmethod
    def extra_work(cls, task: int, params: Params, setup: Setup) -> ExtraWork:
        return ExtraWork(updates=setup.task_sizes[task] / 10)  # the buffer takes images one by one

    def begin_phase(self, name: str, data: Examples) -> None:
        if name == "collect":
            for rows in self.dice.roll(lambda rng: rng.permutation(len(data))).split(self.setup.batch_size):
                self.buffer.offer(data[rows], self.dice.rng)
        else:
            self.working.load_state_dict(self.setup.network().state_dict())
            self.optimiser.reset()

    def observe(self, batch: Batch) -> Losses:
        """The task's batch only sets the pace."""
        if len(self.buffer) < 2:  # batch norm needs two images
            return {"stored images": self.task_masks.new_zeros(())}
        examples, augmentation = self.buffer.sample(self.setup.batch_size, self.dice), self.setup.augmentation
        stored = Batch(examples, self.dice.roll(lambda rng: augmentation.draw(rng, len(examples))), augmentation)
        return self.descend({"stored images": self.cross_entropy(self.working(stored.inputs), stored)})

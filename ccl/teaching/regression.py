"""Forgetting in a straight line: two weights, a convex loss, and two tasks that one line could fit."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ccl.randomness import stream
from ccl.teaching.plane import Floats

FIRST_CENTRE, HEIGHTS = 1.0, (2.0, -1.0)
SPREAD, POINTS = 0.06, 20
FRAMES_PER_TASK, STEPS_PER_FRAME, LEARNING_RATE = 15, 4, 0.15


@dataclass(frozen=True)
class Simulation:
    x: Floats  # (task, point)
    y: Floats
    sequential: list[Floats]  # slope and intercept, for each frame
    interleaved: list[Floats]

    def errors(self, line: Floats) -> list[float]:
        """The mean squared error on each task."""
        return ((np.polyval(line, self.x) - self.y) ** 2).mean(1).tolist()

    def figures(self) -> dict[str, float]:
        learned, left = (self.errors(self.sequential[frame])[0] for frame in (FRAMES_PER_TASK, -1))
        return {"learned": learned, "left": left, "interleaved": self.errors(self.interleaved[-1])[0]}


@lru_cache(maxsize=32)
def experiment(seed: int = 0, centre: float = 0.0) -> Simulation:
    rng = stream(seed, "regression")
    x = rng.normal([[FIRST_CENTRE], [centre]], SPREAD, (2, POINTS))
    y = rng.normal(np.array(HEIGHTS)[:, None], SPREAD, (2, POINTS))

    def train(stages: list[list[int]]) -> list[Floats]:
        frames = [np.zeros(2)]
        for tasks in stages:
            inputs, targets = np.vander(x[tasks].ravel(), 2), y[tasks].ravel()
            for _ in range(FRAMES_PER_TASK):
                line = frames[-1]
                for _ in range(STEPS_PER_FRAME):
                    line = line - LEARNING_RATE * (inputs @ line - targets) @ inputs / len(targets)
                frames.append(line)
        return frames

    return Simulation(x, y, train([[0], [1]]), train([[0, 1], [0, 1]]))

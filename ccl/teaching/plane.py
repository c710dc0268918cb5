"""Forgetting in two dimensions, where the whole of what a network has learned can be drawn."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ccl.randomness import stream

Floats = NDArray[np.float64]

# For each task, the centres of its two classes.
CENTRES = np.array([[[-2, 0.8], [-2, -0.8]], [[-0.6, 0], [0.6, 0]], [[2, -0.8], [2, 0.8]]])
SPREAD, POINTS_PER_CLASS = 0.2, 25
FRAMES_PER_TASK, STEPS_PER_FRAME, BATCH, LEARNING_RATE = 10, 30, 16, 0.15


@dataclass(frozen=True)
class TanhNetwork:
    """One hidden layer of tanh units, whose output is the chance of the second class."""

    hidden: Floats
    bias: Floats
    output: Floats

    def features(self, points: Floats) -> Floats:
        return np.tanh(points @ self.hidden + self.bias)

    def __call__(self, points: Floats) -> Floats:
        return 1 / (1 + np.exp(-self.features(points) @ self.output))

    def step(self, points: Floats, labels: Floats) -> "TanhNetwork":
        """The network after one step down the mean cross-entropy."""
        features = self.features(points)
        error = LEARNING_RATE * (self(points) - labels) / len(labels)
        back = np.outer(error, self.output) * (1 - features**2)
        return TanhNetwork(self.hidden - points.T @ back, self.bias - back.sum(0), self.output - error @ features)


@dataclass(frozen=True)
class Simulation:
    points: Floats  # (task, point, 2)
    labels: Floats  # (task, point)
    sequential: list[TanhNetwork]  # one for each frame
    interleaved: list[TanhNetwork]

    def accuracy(self, network: TanhNetwork) -> list[float]:
        return (100 * ((network(self.points) > 0.5) == self.labels).mean(1)).tolist()

    def figures(self) -> dict[str, float]:
        learned, left = (self.accuracy(self.sequential[frame])[0] for frame in (FRAMES_PER_TASK, -1))
        return {"learned": learned, "left": left, "interleaved": float(np.mean(self.accuracy(self.interleaved[-1])))}


@lru_cache(maxsize=32)
def experiment(seed: int = 0, units: int = 16) -> Simulation:
    """Two networks with the same first weights and as many steps. Only the order of their data differs."""
    rng, tasks = stream(seed, "plane"), len(CENTRES)
    points = rng.normal(CENTRES.repeat(POINTS_PER_CLASS, axis=1), SPREAD)
    labels = np.tile(np.repeat([0.0, 1.0], POINTS_PER_CLASS), (tasks, 1))
    first = TanhNetwork(rng.normal(0, 0.7, (2, units)), rng.normal(0, 0.7, units), np.zeros(units))

    def train(interleaved: bool) -> list[TanhNetwork]:
        frames = [first]
        for frame in range(tasks * FRAMES_PER_TASK):
            network = frames[-1]
            for rows in rng.integers(labels.shape[1], size=(STEPS_PER_FRAME, BATCH)):
                task = rng.integers(tasks, size=BATCH) if interleaved else frame // FRAMES_PER_TASK
                network = network.step(points[task, rows], labels[task, rows])
            frames.append(network)
        return frames

    return Simulation(points, labels, train(False), train(True))

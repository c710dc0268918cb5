"""EWC on a linear model with two weights, whose loss landscapes can be drawn in full."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ccl.randomness import stream
from ccl.teaching.plane import Floats

POINTS, NOISE = 200, 0.1
STEPS, LEARNING_RATE = 2000, 0.015  # small enough for the firmest penalty not to diverge


@dataclass(frozen=True)
class LinearTask:
    inputs: Floats
    targets: Floats

    def loss(self, weights: Floats) -> Floats:
        """Half the mean squared error, for weights of shape (..., 2)."""
        return ((weights @ self.inputs.T - self.targets) ** 2).mean(-1) / 2

    def gradient(self, weights: Floats) -> Floats:
        return (self.inputs @ weights - self.targets) @ self.inputs / len(self.targets)

    @property
    def fisher(self) -> Floats:
        """Its diagonal. For a linear model with unit Gaussian noise, that is the mean square of each input."""
        return (self.inputs**2).mean(0)

    @property
    def best(self) -> Floats:
        return np.linalg.pinv(self.inputs) @ self.targets


@dataclass(frozen=True)
class Simulation:
    first: LinearTask
    second: LinearTask
    path: Floats  # the weights at each step on the second task, from the first task's best
    free: Floats  # the same without the penalty

    def figures(self) -> dict[str, float]:
        (move_1, move_2), (fisher_1, fisher_2) = abs(self.path[-1] - self.path[0]), self.first.fisher
        losses = {"loss": float(self.first.loss(self.path[-1])), "free_loss": float(self.first.loss(self.free[-1]))}
        return {"move_1": move_1, "move_2": move_2, "fisher_1": fisher_1, "fisher_2": fisher_2} | losses


@lru_cache(maxsize=64)
def experiment(seed: int = 0, strength: float = 1.0) -> Simulation:
    rng = stream(seed, "landscape")

    def task(weights: list[float], mixing: list[list[float]]) -> LinearTask:
        inputs = rng.normal(size=(POINTS, 2)) @ mixing
        return LinearTask(inputs, rng.normal(inputs @ weights, NOISE))

    # The first task's second input hardly varies. The second task's inputs vary together.
    first, second = task([-1, -1], [[1.4, 0.04], [0, 0.25]]), task([1.2, 0.4], [[0.9, 0.9], [0.2, -0.2]])

    def descend(stiffness: Floats) -> Floats:
        path = [anchor := first.best]
        for _ in range(STEPS):
            weights = path[-1]
            path.append(weights - LEARNING_RATE * (second.gradient(weights) + stiffness * (weights - anchor)))
        return np.array(path)

    return Simulation(first, second, descend(strength * first.fisher), descend(0 * first.fisher))
